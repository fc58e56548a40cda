count = 4_000 * mcp.input
rows = ",\n".join(f'{{"id": {n}, "name": "né {n}", "at": ({n}, -1.5), "in": {{{n}, -1, -2}}}}' for n in range(count))
assert eval(f"[{rows}]")[-1]["id"] == count - 1
