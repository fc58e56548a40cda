import json

fs = servers["fs"]
payments = (await fs.read_text_file({"path": "payments.csv"})).strip().split("\n")[1:]
log = await fs.read_text_file({"path": "activity.log"})

files = []
stack = [("inbox", json.loads(await fs.directory_tree({"path": "inbox", "excludePatterns": ["*.bak", "*.txt"]})))]
while stack:
    parent, nodes = stack.pop()
    for node in nodes:
        if node["type"] == "directory":
            stack.append((parent + "/" + node["name"], node["children"]))
        elif node["name"].endswith(".json"):
            files.append((parent, node["name"]))

report = []
archived = []
total = 0
for parent, name in files:
    invoice = json.loads(await fs.read_text_file({"path": parent + "/" + name}))
    dollars = 0.0
    for p in payments:
        cells = p.split(",")
        if cells[1] == invoice["number"] and cells[3] == "cleared":
            dollars += float(cells[2])
    balance = invoice["amount_cents"] - round(dollars * 100)
    print(invoice["number"], balance)
    if balance <= 0:
        await fs.move_file({"source": parent + "/" + name, "destination": "archive/" + name})
        archived = sorted(archived + [invoice["number"]])
    elif invoice["due"] < "2025-04-01":
        total += balance
        report.append({"number": invoice["number"], "vendor": invoice["vendor"], "balance_cents": balance})
        report.sort(key=lambda r: -r["balance_cents"])
        # Save progress after each one.
        await fs.write_file({"path": "reports/overdue.json", "content": json.dumps(report, indent=2) + "\n"})

await fs.write_file({"path": "activity.log", "content": log + "2025-04-01 archived " + ", ".join(archived) + "\n"})
return {"overdue_count": len(report), "overdue_cents": total, "archived": archived}
