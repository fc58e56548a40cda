import re

count = 10_000 * mcp.input
text, word, at, joined = "héllo " * count, re.compile(r"\w+"), 0, ""
while found := word.search(text, at):
    at = text.find(" ", found.end())
    joined += text[found.start() : at] + text[at]
assert joined == text
