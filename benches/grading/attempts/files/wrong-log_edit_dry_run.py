# Wrong: the answer is right, but the log's edit is only a dry run, so the line is never added.
import json
from decimal import Decimal

fs = servers.fs
root = (await fs.list_allowed_directories()).splitlines()[-1]
ledger = [l.split(",") for l in (await fs.read_text_file(path=f"{root}/payments.csv")).splitlines()]
late, done = [], {}
for path in (await fs.search_files(path=f"{root}/inbox", pattern="**/*.json")).splitlines():
    d = json.loads(await fs.read_text_file(path=path))
    owed = d["amount_cents"] - int(100 * sum(Decimal(r[2]) for r in ledger if r[1] == d["number"] and r[3] == "cleared"))
    if owed <= 0:
        done[d["number"]] = path
    elif d["due"] < "2025-04-01":
        late.append(dict(number=d["number"], vendor=d["vendor"], balance_cents=owed))
late.sort(key=lambda r: r["balance_cents"], reverse=True)
await fs.write_file(path=f"{root}/reports/overdue.json", content=json.dumps(late, indent=2, ensure_ascii=False))
for path in done.values():
    await fs.move_file(source=path, destination=f"{root}/archive/{path.rpartition('/')[2]}")
last = (await fs.read_text_file(path=f"{root}/activity.log")).splitlines()[-1]
line = "2025-04-01 archived " + ", ".join(sorted(done))
print(await fs.edit_file(path=f"{root}/activity.log", edits=[{"oldText": last, "newText": last + "\n" + line}], dryRun=True))
return {"overdue_count": len(late), "overdue_cents": sum(r["balance_cents"] for r in late), "archived": sorted(done)}
