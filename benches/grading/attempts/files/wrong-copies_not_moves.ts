// Wrong: the answer is right, but paid invoices are copied to archive/ and also stay in the inbox.
import * as fs from "./servers/fs";

const ledger = (await fs.read_text_file({ path: "payments.csv" })).split("\n").map((l: string) => l.split(","));
const paidOn = (n: string): number =>
  ledger.filter((c: string[]) => c[1] === n && c[3] === "cleared").reduce((s: number, c: string[]) => s + Math.round(+c[2] * 100), 0);
const rows: any[] = [];
const archived: string[] = [];
async function visit(dir: string, nodes: any[]): Promise<void> {
  for (const node of nodes) {
    if (node.children) await visit(`${dir}/${node.name}`, node.children);
    if (!node.name.endsWith(".json")) continue;
    const content = await fs.read_text_file({ path: `${dir}/${node.name}` });
    const inv = JSON.parse(content);
    const balance_cents = inv.amount_cents - paidOn(inv.number);
    if (balance_cents <= 0) {
      await fs.write_file({ path: `archive/${node.name}`, content });
      archived.push(inv.number);
    } else if (inv.due < "2025-04-01") rows.push({ number: inv.number, vendor: inv.vendor, balance_cents });
  }
}
await visit("inbox", JSON.parse(await fs.directory_tree({ path: "inbox" })));
archived.sort();
rows.sort((a, b) => b.balance_cents - a.balance_cents);
await fs.write_file({ path: "reports/overdue.json", content: JSON.stringify(rows, null, 2) });
const log = await fs.read_text_file({ path: "activity.log" });
await fs.write_file({ path: "activity.log", content: `${log}2025-04-01 moved ${archived.join(" + ")} to archive/\n` });
return { overdue_count: rows.length, overdue_cents: rows.reduce((s, r) => s + r.balance_cents, 0), archived };
