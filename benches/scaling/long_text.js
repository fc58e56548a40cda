import assert from "node:assert/strict";

const count = 20_000 * mcp.input;
const line = `${"x".repeat(99)}\n`;
let appended = "";
let prepended = "";
for (let i = 0; i < count; i++) {
  appended += line;
  prepended = line + prepended;
}
assert.equal(appended.length, count * 100);
assert.ok(appended === prepended);
