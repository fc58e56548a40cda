# Wrong: the writes are right, but overdue_cents adds up every open balance, overdue or not.
import asyncio
import json
from collections import Counter
from servers.fs import move_file, read_text_file, search_files, write_file

paths = (await search_files(path="inbox", pattern="**/*.json")).split("\n")
ledger, log, *texts = await asyncio.gather(*(read_text_file(path=p) for p in ["payments.csv", "activity.log", *paths]))
paid = Counter()
for _, number, amount, status in (l.split(",") for l in ledger.splitlines()[1:]):
    if status == "cleared":
        paid[number] += round(float(amount) * 100)

report, archived, total = [], [], 0
for path, inv in zip(paths, map(json.loads, texts)):
    balance = inv["amount_cents"] - paid[inv["number"]]
    if balance <= 0:
        await move_file(source=path, destination="archive/" + path.split("/")[-1])
        archived.append(inv["number"])
        continue
    total += balance
    if inv["due"] < "2025-04-01":
        report.append({"number": inv["number"], "vendor": inv["vendor"], "balance_cents": balance})
archived.sort()
await write_file(path="reports/overdue.json", content=json.dumps(sorted(report, key=lambda r: -r["balance_cents"])))
await write_file(path="activity.log", content=log + "2025-04-01 Archived invoices: " + ", ".join(archived) + "\n")
return {"overdue_count": len(report), "overdue_cents": total, "archived": archived}
