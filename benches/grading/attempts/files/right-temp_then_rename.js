const call = (tool, args) => mcp.call("fs", tool, args);

const queue = ["inbox"], invoices = [];
while (queue.length) {
  const dir = queue.shift();
  for (const [, type, name] of (await call("list_directory", { path: dir })).matchAll(/^\[(DIR|FILE)\] (.+)$/gm)) {
    const path = dir + "/" + name;
    if (type == "DIR") queue.push(path);
    else if (/\.json$/.test(name)) invoices.push({ path, name, ...JSON.parse(await call("read_file", { path })) });
  }
}
for (const row of (await call("read_file", { path: "payments.csv" })).split("\n")) {
  const c = row.split(",");
  const inv = invoices.find((i) => i.number == c[1]);
  if (inv && c[3] == "cleared") inv.amount_cents -= Math.round(c[2] * 100);
}
invoices.sort((a, b) => b.amount_cents - a.amount_cents);

const out = { overdue_cents: 0, overdue_count: 0, archived: [] }, report = [];
for (const i of invoices) {
  if (i.amount_cents <= 0) {
    await call("move_file", { source: i.path, destination: "archive/" + i.name });
    out.archived.push(i.number);
  } else if (i.due <= "2025-03-31") {
    report.push({ number: i.number, vendor: i.vendor, balance_cents: i.amount_cents });
    out.overdue_count++;
    out.overdue_cents += i.amount_cents;
  }
}
out.archived.sort();

// Publish the report atomically.
await call("write_file", { path: "reports/overdue.json.tmp", content: JSON.stringify(report, null, 1) });
await call("move_file", { source: "reports/overdue.json.tmp", destination: "reports/overdue.json" });

const old = await call("read_file", { path: "activity.log" });
await call("write_file", { path: "activity.log", content: old + "2025-04-01 ARCHIVE " + JSON.stringify(out.archived) + "\n" });
return out;
