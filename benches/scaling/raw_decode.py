import json

count = 5_000 * mcp.input
text, decoder, at, total = '{"n": 1, "name": "né"}' * count, json.JSONDecoder(), 0, 0
while at < len(text):
    row, at = decoder.raw_decode(text, at)
    total += row["n"]
assert total == count
