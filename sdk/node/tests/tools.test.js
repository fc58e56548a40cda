import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { test } from "node:test";
import { Sandbox } from "wasm-exec";
import { z } from "zod";
import { aborted, deferred, hanging, open, valueFrom } from "./helpers.js";

const caught = (call) => `try { await ${call} } catch (e) { return [e.name, e.kind, e.message] }`;

test("an exception is a ToolError without its stack", async (t) => {
  const thrown = [
    new RangeError("no such row"),
    "text",
    { message: "plain" },
    { code: 5, cause: new Error("inner") },
    { big: 1n },
    undefined,
  ];
  const box = await open(t, { fail: { run: ({ index }) => Promise.reject(thrown[index]) } });
  const expected = [
    "RangeError: no such row",
    "text",
    "plain",
    '{"code":5,"cause":{}}',
    "the function threw a value that has no text",
    "undefined",
  ];
  for (const [index, message] of expected.entries()) {
    const seen = await valueFrom(box.run(caught(`servers.app.fail({index: ${index}})`)));
    assert.deepEqual(seen, ["ToolError", "failed", message]);
  }
});

test("JSON Schema is checked before the function is called", async (t) => {
  const inputSchema = { type: "object", properties: { sku: { type: "string" } }, required: ["sku"] };
  const box = await open(t, { price: { inputSchema, run: () => 1 } });
  assert.equal(
    (await box.run("await servers.app.price(mcp.input)", { input: {} })).calls[0].error,
    "invalid_arguments",
  );
});

