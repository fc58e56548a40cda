from datetime import datetime, timedelta
start = datetime(2026, 1, 1)
stamps = [(start + timedelta(minutes=i * 37)).isoformat() for i in range(20000)]
months = {}
for stamp in stamps:
    when = datetime.fromisoformat(stamp)
    if when.weekday() < 5 and 9 <= when.hour < 17:
        month = when.strftime("%Y-%m")
        months[month] = months.get(month, 0) + (when - start).days
print(len(months), max(months, key=lambda month: months[month]), sum(months.values()))
