import ast


async def select(query):
    rows = await servers.db.read_query(query=query)
    return ast.literal_eval(rows) if isinstance(rows, str) else rows


stale = await select("""SELECT o.id FROM orders o JOIN customers c ON c.id = o.customer_id
    WHERE o.status = 'pending' AND o.placed_at < '2025-03-01' AND c.tier IS NOT 'wholesale'
    AND NOT EXISTS (SELECT 1 FROM payments p WHERE p.order_id = o.id AND p.state = 'captured') ORDER BY o.id""")
ids = [row["id"] for row in stale]
id_list = ", ".join(map(str, ids))
totals = await select(f"""SELECT sku, SUM(quantity) AS units, SUM(quantity * unit_price_cents) AS cents
    FROM order_items WHERE order_id IN ({id_list}) GROUP BY sku""")

await servers.db.write_query(query=f"UPDATE orders SET status = 'cancelled' WHERE id IN ({id_list})")
for row in totals:
    await servers.db.write_query(query=f"UPDATE products SET stock = stock + {row['units']} WHERE sku = '{row['sku']}'")
values = ", ".join(f"({i}, 'cancelled', 'Stale: not paid')" for i in ids)
await servers.db.write_query(query=f"INSERT INTO order_events (order_id, kind, note) VALUES {values}")

return {
    "cancelled": ids,
    "value_cents": sum(row["cents"] for row in totals),
    "restocked": {row["sku"]: row["units"] for row in totals},
}
