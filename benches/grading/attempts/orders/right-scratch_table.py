from ast import literal_eval

db = servers.db
await db.create_table(query="""CREATE TABLE _stale AS
    SELECT id FROM orders WHERE status = 'pending' AND placed_at < '2025-03-01'
    EXCEPT SELECT order_id FROM payments WHERE state = 'captured'
    EXCEPT SELECT o.id FROM orders o JOIN customers c ON c.id = o.customer_id WHERE c.tier = 'wholesale'""")
try:
    await db.write_query(query="UPDATE orders SET status = 'cancelled' WHERE id IN _stale")
    await db.write_query(query="""UPDATE products SET stock = stock + back.n
        FROM (SELECT sku, SUM(quantity) AS n FROM order_items WHERE order_id IN _stale GROUP BY sku) AS back
        WHERE back.sku = products.sku""")
    await db.write_query(query="""INSERT INTO order_events (order_id, kind, note)
        SELECT id, 'cancelled', 'Pending with no captured payment at the 2025-03-01 cutoff' FROM _stale ORDER BY id DESC""")
    ids = literal_eval(await db.read_query(query="SELECT id FROM _stale ORDER BY id"))
    sums = literal_eval(await db.read_query(
        query="SELECT sku, SUM(quantity) n, SUM(quantity * unit_price_cents) c FROM order_items WHERE order_id IN _stale GROUP BY 1"))
finally:
    await db.write_query(query="DROP TABLE _stale")

return {"cancelled": [r["id"] for r in ids], "value_cents": sum(r["c"] for r in sums), "restocked": {r["sku"]: r["n"] for r in sums}}
