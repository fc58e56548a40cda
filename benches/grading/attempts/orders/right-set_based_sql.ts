const db = servers.db;
const rows = async (query: string): Promise<any[]> => {
  const r = await db.read_query({ query });
  return typeof r === "string" ? JSON.parse(r.replaceAll("'", '"')) : r;
};

const STALE = `
  SELECT id FROM orders
  WHERE status = 'pending' AND date(placed_at) < '2025-03-01'
    AND customer_id NOT IN (SELECT id FROM customers WHERE tier = 'wholesale')
    AND id NOT IN (SELECT order_id FROM payments WHERE state = 'captured')`;

const cancelled = (await rows(`${STALE} ORDER BY id`)).map((r) => r.id);
const [{ v }] = await rows(`SELECT SUM(quantity * unit_price_cents) v FROM order_items WHERE order_id IN (${STALE})`);
const units = await rows(`SELECT sku, SUM(quantity) n FROM order_items WHERE order_id IN (${STALE}) GROUP BY sku`);

// The status goes last, because the other two statements select on it.
await db.write_query({
  query: `INSERT INTO order_events (order_id, kind, note)
          SELECT id, 'cancelled', 'Auto-cancelled: no captured payment' FROM (${STALE})`,
});
await db.write_query({
  query: `UPDATE products SET stock = stock + COALESCE(
            (SELECT SUM(quantity) FROM order_items i WHERE i.sku = products.sku AND i.order_id IN (${STALE})), 0)`,
});
await db.write_query({ query: `UPDATE orders SET status = 'cancelled' WHERE id IN (${STALE})` });

return { cancelled, value_cents: v, restocked: Object.fromEntries(units.map((u) => [u.sku, u.n])) };
