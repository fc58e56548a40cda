import io

count = 10_000 * mcp.input
buffer, starts = io.StringIO(), []
for n in range(count):
    starts.append(buffer.tell())
    buffer.write(f"né {n}\n")
for n in (step * 7919 % count for step in range(count)):
    buffer.seek(starts[n])
    assert buffer.readline() == f"né {n}\n"
