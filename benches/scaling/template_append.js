import assert from "node:assert/strict";

const count = 20_000 * mcp.input;
let text = "";
let joined = "";
for (let i = 0; i < count; i++) {
  text = `${text}line ${i}\n`;
  joined = joined.concat("line ", i, "\n");
}
assert.equal(text.split("\n").length, count + 1);
assert.ok(joined === text);
