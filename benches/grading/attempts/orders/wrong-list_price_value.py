# Wrong: the writes are right, but value_cents uses today's list prices, not the prices ordered at.
import ast


async def select(query):
    return ast.literal_eval(await servers.db.read_query(query=query))


stale = await select("""SELECT o.id FROM orders o JOIN customers c ON c.id = o.customer_id
    WHERE o.status = 'pending' AND o.placed_at < '2025-03-01' AND c.tier IS NOT 'wholesale'
    AND NOT EXISTS (SELECT 1 FROM payments p WHERE p.order_id = o.id AND p.state = 'captured') ORDER BY o.id""")
ids = [row["id"] for row in stale]
id_list = ", ".join(map(str, ids))
totals = await select(f"""SELECT sku, SUM(quantity) AS units, SUM(quantity * price_cents) AS cents
    FROM order_items JOIN products USING (sku) WHERE order_id IN ({id_list}) GROUP BY sku""")
await servers.db.write_query(query=f"UPDATE orders SET status = 'cancelled' WHERE id IN ({id_list})")
for row in totals:
    await servers.db.write_query(query=f"UPDATE products SET stock = stock + {row['units']} WHERE sku = '{row['sku']}'")
values = ", ".join(f"({i}, 'cancelled', 'No payment received')" for i in ids)
await servers.db.write_query(query=f"INSERT INTO order_events (order_id, kind, note) VALUES {values}")
return {"cancelled": ids, "value_cents": sum(r["cents"] for r in totals), "restocked": {r["sku"]: r["units"] for r in totals}}
