"""Runs the writes on a copy of the database, and compares it with one that has the right changes."""

import contextlib
import sqlite3

RIGHT = """
UPDATE orders SET status = 'cancelled' WHERE id IN (102, 105, 108);
UPDATE products SET stock = stock + CASE sku WHEN 'MUG' THEN 7 WHEN 'TEE' THEN 3 ELSE 0 END;
"""

expected, actual = (sqlite3.connect(":memory:", isolation_level=None) for _ in range(2))
expected.executescript(mcp.input["input"] + RIGHT)
actual.executescript(mcp.input["input"])
for call in mcp.input["calls"]:
    if call["tool"] in ("db.write_query", "db.create_table"):
        # The server answers a bad statement with text, and carries on.
        with contextlib.suppress(sqlite3.Error):
            actual.execute(call["arguments"]["query"])

events = actual.execute("SELECT order_id, kind, note <> '' FROM order_events WHERE id > 3 ORDER BY 1").fetchall()
assert events == [(order, "cancelled", 1) for order in (102, 105, 108)], f"the new events are {events}"
actual.execute("DELETE FROM order_events WHERE id > 3")
difference = set(actual.iterdump()) ^ set(expected.iterdump())
assert not difference, f"the tables differ in {sorted(difference)}"
return True
