const fs = servers.fs;
const read = (path: string) => fs.read_text_file({ path });
async function exists(path: string): Promise<boolean> {
  try {
    await fs.get_file_info({ path });
    return true;
  } catch {
    return false;
  }
}

console.log(await fs.directory_tree({ path: "." }));
console.log(await read("inbox/README.txt"));
// Make sure that the targets are there.
await fs.create_directory({ path: "reports" });
await fs.create_directory({ path: "archive" });

const [header, ...lines] = (await read("payments.csv")).split(/\r?\n/).filter(Boolean).map((l) => l.split(","));
const payments = lines.map((cells) => Object.fromEntries(header.map((h, i) => [h, cells[i].trim()])));

const report: { number: string; vendor: string; balance_cents: number }[] = [];
const archived: string[] = [];
for (const path of (await fs.search_files({ path: ".", pattern: "inbox/**/*.json" })).split("\n").sort()) {
  const invoice = JSON.parse(await read(path));
  let balance: number = invoice.amount_cents;
  for (const p of payments) {
    if (p.invoice === invoice.number && p.status.toLowerCase() === "cleared") balance -= Math.round(parseFloat(p.amount) * 100);
  }
  if (balance > 0) {
    if (invoice.due < "2025-04-01") report.push({ number: invoice.number, vendor: invoice.vendor, balance_cents: balance });
    continue;
  }
  const destination = "archive/" + path.split("/").pop();
  if (await exists(destination)) throw new Error(`${destination} is already there`);
  await fs.move_file({ source: path, destination });
  archived.push(invoice.number);
}
archived.sort();
report.sort((a, b) => b.balance_cents - a.balance_cents);
await fs.write_file({ path: "reports/overdue.json", content: JSON.stringify(report, null, 2) });

let log = (await exists("activity.log")) ? await read("activity.log") : "";
if (log && !log.endsWith("\n")) log += "\n";
await fs.write_file({ path: "activity.log", content: `${log}2025-04-01 Invoice run: ${report.length} overdue; archived ${archived.join(", ")}.\n` });

// Answer from what is really on disk.
const saved = JSON.parse(await read("reports/overdue.json"));
console.log(await fs.list_directory({ path: "archive" }), await fs.read_text_file({ path: "activity.log", tail: 2 }));
return { overdue_count: saved.length, overdue_cents: saved.reduce((s: number, r: any) => s + r.balance_cents, 0), archived };
