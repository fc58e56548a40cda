import assert from "node:assert/strict";

const pages = 2_000 * mcp.input;
const state = { rows: [] };
let all = [];
for (let n = 0; n < pages; n++) {
  const page = Array(25).fill(n);
  all = all.concat(page);
  state.rows = state.rows.concat(page);
}
assert.deepEqual([all.length, state.rows.length, all.at(-1)], [pages * 25, pages * 25, pages - 1]);
