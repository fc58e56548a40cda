# Wrong: lists only the top of inbox/, so the invoices in inbox/scanned/ are neither reported nor archived.
import csv, json

fs = servers.fs
names = [l[7:] for l in (await fs.list_directory(path="inbox")).splitlines() if l.endswith(".json")]
rows = list(csv.DictReader((await fs.read_text_file(path="payments.csv")).splitlines()))
overdue, archived = [], []
for name in names:
    inv = json.loads(await fs.read_text_file(path=f"inbox/{name}"))
    left = inv["amount_cents"] - sum(round(float(r["amount"]) * 100) for r in rows if r["invoice"] == inv["number"] and r["status"] == "cleared")
    if left <= 0:
        await fs.move_file(source=f"inbox/{name}", destination=f"archive/{name}")
        archived.append(inv["number"])
    elif inv["due"] < "2025-04-01":
        overdue.append({"number": inv["number"], "vendor": inv["vendor"], "balance_cents": left})
overdue.sort(key=lambda o: -o["balance_cents"])
await fs.write_file(path="reports/overdue.json", content=json.dumps(overdue, indent=2))
log = await fs.read_text_file(path="activity.log")
await fs.write_file(path="activity.log", content=f"{log}2025-04-01 archived {', '.join(sorted(archived))}\n")
return {"overdue_count": len(overdue), "overdue_cents": sum(o["balance_cents"] for o in overdue), "archived": sorted(archived)}
