// Wrong: the answer, report and moves are right, but the log line names the overdue invoices as archived, not the paid ones.
type Item = { path: string; number: string; vendor: string; due: string; balance: number };
const text = (path: string): Promise<string> => servers.fs.read_text_file({ path });
const cleared = (await text("payments.csv")).split("\n").filter((l) => l.endsWith(",cleared")).map((l) => l.split(","));
const paths: string[] = (await servers.fs.search_files({ path: "inbox", pattern: "**/*.json" })).split("\n");
const items: Item[] = (await Promise.all(paths.map(text))).map((t, k) => {
  const i = JSON.parse(t);
  const paid = cleared.filter((c) => c[1] === i.number).reduce((s, c) => s + Number(c[2].replace(".", "")), 0);
  return { ...i, path: paths[k], balance: i.amount_cents - paid };
});
const numbers = (list: Item[]) => list.map((i) => i.number).sort();
const overdue = items.filter((i) => i.balance > 0 && i.due < "2025-04-01").sort((a, b) => b.balance - a.balance);
const settled = items.filter((i) => i.balance <= 0);
await servers.fs.write_file({
  path: "reports/overdue.json",
  content: JSON.stringify(overdue.map(({ number, vendor, balance }) => ({ number, vendor, balance_cents: balance })), null, 2) + "\n",
});
for (const i of settled) await servers.fs.move_file({ source: i.path, destination: `archive/${i.path.split("/").at(-1)}` });
await servers.fs.write_file({ path: "activity.log", content: `${await text("activity.log")}2025-04-01 archived ${numbers(overdue).join(", ")}\n` });
return { overdue_count: overdue.length, overdue_cents: overdue.reduce((s, i) => s + i.balance, 0), archived: numbers(settled) };
