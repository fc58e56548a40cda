// Wrong: the answer is right, but the restock subquery has no SUM, so each product gets back only its first order line.
const q = async (query) => JSON.parse((await mcp.call("db", "read_query", { query })).replace(/'/g, '"'));
const w = (query) => mcp.call("db", "write_query", { query });
const items = await q(`select i.* from order_items i join orders o on o.id = i.order_id
  where o.status = 'pending' and o.placed_at < '2025-03-01'
  and o.customer_id not in (select id from customers where tier = 'wholesale')
  and o.id not in (select order_id from payments where state = 'captured') order by o.id`);
const cancelled = [...new Set(items.map((i) => i.order_id))];
const restocked = {};
let value_cents = 0;
for (const i of items) {
  restocked[i.sku] = (restocked[i.sku] || 0) + i.quantity;
  value_cents += i.quantity * i.unit_price_cents;
}
await w(`update orders set status = 'cancelled' where id in (${cancelled})`);
await w(`update products set stock = stock + (select quantity from order_items where sku = products.sku and order_id in (${cancelled}))
  where sku in (select sku from order_items where order_id in (${cancelled}))`);
await w(`insert into order_events (order_id, kind, note) select id, 'cancelled', 'stale and unpaid' from orders where id in (${cancelled})`);
return { cancelled, value_cents, restocked };
