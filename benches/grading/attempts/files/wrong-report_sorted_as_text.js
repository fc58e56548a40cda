// Wrong: the answer is right, but the report compares balances as text, so the smallest (9999) comes first.
const call = (tool, args) => mcp.call("fs", tool, args);
const byNumber = {};
for (const path of (await call("search_files", { path: "inbox", pattern: "**/*.json" })).split("\n")) {
  const inv = JSON.parse(await call("read_text_file", { path }));
  byNumber[inv.number] = { ...inv, path, left: inv.amount_cents };
}
for (const line of (await call("read_text_file", { path: "payments.csv" })).split("\n")) {
  const [, n, dollars, status] = line.split(",");
  if (byNumber[n] && status === "cleared") byNumber[n].left -= Math.round(dollars * 100);
}
const archived = Object.keys(byNumber).filter((n) => byNumber[n].left <= 0).sort();
const report = Object.values(byNumber)
  .filter((i) => i.left > 0 && i.due < "2025-04-01")
  .sort((a, b) => (`${a.left}` < `${b.left}` ? 1 : -1))
  .map((i) => ({ number: i.number, vendor: i.vendor, balance_cents: i.left }));
await call("write_file", { path: "reports/overdue.json", content: JSON.stringify(report, null, 2) + "\n" });
for (const n of archived) await call("move_file", { source: byNumber[n].path, destination: "archive/" + byNumber[n].path.split("/").pop() });
const log = await call("read_text_file", { path: "activity.log" });
await call("write_file", { path: "activity.log", content: log + "2025-04-01 archived " + archived.join(", ") + "\n" });
return { overdue_count: report.length, overdue_cents: report.reduce((s, r) => s + r.balance_cents, 0), archived };
