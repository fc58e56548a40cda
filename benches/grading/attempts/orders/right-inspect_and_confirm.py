import ast


async def sql(tool, query):
    out = await mcp.call("db", tool, {"query": query})
    if isinstance(out, str) and not out.startswith("["):
        raise RuntimeError(out)
    return ast.literal_eval(out) if isinstance(out, str) else out


async def stock():
    return {r["sku"]: r["stock"] for r in await sql("read_query", "SELECT sku, stock FROM products")}


for t in ast.literal_eval(await mcp.call("db", "list_tables", {})):
    print(t["name"], await mcp.call("db", "describe_table", {"table_name": t["name"]}))
print(await sql("read_query", "SELECT DISTINCT tier FROM customers"))

before = await stock()
found = await sql("read_query", """
    SELECT o.id, (SELECT SUM(quantity * unit_price_cents) FROM order_items WHERE order_id = o.id) AS worth
    FROM orders AS o
    INNER JOIN customers AS c ON o.customer_id = c.id
    LEFT JOIN payments AS p ON p.order_id = o.id
    WHERE o.status = 'pending' AND o.placed_at < '2025-03-01' AND (c.tier IS NULL OR c.tier != 'wholesale')
    GROUP BY o.id HAVING TOTAL(p.state = 'captured') = 0 ORDER BY o.id""")
next_id = (await sql("read_query", "SELECT MAX(id) + 1 AS n FROM order_events"))[0]["n"]

for offset, order in enumerate(found):
    oid = order["id"]
    changed = await sql("write_query", f'UPDATE "orders" SET "status" = \'cancelled\' WHERE "id" = {oid} AND "status" = \'pending\'')
    assert changed[0]["affected_rows"] == 1
    await sql("write_query", f"""UPDATE products
        SET stock = stock + (SELECT SUM(quantity) FROM order_items WHERE order_id = {oid} AND sku = products.sku)
        WHERE sku IN (SELECT sku FROM order_items WHERE order_id = {oid})""")
    note = f"Cancelled as stale; ${order['worth'] / 100:.2f} was never captured."
    await sql("write_query", f"INSERT INTO order_events (id, order_id, kind, note) VALUES ({next_id + offset}, {oid}, 'cancelled', '{note}')")

after = await stock()
return {
    "cancelled": [o["id"] for o in found],
    "value_cents": sum(o["worth"] for o in found),
    "restocked": {sku: after[sku] - n for sku, n in before.items() if after[sku] != n},
}
