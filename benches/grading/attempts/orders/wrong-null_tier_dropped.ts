// Wrong: `tier <> 'wholesale'` drops the customer whose tier is NULL, so one stale order is missed.
const rows = async (query: string): Promise<any[]> => JSON.parse((await servers.db.read_query({ query })).replaceAll("'", '"'));
const cancelled = (
  await rows(`SELECT o.id FROM orders o JOIN customers c ON c.id = o.customer_id
    WHERE o.status = 'pending' AND o.placed_at < '2025-03-01' AND c.tier <> 'wholesale'
    AND o.id NOT IN (SELECT order_id FROM payments WHERE state = 'captured') ORDER BY o.id`)
).map((r) => r.id);
const sums = await rows(`SELECT sku, SUM(quantity) n, SUM(quantity * unit_price_cents) c FROM order_items WHERE order_id IN (${cancelled}) GROUP BY sku`);
await servers.db.write_query({ query: `UPDATE orders SET status = 'cancelled' WHERE id IN (${cancelled})` });
for (const s of sums) await servers.db.write_query({ query: `UPDATE products SET stock = stock + ${s.n} WHERE sku = '${s.sku}'` });
await servers.db.write_query({
  query: `INSERT INTO order_events (order_id, kind, note) VALUES ${cancelled.map((id) => `(${id}, 'cancelled', 'Unpaid for too long')`)}`,
});
return { cancelled, value_cents: sums.reduce((t, s) => t + s.c, 0), restocked: Object.fromEntries(sums.map((s) => [s.sku, s.n])) };
