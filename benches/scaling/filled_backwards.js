import assert from "node:assert/strict";

const count = 20_000 * mcp.input;
const results = new Array(count);
for (let i = count - 1; i >= 0; i--) results[i] = i;
let last;
while (results.length > 0) last = results.splice(0, 10).at(-1);
assert.equal(last, count - 1);
