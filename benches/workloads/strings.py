words = "the quick brown fox jumps over a lazy dog".split()
parts = []
for i in range(50000):
    title = ""
    for j in range(4):
        title += words[(i + j * j) % 9] + " "
    slug = title.strip().replace(" ", "-")
    parts.append(f"| {i:>6} | {title.upper().ljust(24)} | [{slug[:12]}](/issues/{slug}) |")
table = "\n".join(parts)
print(len(table), table.count("fox"), parts[-1])
