import csv
lines = ["id,customer,region,amount"] + [f'{i},"Customer {i % 300}, Inc.",r{i % 17},{i * 37 % 1000}.50' for i in range(40000)]
totals = {}
for row in csv.DictReader(lines):
    key = (row["region"], row["customer"])
    totals[key] = totals.get(key, 0) + float(row["amount"])
report = "\n".join(f'{region},"{customer}",{total:.2f}' for (region, customer), total in sorted(totals.items()))
print(len(report), report.split("\n")[0])
