async function q(query) {
  const out = await servers.db.read_query({ query });
  if (Array.isArray(out)) return out;
  return JSON.parse(out.replace(/'/g, '"').replace(/\bNone\b/g, "null"));
}
const run = (query) => servers.db.write_query({ query });

const result = { cancelled: [], value_cents: 0, restocked: {} };
for (const order of await q("select * from orders where status='pending' order by id")) {
  if (order.placed_at >= "2025-03-01") continue;
  const [customer] = await q(`select tier from customers where id=${order.customer_id}`);
  if (customer.tier === "wholesale") continue;
  const payments = await q(`select state from payments where order_id=${order.id}`);
  if (payments.some((p) => p.state === "captured")) continue;

  await run(`update orders set status='cancelled' where id=${order.id}`);
  for (const item of await q(`select * from order_items where order_id=${order.id}`)) {
    await run(`update products set stock=stock+${item.quantity} where sku='${item.sku}'`);
    result.restocked[item.sku] = (result.restocked[item.sku] || 0) + item.quantity;
    result.value_cents += item.quantity * item.unit_price_cents;
  }
  const why = payments.length ? `${payments.length} failed payment attempts` : "never paid";
  await run(`insert into order_events(order_id,kind,note) values(${order.id},'cancelled','stale order, ${why}')`);
  result.cancelled.push(order.id);
}
return result;
