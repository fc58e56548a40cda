import assert from "node:assert/strict";

const count = 2_000 * mcp.input;
const define = (_, i) => `function f${i}(x) { return Math.abs(x) + ${i}; }\nconst c${i} = f${i}(1);`;
const source = `${Array.from({ length: count }, define).join("\n")}\nreturn c${count - 1};`;
assert.equal(new Function(source)(), count);
