"""An upstream with a list of as many orders as its argument says, encoded ahead of time."""

import sys

from tiny import serve, text

ORDERS = text(
    [
        {"id": i, "customer": f"customer {i:06}", "open": i % 2 == 0, "total": i % 900 + 0.5, "tags": ["web", "eu"]}
        for i in range(int(sys.argv[1]))
    ]
)

serve({"fetch": lambda: ORDERS, "store": lambda orders: text({"sum": sum(order["id"] for order in orders)})})
