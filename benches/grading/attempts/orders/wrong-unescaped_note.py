# Wrong: the answer is right, but an apostrophe in the note breaks the INSERT; the server's error text is ignored and no event is added.
import ast
import asyncio

db = servers.db
orders, customers, payments, items = [
    ast.literal_eval(t)
    for t in await asyncio.gather(*(db.read_query(query="SELECT * FROM " + n) for n in ("orders", "customers", "payments", "order_items")))
]
tier = {c["id"]: c["tier"] for c in customers}
paid = [p["order_id"] for p in payments if p["state"] == "captured"]
ids = sorted(
    o["id"] for o in orders
    if o["status"] == "pending" and o["placed_at"] < "2025-03-01" and tier[o["customer_id"]] != "wholesale" and o["id"] not in paid
)
items = [i for i in items if i["order_id"] in ids]
back = {s: sum(i["quantity"] for i in items if i["sku"] == s) for s in sorted({i["sku"] for i in items})}
note = "Customer didn't pay"
await db.write_query(query=f"UPDATE orders SET status = 'cancelled' WHERE id IN ({', '.join(map(str, ids))})")
for sku, n in back.items():
    await db.write_query(query=f"UPDATE products SET stock = stock + {n} WHERE sku = '{sku}'")
for i in ids:
    await db.write_query(query=f"INSERT INTO order_events (order_id, kind, note) VALUES ({i}, 'cancelled', '{note}')")
return {"cancelled": ids, "value_cents": sum(i["quantity"] * i["unit_price_cents"] for i in items), "restocked": back}
