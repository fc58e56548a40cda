import json, os

paths = (await servers.fs.search_files(path="inbox", pattern="**/*.json")).splitlines()
wanted = paths + ["payments.csv", "activity.log"]
blob = await servers.fs.read_multiple_files(paths=wanted)
text = {p: part[len(p) + 2:] for p, part in zip(wanted, blob.split("\n---\n"))}

inv = {}
for p in paths:
    d = json.loads(text[p])
    inv[d["number"]] = dict(d, path=p, balance_cents=d["amount_cents"])
for line in text["payments.csv"].split()[1:]:
    _, n, amount, status = line.split(",")
    if status == "cleared" and n in inv:
        inv[n]["balance_cents"] -= round(float(amount) * 100)

late = sorted((d for d in inv.values() if d["balance_cents"] > 0 and d["due"] < "2025-04-01"), key=lambda d: d["balance_cents"], reverse=True)
paid = sorted(n for n in inv if inv[n]["balance_cents"] <= 0)

report = [{k: d[k] for k in ("number", "vendor", "balance_cents")} for d in late]
await servers.fs.write_file(path="reports/overdue.json", content=json.dumps(report, sort_keys=True, ensure_ascii=False))
await servers.fs.write_file(path="activity.log", content=text["activity.log"].rstrip("\n") + "\n2025-04-01: " + " ".join(paid) + " archived")
for n in reversed(paid):
    await servers.fs.move_file(source=inv[n]["path"], destination=os.path.join("archive", os.path.basename(inv[n]["path"])))

return dict(overdue_count=len(late), overdue_cents=sum(d["balance_cents"] for d in late), archived=paid)
