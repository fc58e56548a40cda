# Book meetings into the first slot that all attendees have free.
state = [67]
def rand(n):
    state[0] = state[0] * 48271 % 2147483647
    return state[0] % n
def minutes(text):
    hour, minute = text.split(":")
    return int(hour) * 60 + int(minute)
def clock(total):
    return f"{total // 60:02d}:{total % 60:02d}"
def merged(spans):
    out = []
    for start, end in sorted(spans):
        if out and start <= out[-1][1]:
            out[-1] = (out[-1][0], max(end, out[-1][1]))
        else:
            out.append((start, end))
    return out
def first_gap(spans, length):
    at = 540
    for start, end in merged(spans):
        if start - at >= length:
            break
        at = max(at, end)
    return at if at + length <= 1020 else None
people = [f"person{i}" for i in range(120)]
days = [f"2026-03-{day:02d}" for day in range(2, 28) if (day - 2) % 7 < 5]
events = []
for i in range(10000):
    start = 540 + 15 * rand(30)
    events.append({"who": people[rand(120)], "day": days[rand(20)], "time": clock(start) + "-" + clock(start + 30 + 15 * rand(4))})
busy = {}
for event in events:
    start, end = event["time"].split("-")
    busy.setdefault((event["who"], event["day"]), []).append((minutes(start), minutes(end)))
booked = []
failed = 0
for i in range(800):
    guests = sorted({people[rand(120)] for _ in range(3 + rand(3))})
    length = 30 + 15 * rand(3)
    at = None
    for day in days[rand(20):]:
        at = first_gap([span for who in guests for span in busy.get((who, day), [])], length)
        if at is not None:
            for who in guests:
                busy.setdefault((who, day), []).append((at, at + length))
            booked.append(f"{day} {clock(at)} " + ", ".join(guests))
            break
    if at is None:
        failed += 1
print(len(booked), failed, sum(len(line) for line in booked), max(booked)[:16])
