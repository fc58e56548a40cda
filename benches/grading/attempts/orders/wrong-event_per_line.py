# Wrong: the answer is right, but an event is added for each order line, so one order gets three.
from ast import literal_eval
from servers.db import read_query, write_query

lines = literal_eval(await read_query(query="""
    SELECT i.order_id, i.sku, i.quantity, i.unit_price_cents FROM order_items i
    JOIN orders o ON o.id = i.order_id JOIN customers c ON c.id = o.customer_id
    WHERE o.status = 'pending' AND date(o.placed_at) < '2025-03-01' AND COALESCE(c.tier, '') != 'wholesale'
      AND o.id NOT IN (SELECT order_id FROM payments WHERE state = 'captured')"""))
ids, value, restocked = set(), 0, {}
for l in lines:
    await write_query(query=f"UPDATE orders SET status = 'cancelled' WHERE id = {l['order_id']}")
    await write_query(query=f"UPDATE products SET stock = stock + {l['quantity']} WHERE sku = '{l['sku']}'")
    await write_query(query=f"INSERT INTO order_events (order_id, kind, note) VALUES ({l['order_id']}, 'cancelled', 'Stale order')")
    ids.add(l["order_id"])
    value += l["quantity"] * l["unit_price_cents"]
    restocked[l["sku"]] = restocked.get(l["sku"], 0) + l["quantity"]
return {"cancelled": sorted(ids), "value_cents": value, "restocked": restocked}