test("a Standard Schema gives the signature, defaults, transforms and refinements", async (t) => {
  const inputSchema = z.object({
    sku: z
      .string()
      .describe("On the label")
      .transform((sku) => sku.toUpperCase()),
    count: z
      .number()
      .refine(async (count) => count !== 13, "unlucky")
      .default(1),
  });
  const outputSchema = z.object({ sku: z.string(), count: z.number() });
  const box = await open(t, { line: { inputSchema, outputSchema, run: (line) => ({ ...line, cost: 1 }) } });
  assert.deepEqual(await valueFrom(box.run("await servers.app.line({sku: 'a'})")), { sku: "A", count: 1 });
  const { error, calls } = await box.run("await servers.app.line({sku: 'a', count: 13})");
  assert.equal(calls[0].error, "invalid_arguments");
  assert.match(error.message, /`count`: unlucky/);
  const misnamed = await box.run("await servers.app.line(mcp.input)", { input: { sku: "a", quantity: 3 } });
  assert.match(misnamed.error.message, /`quantity`: unknown key/);
  const { text } = await box.callTool("get_tool_info", { server: "app", tool: "line" });
  assert.match(text, /On the label.*count\?: number.*returns: \{sku: string/s);
});

test("an unknown key is refused at any depth, unless the schema is open to it", async (t) => {
  const [a, b] = [z.object({ a: z.number() }), z.object({ b: z.number() })];
  for (const [item, expected] of [
    [a.optional(), "invalid_arguments"],
    [a.loose(), undefined],
    [a.and(b), undefined],
    [a.describe("A").and(b.or(z.object({ c: z.number() }))), undefined],
    [z.object({ a: z.number(), both: a.and(b).optional() }), "invalid_arguments"],
  ]) {
    const box = await open(t, { take: { inputSchema: z.object({ item }), run: () => {} } });
    const { calls } = await box.run("await servers.app.take(mcp.input)", { input: { item: { a: 1, b: 2 } } });
    assert.equal(calls[0].error, expected);
  }
});

test("Zod's BigInts and dates can be used", async (t) => {
  const inputSchema = z.object({ ids: z.array(z.bigint()), at: z.coerce.date() });
  const run = ({ ids, at }) => [ids.map((id) => id + 1n), at.getUTCFullYear()];
  const box = await open(t, { next: { inputSchema, run } });
  const code = "await servers.app.next({ids: [1, 2n ** 60n], at: new Date(0)})";
  assert.deepEqual(await valueFrom(box.run(code)), [[2, 2n ** 60n + 1n], 1970]);
});

test("a tool that cannot work is refused at the start", async () => {
  const run = () => {};
  const withoutJsonSchema = {
    "~standard": { version: 1, vendor: "other", validate: (value) => ({ value }) },
  };
  for (const [tool, message] of [
    [run, /`app\.bad`: give tools as/],
    [{ run, needApproval: true }, /needApproval/],
    [{ run, needsApproval: () => true }, /needsApproval` is a function/],
    [{ run, inputSchema: z.string() }, /must describe an object/],
    [{ run, inputSchema: { sku: z.string() } }, /z\.object/],
    [{ run, inputSchema: z.object({ at: z.date() }) }, /z\.coerce\.date/],
    [{ run, inputSchema: withoutJsonSchema }, /cannot give its JSON Schema/],
  ]) {
    await assert.rejects(Sandbox.start({ tools: { app: { bad: tool } } }), message);
  }
});

test("async calls overlap", async (t) => {
  let waiting = 0;
  const everyone = deferred();
  const run = ({ id }) => {
    if (++waiting === 20) everyone.resolve();
    return everyone.promise.then(() => id);
  };
  const box = await open(t, { meet: { run } });
  const input = [...Array(20).keys()];
  const code = "await Promise.all(mcp.input.map((id) => servers.app.meet({id})))";
  assert.deepEqual(await valueFrom(box.run(code, { input })), input);
});

test("a call that times out is told so", async (t) => {
  const { tool, called } = hanging();
  const box = await open(t, { hang: tool }, { config: { wasmExec: { limits: { callTimeout: "200ms" } } } });
  assert.equal((await box.run("await servers.app.hang()")).calls[0].error, "timeout");
  await aborted(await called);
});

test("functions and callbacks run in the async context of their own run", async (t) => {
  const user = new AsyncLocalStorage();
  const box = await user.run("starter", () =>
    open(t, { who: { needsApproval: true, run: () => user.getStore() } }),
  );
  async function runAs(name) {
    const seen = [];
    const note = () => seen.push(user.getStore()) > 0;
    const options = { approve: note, onOutput: note, session: "shared" };
    const report = await user.run(name, () => box.run("console.log(1); await servers.app.who()", options));
    assert.deepEqual([...seen, report.value], [name, name, name]);
  }
  await Promise.all(["ann", "bo", "cy"].map(runAs));
});

test("a function can use the sandbox", async (t) => {
  const box = await open(t, { nested: { run: ({ code }) => valueFrom(box.run(code)) } });
  assert.equal(await valueFrom(box.run("1 + await servers.app.nested({code: '6 * 7'})")), 43);
});

test("only `true` approves a call", async (t) => {
  const [paid, asked] = [[], []];
  const tools = { pay: { needsApproval: true, run: ({ to }) => paid.push(to) } };
  const box = await open(t, tools, { approve: (request) => asked.push(request) && "yes" });
  const pay = async (box, to, options) =>
    (await box.run(`await servers.app.pay({to: "${to}"})`, options)).calls[0].error;
  assert.equal(await pay(box, "a"), "denied");
  assert.equal(await pay(box, "b", { approve: async () => true }), undefined);
  assert.equal(await pay(await open(t, tools), "c"), "denied");
  assert.deepEqual(
    [paid, asked.length, asked[0].tool, asked[0].arguments],
    [["b"], 1, "app.pay", { to: "a" }],
  );
});

test("a read-only run calls only read-only functions", async (t) => {
  const box = await open(t, { get: { readOnly: true, run: () => 1 }, set: { run: () => 2 } });
  const { calls } = await box.run("await servers.app.get(); await mcp.call('app', 'set', {})", {
    readOnly: true,
  });
  assert.deepEqual(
    calls.map(({ error }) => error),
    [undefined, "denied"],
  );
});

test("a write that fails after its work is not repeated by a resume", async (t) => {
  for (const finish of [() => new Date("never"), () => new Date("never").toISOString()]) {
    let calls = 0;
    const box = await open(t, { pay: { run: () => ({ number: ++calls, at: finish() }) } });
    const { resume, unsettled } = await box.run("await servers.app.pay()");
    await box.run("await servers.app.pay()", { resume });
    assert.deepEqual([calls, unsettled.length], [1, 1]);
  }
});
