// Wrong: floors dollars * 100, so 299.90 loses a cent and one balance, in the report and the total, is a cent too high.
const { fs } = servers;
const [found, csv, log] = await Promise.all([
  fs.search_files({ path: "inbox", pattern: "**/*.json" }),
  fs.read_text_file({ path: "payments.csv" }),
  fs.read_text_file({ path: "activity.log" }),
]);
const rows = csv.split("\n").map((l) => l.split(",")).filter((r) => r[3] === "cleared");
const all = await Promise.all(found.split("\n").map(async (path) => {
  const i = JSON.parse(await fs.read_text_file({ path }));
  return { ...i, path, balance_cents: rows.reduce((b, r) => (r[1] === i.number ? b - Math.floor(r[2] * 100) : b), i.amount_cents) };
}));
const late = all.filter((i) => i.balance_cents > 0 && i.due < "2025-04-01").sort((a, b) => b.balance_cents - a.balance_cents);
const paid = all.filter((i) => i.balance_cents <= 0);
const archived = paid.map((i) => i.number).sort();
await Promise.all(paid.map((i) => fs.move_file({ source: i.path, destination: i.path.replace(/.*\//, "archive/") })));
await fs.write_file({ path: "reports/overdue.json", content: JSON.stringify(late, ["number", "vendor", "balance_cents"], 2) });
await fs.write_file({ path: "activity.log", content: `${log}2025-04-01 paid and filed: ${archived.join(" ")}\n` });
return { overdue_count: late.length, overdue_cents: late.reduce((s, i) => s + i.balance_cents, 0), archived };
