// The server prints Python reprs, so have SQLite build the JSON and cut it out of the reply.
const reply = await callMCPTool("mcp__db__read_query", {
  query: `SELECT (
    WITH s AS (
      SELECT o.id FROM orders o
      WHERE o.status = 'pending' AND julianday(o.placed_at) < julianday('2025-03-01')
        AND (SELECT tier FROM customers WHERE id = o.customer_id) IS NOT 'wholesale'
        AND (SELECT count(*) FROM payments WHERE order_id = o.id AND state = 'captured') = 0),
    k AS (SELECT sku, sum(quantity) n, sum(quantity * unit_price_cents) c FROM order_items WHERE order_id IN s GROUP BY sku)
    SELECT json_object(
      'cancelled', json((SELECT json_group_array(id) FROM s)),
      'value_cents', (SELECT sum(c) FROM k),
      'restocked', json((SELECT json_group_object(sku, n) FROM k)))) AS j`,
});
const answer = JSON.parse(reply.match(/'j': '(.*)'/s)[1]);
answer.cancelled.sort((a, b) => a - b);

const ids = `json_each('${JSON.stringify(answer.cancelled)}')`;
const back = `json_each('${JSON.stringify(answer.restocked)}')`;
for (const query of [
  `UPDATE orders SET status='cancelled' WHERE id IN (SELECT value FROM ${ids})`,
  `INSERT INTO order_events(order_id,kind,note) SELECT value,'cancelled','stale' FROM ${ids}`,
  `UPDATE products SET stock=stock+(SELECT value FROM ${back} WHERE key=sku) WHERE sku IN (SELECT key FROM ${back})`,
]) {
  console.log(await callMCPTool("mcp__db__write_query", { query }));
}
return answer;
