import assert from "node:assert/strict";

const count = 50_000 * mcp.input;
const items = Array.from({ length: count }, (_, i) => i);
let sum = 0;
while (items.length > 0) for (const item of items.splice(0, 10)) sum += item;
assert.equal(sum, (count * (count - 1)) / 2);
