import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { Sandbox, SandboxError } from "wasm-exec";
import { aborted, deferred, hanging, open, scratch, valueFrom } from "./helpers.js";

test("both languages call a function and read their input", async (t) => {
  const box = await open(t, { price: { run: ({ count }) => 2.5 * count } });
  assert.equal(
    await valueFrom(box.run("await servers.app.price({count: mcp.input as number})", { input: 3 })),
    7.5,
  );
  const python = { language: "python", input: { count: 5 } };
  assert.equal(await valueFrom(box.run("await servers.app.price(count=mcp.input['count'])", python)), 12.5);
});

test("a script that fails is a report, and a request that cannot be made is an error", async (t) => {
  const box = await open(t);
  const { ok, error, stdout, files, notes } = await box.run("console.log('a')\nnull.x");
  assert.deepEqual(
    [ok, error.kind, error.line, stdout, files, notes],
    [false, "exception", 2, "a\n", [], []],
  );
  await assert.rejects(box.run("1", { sesion: "a" }), { name: "SandboxError", message: /sesion/ });
  await assert.rejects(box.run("1", { language: "ruby" }), /ruby/);
  await assert.rejects(box.run("1", { input: { a: [Number.NaN] } }), /`input\.a\[0\]` is NaN/);
  await assert.rejects(box.run(), TypeError);
});

test("a run can lower a limit, and cannot raise one", async (t) => {
  const box = await open(t);
  assert.equal((await box.run("for (;;);", { limits: { fuel: 5_000_000 } })).error.kind, "fuel");
  await assert.rejects(box.run("1", { limits: { timeout: "9h" } }), SandboxError);
});

test("output arrives while the script runs, in order, and before the report", async (t) => {
  const [seen, first] = [[], deferred()];
  const box = await open(t, { wait: { run: () => first.promise } });
  async function onOutput({ channel, text }) {
    first.resolve();
    await sleep(channel === "stdout" ? 50 : 0);
    seen.push([channel, text]);
  }
  await valueFrom(box.run("console.log('é😀'); await servers.app.wait(); console.error('b')", { onOutput }));
  assert.deepEqual(seen, [
    ["stdout", "é😀\n"],
    ["stderr", "b\n"],
  ]);
});

test("a callback that throws stops the run, which rejects with its exception", async (t) => {
  const box = await open(t, { pay: { needsApproval: true, run: () => assert.fail() } });
  const fault = new RangeError("mine");
  const fail = () => Promise.reject(fault);
  await assert.rejects(box.run("console.log(1); for (;;);", { onOutput: fail }), fault);
  await assert.rejects(box.run("await servers.app.pay()", { approve: fail }), fault);
});

test("a signal cancels a run and its calls", async (t) => {
  const [{ tool, called }, controller] = [hanging(), new AbortController()];
  const box = await open(t, { hang: tool });
  const { signal } = controller;
  const running = box.run("await servers.app.hang()", { signal });
  const signalOfCall = await called;
  assert.equal(signalOfCall.aborted, false);
  controller.abort();
  assert.equal((await running).error.kind, "cancelled");
  await aborted(signalOfCall);
  assert.deepEqual(getEventListeners(signal, "abort"), []);
  await assert.rejects(box.run("1", { signal }), { name: "AbortError" });
});

for (const journals of ["disk", "memory"]) {
  test(`files are read as bytes from ${journals}`, async (t) => {
    const box = await open(t, {}, { config: { wasmExec: { journals } } });
    const report = await box.run("require('fs').writeFileSync('a.bin', Buffer.from([0, 255, 10]))");
    assert.deepEqual(await report.files[0].read(), Buffer.from([0, 255, 10]));
    assert.equal(structuredClone(report).files[0].name, "a.bin");
  });
}

test("a session's runs keep their order, and its name outlasts the sandbox", async (t) => {
  const [name, session] = [crypto.randomUUID(), "main"];
  const box = await open(t, {}, { name });
  await Promise.all(["const a = []", "a.push(1)", "a.push(2)"].map((code) => box.run(code, { session })));
  await box.close();
  assert.deepEqual(await valueFrom((await open(t, {}, { name })).run("a", { session })), [1, 2]);
  assert.equal(await valueFrom((await open(t)).run("typeof a", { session })), "undefined");
});

test("a resume does not repeat a write", async (t) => {
  const paid = [];
  const box = await open(t, { pay: { run: ({ id }) => paid.push(id) } });
  const { resume } = await box.run("await servers.app.pay({id: 1}); oops");
  await valueFrom(box.run("await servers.app.pay({id: 1}); await servers.app.pay({id: 2})", { resume }));
  assert.deepEqual(paid, [1, 2]);
});

test("a replay gives the same bytes and calls nothing", async (t) => {
  let calls = 0;
  const box = await open(t, { next: { run: () => ++calls } });
  const record = pathToFileURL(join(scratch(t), "trace.jsonl"));
  const first = await box.run("console.log(Math.random(), await servers.app.next())", { record });
  const again = await box.replay(record);
  assert.deepEqual(
    [again.ok, again.stdout, again.usage.fuel, calls],
    [true, first.stdout, first.usage.fuel, 1],
  );
});

test("the seed and the clock can be fixed", async (t) => {
  const box = await open(t);
  const options = { seed: 2n ** 63n + 1n, now: new Date("2020-02-03T00:00:00Z") };
  const report = await box.run("new Date().getUTCFullYear()", options);
  assert.deepEqual([report.value, report.seed], [2020, options.seed]);
});

test("the four tools serve an agent loop", async (t) => {
  const box = await open(t, { price: { description: "The price of a line.", run: () => 2.5 } });
  const names = (await box.toolDefinitions()).map(({ name }) => name);
  assert.deepEqual(names, ["execute_code", "search_tools", "get_tool_info", "list_mcp_tools"]);
  assert.match(await box.instructions(), /execute_code/);
  assert.match((await box.callTool("search_tools", { query: "price" })).text, /The price of a line/);
  assert.deepEqual(await box.callTool("execute_code", { code: "await servers.app.price()" }), {
    text: "2.5",
    content: [{ type: "text", text: "2.5" }],
    isError: false,
  });
  assert.equal((await box.callTool("nothing")).isError, true);
});

test("a config's policy and masking hold for functions", async (t) => {
  const config = join(scratch(t), "mcp.json");
  writeFileSync(config, JSON.stringify({ wasmExec: { policy: { deny: ["app.drop"], mask: ["email"] } } }));
  const box = await open(t, { drop: { run: () => 1 }, who: { run: () => "ada@example.com" } }, { config });
  assert.match(await valueFrom(box.run("await servers.app.who()")), /^\[masked:EMAIL/);
  assert.equal((await box.run("await mcp.call('app', 'drop', {})")).calls[0].error, "denied");
});

test("a sandbox that cannot start says why", async () => {
  await assert.rejects(Sandbox.start({ config: "no-such.json" }), /no-such\.json/);
  await assert.rejects(Sandbox.start({ binary: "./no-such-binary" }), /no-such-binary.*ENOENT/);
  await assert.rejects(Sandbox.start({ tool: {} }), /unknown field `tool`/);
  assert.throws(() => new Sandbox({}), /Sandbox\.start/);
});
