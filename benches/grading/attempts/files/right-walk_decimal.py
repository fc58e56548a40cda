import csv
import io
import json
from collections import defaultdict
from decimal import Decimal

fs = servers.fs


async def walk(folder):
    found = []
    for entry in (await fs.list_directory(path=folder)).splitlines():
        kind, name = entry.split(" ", 1)
        if kind == "[DIR]":
            found += await walk(f"{folder}/{name}")
        elif name.endswith(".json"):
            found.append(f"{folder}/{name}")
    return found


paid = defaultdict(int)
for row in csv.DictReader(io.StringIO(await fs.read_text_file(path="payments.csv"))):
    if row["status"] == "cleared":
        paid[row["invoice"]] += int(Decimal(row["amount"]) * 100)

overdue, archived = [], []
for path in await walk("inbox"):
    inv = json.loads(await fs.read_text_file(path=path))
    balance = inv["amount_cents"] - paid[inv["number"]]
    if balance <= 0:
        await fs.move_file(source=path, destination="archive/" + path.rsplit("/", 1)[1])
        archived.append(inv["number"])
    elif inv["due"] < "2025-04-01":
        overdue.append({"number": inv["number"], "vendor": inv["vendor"], "balance_cents": balance})

archived.sort()
overdue.sort(key=lambda o: -o["balance_cents"])
await fs.write_file(path="reports/overdue.json", content=json.dumps(overdue, indent=4))
log = await fs.read_text_file(path="activity.log")
await fs.write_file(path="activity.log", content=log + f"2025-04-01 Moved paid invoices {' and '.join(archived)} to the archive.\n")
return {"overdue_count": len(overdue), "overdue_cents": sum(o["balance_cents"] for o in overdue), "archived": archived}
