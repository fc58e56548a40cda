import assert from "node:assert/strict";

const count = 10_000 * mcp.input;
const double = async (_, i) => 2 * (await i);
const doubled = await Promise.all(Array.from({ length: count }, double));
assert.equal(doubled.at(-1), 2 * (count - 1));
