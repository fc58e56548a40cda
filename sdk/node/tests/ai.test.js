import assert from "node:assert/strict";
import { test } from "node:test";
import { generateText, isStepCount, jsonSchema, tool } from "ai";
import { MockLanguageModelV4 } from "ai/test";
import { codeMode } from "wasm-exec/ai";
import { z } from "zod";
import { aborted, deferred } from "./helpers.js";

const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
const step = (unified, part) => ({ content: [part], finishReason: { unified }, usage, warnings: [] });

async function open(t, tools, options) {
  const mode = await codeMode(tools, { toolApproval: {}, ...options });
  t.after(() => mode.close());
  return mode.tools;
}

/** Has a model run `code`, and gives what the model then reads. */
async function ask(tools, code, options) {
  const call = {
    type: "tool-call",
    toolCallId: "1",
    toolName: "execute_code",
    input: JSON.stringify({ code }),
  };
  const model = new MockLanguageModelV4({
    doGenerate: [step("tool-calls", call), step("stop", { type: "text", text: "Done." })],
  });
  await generateText({ model, tools, prompt: "Go.", stopWhen: isStepCount(2), ...options });
  assert.equal(model.doGenerateCalls[0].tools.length, 4);
  return model.doGenerateCalls[1].prompt.at(-1).content[0].output;
}

test("a model's script calls the framework's tools", async (t) => {
  const price = tool({
    inputSchema: z.object({ count: z.number().default(2) }),
    execute: async ({ count }) => count * 2.5,
  });
  const stock = tool({
    inputSchema: jsonSchema({ type: "object" }),
    async *execute() {
      yield "counting";
      yield 4;
    },
  });
  const tools = await open(t, { price, stock }, { server: "shop", readOnly: ["price"] });
  const code = "await servers.shop.price({}) * await servers.shop.stock({})";
  assert.deepEqual(await ask(tools, code), { type: "text", value: "20" });
  assert.equal((await ask(tools, "await servers.shop.price({count: 'a'})")).type, "error-text");
});

test("an image reaches the model", async (t) => {
  const { value } = await ask(
    await open(t, {}),
    "mcp.emit({type: 'image', data: 'AAAA', mimeType: 'image/png'})",
  );
  assert.deepEqual([value[1].mediaType, value[1].data], ["image/png", { type: "data", data: "AAAA" }]);
});

test("each generation's context and messages reach the tools", async (t) => {
  const who = tool({
    inputSchema: z.object({}),
    contextSchema: z.object({ user: z.string() }),
    execute: (_, { context, messages }) => `${Object.values(context)} ${messages[0].content}`,
  });
  const tools = await open(t, { who });
  const askAs = async (user) => {
    const toolsContext = { execute_code: { user, key: "secret" } };
    return (await ask(tools, "await servers.tools.who()", { toolsContext })).value;
  };
  const [ann, bo, nobody] = await Promise.all(["ann", "bo", undefined].map(askAs));
  assert.deepEqual([ann, bo], ["ann Go.", "bo Go."]);
  assert.match(nobody, /invalid tool context/);
  assert.doesNotMatch(nobody, /secret/);
});

test("the abort signal reaches the tools", async (t) => {
  const [called, controller] = [deferred(), new AbortController()];
  const execute = (_, { abortSignal }) => new Promise(() => called.resolve(abortSignal));
  const tools = await open(t, { hang: tool({ inputSchema: z.object({}), execute }) });
  const asking = ask(tools, "await servers.tools.hang()", { abortSignal: controller.signal });
  const signal = await called.promise;
  controller.abort();
  await assert.rejects(asking, { name: "AbortError" });
  await aborted(signal);
});

test("no tool runs without the approval that the framework would ask for", async (t) => {
  const ran = [];
  const make = (name, needsApproval) =>
    tool({ inputSchema: z.object({ sum: z.number() }), needsApproval, execute: () => ran.push(name) });
  const tools = {
    always: make("always", true),
    large: make("large", ({ sum }) => sum > 5),
    small: make("small", async ({ sum }) => sum < 5),
    listed: make("listed"),
    denied: make("denied"),
  };
  const toolApproval = { listed: "user-approval", denied: { type: "denied" } };
  const code = `for (const name of ${JSON.stringify(Object.keys(tools))}) await servers.tools[name]({sum: 9}).catch(() => {})`;
  for (const [approve, expected] of [
    [undefined, ["small"]],
    [() => false, ["small"]],
    [() => true, ["always", "large", "small", "listed"]],
  ]) {
    await ask(await open(t, tools, { toolApproval, approve }), code);
    assert.deepEqual(ran.splice(0), expected);
  }
});

test("what cannot work in a script is refused", async () => {
  const pay = tool({ inputSchema: z.object({}), execute: () => 1 });
  await assert.rejects(codeMode({ pay }), /the `toolApproval` that/);
  await assert.rejects(
    codeMode({ ask: tool({ inputSchema: z.object({}) }) }, { toolApproval: {} }),
    /needs an `execute`/,
  );
  await assert.rejects(codeMode({ pay }, { toolApproval: { pya: "user-approval" } }), /no tool `pya`/);
  await assert.rejects(codeMode({ pay }, { toolApproval: { pay: () => "denied" } }), /decide in `approve`/);
  await assert.rejects(codeMode({ pay }, { toolApproval: () => "denied" }), /an entry for each tool/);
});

test("a session lasts for a turn, and only a named conversation's for longer", async (t) => {
  const converse = async (tools, user, ...scripts) => {
    const steps = scripts.map((code, id) => {
      const input = JSON.stringify({ code, session: "main" });
      return step("tool-calls", { type: "tool-call", toolCallId: `${id}`, toolName: "execute_code", input });
    });
    const model = new MockLanguageModelV4({ doGenerate: steps });
    const stopWhen = isStepCount(scripts.length);
    const toolsContext = { execute_code: { user } };
    const { steps: done } = await generateText({ model, tools, prompt: "Go.", stopWhen, toolsContext });
    return done.at(-1).toolResults[0].output.text.split("\n")[0];
  };
  const [unnamed, named] = [await open(t, {}), await open(t, {}, { scope: ({ context }) => context.user })];
  for (const tools of [unnamed, named]) {
    assert.equal(await converse(tools, "ann", "const secret = 1", "typeof secret"), "number");
    assert.equal(await converse(tools, "bo", "typeof secret"), "undefined");
  }
  assert.equal(await converse(named, "ann", "typeof secret"), "number");
});
