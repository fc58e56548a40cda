const text = "id,customer,region,amount\n" + Array.from({ length: 30000 }, (_, i) => `${i},"Customer ${i % 300}, Inc.",r${i % 17},${(i * 37) % 1000}.50`).join("\n");
function fields(line) {
  const found = [];
  let field = "", quoted = false;
  for (const c of line) {
    if (c === '"') quoted = !quoted;
    else if (c === "," && !quoted) { found.push(field); field = ""; }
    else field += c;
  }
  return [...found, field];
}
const [header, ...rows] = text.split("\n").map(fields);
const totals = new Map();
for (const row of rows.map((row) => Object.fromEntries(header.map((name, i) => [name, row[i]])))) {
  const key = `${row.region},"${row.customer}"`;
  totals.set(key, (totals.get(key) ?? 0) + Number(row.amount));
}
const report = [...totals].map(([key, total]) => `${key},${total.toFixed(2)}`).sort().join("\n");
console.log(report.length + " " + report.split("\n")[0]);
