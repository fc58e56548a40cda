// The Node rows of `sdk.py`, with the scripts of `sdk_python.py`.
import assert from "node:assert/strict";
import { Sandbox } from "wasm-exec";

const CALLS = 1000;
const SCRIPTS = {
  JavaScript: `let a = 0; for (let i = 0; i < ${CALLS}; i++) a = await servers.app.add({a, b: 1}); a`,
  Python: `total = 0\nfor _ in range(${CALLS}):\n    total = await servers.app.add(a=total, b=1)\ntotal`,
};

const integer = { type: "integer" };
const add = {
  description: "",
  inputSchema: { type: "object", properties: { a: integer, b: integer }, required: ["a", "b"] },
  readOnly: true,
  run: ({ a, b }) => a + b,
};
const box = await Sandbox.start({ tools: { app: { add } } });

async function medianMs(language, code, answer, rounds) {
  const times = [];
  for (let round = 0; round <= (process.argv.includes("--quick") ? 1 : rounds); round++) {
    const started = performance.now();
    const report = await box.run(code, { language: language.toLowerCase() });
    // The first is a warm-up.
    if (round) times.push(performance.now() - started);
    assert.equal(report.value, answer);
  }
  return times.sort((a, b) => a - b)[times.length >> 1];
}

for (const [language, script] of Object.entries(SCRIPTS)) {
  const run = await medianMs(language, "1 + 1", 2, 500);
  const call = ((await medianMs(language, script, CALLS, 9)) * 1000) / CALLS;
  console.log(`| Node | ${language} | ${run.toFixed(2)} ms | ${call.toFixed(0)} µs |`);
}
await box.close();
