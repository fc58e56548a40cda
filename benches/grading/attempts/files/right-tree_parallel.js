const { fs } = servers;
const [tree, csv, log] = await Promise.all([
  fs.directory_tree({ path: "inbox" }),
  fs.read_text_file({ path: "payments.csv" }),
  fs.read_text_file({ path: "activity.log" }),
]);
const flatten = (nodes, dir) =>
  nodes.flatMap((n) => (n.children ? flatten(n.children, `${dir}/${n.name}`) : [{ name: n.name, path: `${dir}/${n.name}` }]));
const payments = csv.split("\n").map((l) => l.split(",")).filter((r) => r[3] === "cleared");

const invoices = await Promise.all(
  flatten(JSON.parse(tree), "inbox")
    .filter((f) => f.name.endsWith(".json"))
    .map(async (f) => {
      const inv = JSON.parse(await fs.read_text_file({ path: f.path }));
      const left = payments.filter((r) => r[1] === inv.number).reduce((b, r) => b - Math.round(r[2] * 100), inv.amount_cents);
      return { ...f, ...inv, left };
    }),
);
const late = invoices.filter((i) => i.left > 0 && i.due < "2025-04-01").sort((a, b) => b.left - a.left);
const done = invoices.filter((i) => i.left <= 0);
const archived = done.map((i) => i.number).sort();

await Promise.all([
  fs.write_file({ path: "activity.log", content: log + `2025-04-01 | overdue=${late.length} | archived=${archived}\n` }),
  ...done.map((i) => fs.move_file({ source: i.path, destination: "archive/" + i.name })),
  fs.write_file({
    path: "reports/overdue.json",
    content: JSON.stringify(late.map((i) => ({ number: i.number, vendor: i.vendor, balance_cents: i.left }))),
  }),
]);
return { archived, overdue_count: late.length, overdue_cents: late.reduce((s, i) => s + i.left, 0) };
