import assert from "node:assert/strict";

const count = 10_000 * mcp.input;
let rest = "word 123 ".repeat(count);
let numbers = 0;
while (rest) {
  if (/^\d+/.test(rest)) numbers++;
  rest = rest.replace(/^\w+ /, "");
}
assert.equal(numbers, count);
