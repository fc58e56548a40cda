const NOTE = "Expired — awaiting payment for too long";
const mine = `SELECT order_id FROM order_events WHERE kind = 'cancelled' AND note = '${NOTE}'`;
const write = (query: string) => servers["db"].writeQuery({ query });
const read = async (query: string): Promise<any[]> =>
  JSON.parse((await mcp.callRaw("db", "read_query", { query })).content[0].text.replaceAll("'", '"'));

// The events mark the orders, and everything else follows from them.
await write(`INSERT INTO order_events (order_id, kind, note)
  SELECT o.id, 'cancelled', '${NOTE}' FROM orders o, customers c
  WHERE c.id = o.customer_id AND coalesce(c.tier, 'none') != 'wholesale' AND o.status = 'pending'
    AND strftime('%Y-%m', o.placed_at) <= '2025-02'
    AND 'captured' NOT IN (SELECT state FROM payments WHERE order_id = o.id)`);
await write(`UPDATE orders SET status = 'cancelled' WHERE id IN (${mine})`);
await write(`UPDATE products AS p
  SET stock = stock + (SELECT sum(quantity) FROM order_items WHERE sku = p.sku AND order_id IN (${mine}))
  WHERE EXISTS (SELECT 1 FROM order_items WHERE sku = p.sku AND order_id IN (${mine}))`);

const [events, items] = await Promise.all([read(`${mine} ORDER BY 1`), read(`SELECT * FROM order_items WHERE order_id IN (${mine})`)]);
return {
  value_cents: items.reduce((s, i) => s + i.quantity * i.unit_price_cents, 0),
  restocked: items.reduceRight((m, i) => ({ ...m, [i.sku]: (m[i.sku] ?? 0) + i.quantity }), {}),
  cancelled: events.map((e) => e.order_id),
};
