const fs = servers.fs;
const paths = (await fs.search_files({ path: "inbox", pattern: "**/*.json" })).split("\n");

const paid: Record<string, number> = {};
const csv = await fs.read_text_file({ path: "payments.csv" });
for (const line of csv.trim().split("\n").slice(1)) {
  const [, invoice, amount, status] = line.split(",");
  if (status === "cleared") paid[invoice] = (paid[invoice] ?? 0) + Math.round(Number(amount) * 100);
}

const overdue = [];
const settled = [];
for (const path of paths) {
  const { number, vendor, due, amount_cents } = JSON.parse(await fs.read_text_file({ path }));
  const balance_cents = amount_cents - (paid[number] ?? 0);
  if (balance_cents <= 0) settled.push({ number, path });
  else if (due < "2025-04-01") overdue.push({ number, vendor, balance_cents });
}
overdue.sort((a, b) => b.balance_cents - a.balance_cents);

await fs.write_file({ path: "reports/overdue.json", content: JSON.stringify(overdue, null, 2) + "\n" });
for (const { path } of settled) {
  await fs.move_file({ source: path, destination: `archive/${path.split("/").pop()}` });
}
const archived = settled.map((s) => s.number).sort();
const log = await fs.read_text_file({ path: "activity.log" });
await fs.write_file({ path: "activity.log", content: `${log}2025-04-01 archived ${archived.join(", ")}\n` });

return {
  overdue_count: overdue.length,
  overdue_cents: overdue.reduce((sum, o) => sum + o.balance_cents, 0),
  archived,
};
