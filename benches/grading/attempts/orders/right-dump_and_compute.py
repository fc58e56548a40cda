import ast
import asyncio
from collections import Counter


async def table(name):
    return ast.literal_eval(str(await servers.db.read_query(query=f"SELECT * FROM {name}")))


names = [t["name"] for t in ast.literal_eval(await servers.db.list_tables())]
data = dict(zip(names, await asyncio.gather(*map(table, names))))

wholesale = {c["id"] for c in data["customers"] if c["tier"] == "wholesale"}
captured = {p["order_id"] for p in data["payments"] if p["state"] == "captured"}
stale = {
    o["id"]: o
    for o in data["orders"]
    if o["status"] == "pending" and o["placed_at"][:10] < "2025-03-01" and o["customer_id"] not in wholesale and o["id"] not in captured
}

units, value = Counter(), 0
for item in data["order_items"]:
    if item["order_id"] in stale:
        units[item["sku"]] += item["quantity"]
        value += item["quantity"] * item["unit_price_cents"]

for p in data["products"]:
    if p["sku"] in units:
        await servers.db.write_query(query=f"UPDATE products SET stock = {p['stock'] + units[p['sku']]} WHERE sku = '{p['sku']}'")
await servers.db.write_query(query="UPDATE orders SET status = 'cancelled' WHERE " + " OR ".join(f"id = {i}" for i in stale))
await servers.db.write_query(
    query="INSERT INTO order_events (kind, order_id, note) VALUES "
    + ",".join(f"('cancelled', {i}, 'Unpaid since {o['placed_at'][:10]}')" for i, o in stale.items())
)
return {"cancelled": sorted(stale), "restocked": dict(units), "value_cents": value}
