// Reconcile invoices against bank payments.
let seed = 11;
const rand = (n) => (seed = (seed * 48271) % 2147483647) % n;
const invoices = [], payments = [];
for (let i = 0; i < 12000; i++) {
  const cents = 1000 + rand(400000), kind = rand(10);
  invoices.push({ id: `INV-${String(i).padStart(6, "0")}`, customer: `c${rand(500)}`, cents });
  const half = Math.floor(cents / 2);
  const parts = kind === 0 ? [] : kind === 1 ? [half, cents - half] : kind === 2 ? [cents - 150] : kind === 3 ? [cents, cents] : [cents];
  for (const part of parts) {
    const memo = [`Payment inv ${i}`, `INV-${i} thanks`, `ref: Inv#00${i}`][rand(3)];
    payments.push({ memo: rand(50) ? memo : "transfer", amount: (part / 100).toFixed(2) });
  }
}
const paid = new Map();
let orphans = 0;
for (const { memo, amount } of payments) {
  const match = memo.match(/inv[-# ]0*(\d+)/i);
  if (!match) { orphans++; continue; }
  const id = "INV-" + match[1].padStart(6, "0");
  paid.set(id, (paid.get(id) ?? 0) + Math.round(parseFloat(amount) * 100));
}
const rows = invoices.map((invoice) => {
  const due = invoice.cents - (paid.get(invoice.id) ?? 0);
  return { ...invoice, due, state: due === 0 ? "settled" : due < 0 ? "over" : due === invoice.cents ? "open" : "short" };
});
const states = rows.reduce((all, { state }) => ((all[state] = (all[state] || 0) + 1), all), {});
const owing = {};
rows.filter((row) => row.due > 0).forEach((row) => { owing[row.customer] = (owing[row.customer] || 0) + row.due; });
const [worst] = Object.entries(owing).sort((a, b) => b[1] - a[1]);
console.log(orphans, states.settled, states.over, states.open, states.short, worst.join(":"));
