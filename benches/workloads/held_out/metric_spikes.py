# Find spikes in host metrics against a rolling window and tabulate them.
state = [97]
def rand(n):
    state[0] = state[0] * 48271 % 2147483647
    return state[0] % n
series = {}
for host in range(40):
    base = 40 + rand(200)
    points = []
    for minute in range(500):
        value = base + rand(2000) / 100 + (rand(150) if rand(60) == 0 else 0)
        points.append({"minute": minute, "ms": None if rand(40) == 0 else value})
    series[f"web-{host:02d}"] = points
def percentile(values, share):
    ordered = sorted(values)
    return ordered[min(len(ordered) - 1, int(len(ordered) * share))]
rows = []
for host, points in series.items():
    values = []
    for point in points:
        if point["ms"] is not None:
            values.append(point["ms"])
        elif values:
            values.append(values[-1])
    spikes = []
    for i in range(15, len(values)):
        window = values[i - 15:i]
        mean = sum(window) / len(window)
        spread = (sum((v - mean) ** 2 for v in window) / len(window)) ** 0.5
        if values[i] > mean + 3 * spread:
            spikes.append(round(values[i] - mean, 1))
    jumps = [abs(b - a) for a, b in zip(values, values[1:])]
    rows.append((host, len(spikes), max(spikes) if spikes else 0.0, percentile(values, 0.99), sum(jumps) / len(jumps)))
rows.sort(key=lambda row: (-row[1], row[0]))
table = "\n".join(f"{host:<8}{count:>4}{worst:>8.1f}{p99:>9.2f}{jitter:>7.2f}" for host, count, worst, p99, jitter in rows)
check = 0
for ch in table:
    check = (check * 31 + ord(ch)) % 1000003
print(sum(row[1] for row in rows), rows[0][0], check)
