import assert from "node:assert/strict";

const count = 20_000 * mcp.input;
const map = new Map();
const record = {};
for (let i = 0; i < count; i++) {
  map.set(`key ${i}`, i);
  record[`key ${i}`] = i;
}
let sum = 0;
while (map.size > 0) {
  const [key] = map.keys();
  sum += record[key];
  map.delete(key);
  delete record[key];
}
assert.deepEqual([sum, record], [(count * (count - 1)) / 2, {}]);
