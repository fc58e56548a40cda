import csv
import io
from datetime import datetime, timedelta

count = 5_000 * mcp.input
start, table = datetime(2026, 1, 1), io.StringIO()
writer = csv.DictWriter(table, ["id", "at"])
writer.writeheader()
writer.writerows({"id": n, "at": f"{start + timedelta(hours=n):%d %b %Y, %H:%M}"} for n in range(count))
table.seek(0)
last = max(datetime.strptime(row["at"], "%d %b %Y, %H:%M") for row in csv.DictReader(table))
assert last == start + timedelta(hours=count - 1)
