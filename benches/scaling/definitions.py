count = 500 * mcp.input
names = {}
source = "".join(f"def f{n}(a): return a + {n}\nclass C{n}:\n  def m(self): return f{n}(1)\n" for n in range(count))
exec(source, names)
assert names[f"C{count - 1}"]().m() == count
