// Wrong: the answer, stock and events are right, but the UPDATE forgets the wholesale rule and cancels one order too many.
const read = async (query) => JSON.parse((await callMCPTool("db", "read_query", { query })).replaceAll("'", '"'));
const write = (query) => callMCPTool("db", "write_query", { query });
const unpaid = `status = 'pending' AND placed_at < '2025-03-01'
  AND NOT EXISTS (SELECT 1 FROM payments WHERE order_id = orders.id AND state = 'captured')`;
const cancelled = (
  await read(`SELECT id FROM orders WHERE ${unpaid} AND customer_id IN (SELECT id FROM customers WHERE tier IS NOT 'wholesale') ORDER BY id`)
).map(({ id }) => id);
const totals = await read(`SELECT sku, SUM(quantity) AS units, SUM(quantity * unit_price_cents) AS cents
  FROM order_items WHERE order_id IN (${cancelled.join(", ")}) GROUP BY sku`);

await write(`UPDATE orders SET status = 'cancelled' WHERE ${unpaid}`);
await Promise.all(totals.map((t) => write(`UPDATE products SET stock = stock + ${t.units} WHERE sku = '${t.sku}'`)));
await write(`INSERT INTO order_events (order_id, kind, note) VALUES ${cancelled.map((id) => `(${id}, 'cancelled', 'Stale: not paid')`).join(", ")}`);
return { cancelled, value_cents: totals.reduce((s, t) => s + t.cents, 0), restocked: Object.fromEntries(totals.map((t) => [t.sku, t.units])) };
