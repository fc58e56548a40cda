count = 20_000 * mcp.input
queue, total = bytearray(b"x" * 19 + b"\n") * count, 0
for _ in range(count):
    del queue[: queue.find(b"\n") + 1]
    queue += b"y" * 19 + b"\n"
while queue:
    total += queue[:20].count(b"y")
    del queue[:20]
assert total == 19 * count
