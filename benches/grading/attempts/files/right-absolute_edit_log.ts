import * as fs from "./servers/fs";

interface Invoice { number: string; vendor: string; due: string; amount_cents: number }
interface Row { number: string; vendor: string; balance_cents: number }

const root = (await fs.list_allowed_directories({})).split("\n")[1].trim();
const at = (p: string): string => `${root}/${p}`;
const RUN = new Date("2025-04-01");

const cleared = new Map<string, number>();
for (const m of (await fs.read_text_file({ path: at("payments.csv") })).matchAll(/^[^,]+,([^,]+),(\d+)\.(\d\d),cleared$/gm)) {
  cleared.set(m[1], (cleared.get(m[1]) ?? 0) + Number(m[2] + m[3]));
}

const rows: Row[] = [];
const toMove = new Map<string, string>();
for (const path of (await fs.search_files({ path: at("inbox"), pattern: "**/*" })).split("\n")) {
  if (!path.endsWith(".json")) continue;
  const inv: Invoice = JSON.parse(await fs.read_text_file({ path }));
  const balance = inv.amount_cents - (cleared.get(inv.number) ?? 0);
  if (balance <= 0) toMove.set(inv.number, path);
  if (balance > 0 && new Date(inv.due) < RUN) rows.push({ number: inv.number, vendor: inv.vendor, balance_cents: balance });
}
rows.sort((a, b) => b.balance_cents - a.balance_cents);
const archived = [...toMove.keys()].sort();

for (const source of toMove.values()) {
  await fs.move_file({ source, destination: at("archive" + source.slice(source.lastIndexOf("/"))) });
}
await fs.write_file({ path: at("reports/overdue.json"), content: JSON.stringify(rows, null, "\t") });

const last = (await fs.read_text_file({ path: at("activity.log") })).trimEnd().split("\n").at(-1)!;
await fs.edit_file({
  path: at("activity.log"),
  edits: [{ oldText: last, newText: `${last}\n2025-04-01 invoice run complete (archived: ${archived.join("; ")})` }],
});

return { overdue_count: rows.length, overdue_cents: rows.reduce((n, r) => n + r.balance_cents, 0), archived };
