# A script that returns early is compiled by way of its tree.
import ast

count = 1_000 * mcp.input
tree = ast.parse("[" + ",\n".join(f'[{n}, "né {n}"]' for n in range(count)) + "]", mode="eval")
assert len(eval(compile(tree, "rows", "eval"))) == count
