# Value stock first-in first-out and report margins in cents.
state = [53]
def rand(n):
    state[0] = state[0] * 48271 % 2147483647
    return state[0] % n
def money(cents):
    whole, part = divmod(abs(cents), 100)
    sign = "-" if cents < 0 else ""
    return f"{sign}${whole}.{part:02d}"
moves = []
for i in range(24000):
    kind = "buy" if rand(5) < 2 else "sell"
    price = 400 + rand(600) + (250 if kind == "sell" else 0)
    moves.append({"sku": f"SKU-{rand(300):04d}", "kind": kind, "qty": 1 + rand(30 if kind == "buy" else 20), "price": money(price)})
lots = {}
margins = {}
short = 0
for move in moves:
    whole, part = move["price"].lstrip("$").split(".")
    price = int(whole) * 100 + int(part)
    queue = lots.setdefault(move["sku"], [])
    if move["kind"] == "buy":
        queue.append({"qty": move["qty"], "cost": price})
        continue
    need = move["qty"]
    while need and queue:
        lot = queue[0]
        take = min(need, lot["qty"])
        fee = (take * price * 29 + 500) // 1000
        margins[move["sku"]] = margins.get(move["sku"], 0) + take * (price - lot["cost"]) - fee
        lot["qty"] -= take
        need -= take
        if lot["qty"] == 0:
            queue.pop(0)
    short += need
stock = sum(lot["qty"] * lot["cost"] for queue in lots.values() for lot in queue)
best = sorted(margins.items(), key=lambda item: (-item[1], item[0]))[0]
print(money(sum(margins.values())), money(stock), short, best[0])
