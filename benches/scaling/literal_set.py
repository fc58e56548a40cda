count = 4_000 * mcp.input
assert len(eval("{" + ", ".join(f'"id-{n}"' for n in range(count)) + "}")) == count
