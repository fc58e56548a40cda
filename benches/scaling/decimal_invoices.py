from decimal import ROUND_HALF_UP, Decimal

count = 5_000 * mcp.input
cent, total = Decimal("0.01"), Decimal(0)
for n in range(count):
    price = Decimal(f"{n % 100}.50")
    total += (price * Decimal("1.19") / 3).quantize(cent, rounding=ROUND_HALF_UP)
assert abs(total / count - Decimal("19.833")) < cent
