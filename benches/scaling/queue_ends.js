import assert from "node:assert/strict";

const count = 30_000 * mcp.input;
const queue = [];
for (let i = 0; i < count; i++) queue.unshift(i);
for (let i = 0; i < count; i++) queue.push(queue.shift());
let expected = count;
while (queue.length > 0 && queue.shift() === expected - 1) expected--;
assert.equal(expected, 0);
