// Wrong: the answer is right, but the events select pending orders after the status has changed, so none is inserted.
const { db } = servers;
const parse = (r: unknown): any[] => JSON.parse(String(r).replace(/'/g, '"'));
const stale = `SELECT id FROM orders WHERE status = 'pending' AND placed_at < '2025-03-01'
  AND customer_id NOT IN (SELECT id FROM customers WHERE tier = 'wholesale')
  AND id NOT IN (SELECT order_id FROM payments WHERE state = 'captured')`;
const [ids, sums] = (
  await Promise.all([
    db.read_query({ query: `${stale} ORDER BY id` }),
    db.read_query({ query: `SELECT sku, SUM(quantity) n, SUM(quantity * unit_price_cents) c FROM order_items WHERE order_id IN (${stale}) GROUP BY sku` }),
  ])
).map(parse);
await db.write_query({
  query: `UPDATE products SET stock = stock + IFNULL((SELECT SUM(quantity) FROM order_items WHERE sku = products.sku AND order_id IN (${stale})), 0)`,
});
await db.write_query({ query: `UPDATE orders SET status = 'cancelled' WHERE id IN (${stale})` });
await db.write_query({ query: `INSERT INTO order_events (order_id, kind, note) SELECT id, 'cancelled', 'Never paid' FROM (${stale})` });
return {
  cancelled: ids.map((r) => r.id),
  value_cents: sums.reduce((t, r) => t + r.c, 0),
  restocked: Object.fromEntries(sums.map((r) => [r.sku, r.n])),
};
