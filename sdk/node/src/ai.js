// Code mode for the Vercel AI SDK.

/** @import * as ai from "ai" */
/** @import * as api from "../types/ai.js" */
/** @import { CallOptions, Tool, ToolReply } from "../types/index.js" */

import { AsyncLocalStorage } from "node:async_hooks";
import { asSchema, jsonSchema } from "ai";
import { InvalidArguments } from "./errors.js";
import { Sandbox } from "./sandbox.js";

/** @type {AsyncLocalStorage<any>} What the framework gave the call that is running the script. */
const outerCall = new AsyncLocalStorage();

/** @type {WeakMap<object, string>} By the user's message that began each turn. */
const turns = new WeakMap();

/**
 * One set of tools often serves many users, and the framework does not say whose call this is.
 * @param {{messages: ai.ModelMessage[]}} call
 */
function scopeOfTurn({ messages }) {
  const start = messages.findLast(({ role }) => role === "user") ?? {};
  const scope = turns.get(start) ?? crypto.randomUUID();
  turns.set(start, scope);
  return scope;
}

/** @type {typeof api.codeMode} */
export async function codeMode(tools, settings) {
  const { server = "tools", readOnly = [], toolApproval, scope = scopeOfTurn, ...options } = { ...settings };
  // Nothing else tells which tools the framework would have asked about.
  if (typeof toolApproval !== "object") {
    throw new TypeError(
      "give `codeMode` the `toolApproval` that `generateText` would get, with an entry for each tool that needs one, or `{}`",
    );
  }
  for (const name of [...readOnly, ...Object.keys(toolApproval)]) {
    if (!Object.hasOwn(tools, name)) throw new TypeError(`there is no tool \`${name}\``);
  }
  const statuses = new Map(Object.entries(toolApproval));
  /** @type {Record<string, Tool>} */
  const functions = {};
  for (const [name, tool] of Object.entries(tools)) {
    const wrapped = await toFunction(`${server}.${name}`, tool, statuses.get(name), options.approve);
    functions[name] = { ...wrapped, readOnly: readOnly.includes(name) };
  }

  const sandbox = await Sandbox.start({ ...options, tools: { [server]: functions } });
  const offered = (await sandbox.toolDefinitions()).map(({ name, description, inputSchema }) => {
    /** @type {ai.ToolExecuteFunction<any, ToolReply, unknown>} */
    const execute = (input, call) =>
      outerCall.run(call, () =>
        sandbox.callTool(name, input, { signal: call.abortSignal, scope: scope(call) }),
      );
    return [name, { description, inputSchema: jsonSchema(inputSchema), execute, toModelOutput }];
  });
  const close = () => sandbox.close();
  return { tools: Object.fromEntries(offered), sandbox, close, [Symbol.asyncDispose]: close };
}

/**
 * @param {string} name
 * @param {ai.Tool} tool
 * @param {ai.ToolApprovalStatus} approval
 * @param {api.CodeModeOptions["approve"]} approve
 * @returns {Promise<Tool>}
 */
async function toFunction(name, tool, approval, approve) {
  const { description, execute, needsApproval } = tool;
  if (!execute || typeof description === "function") {
    throw new TypeError(
      `\`${name}\` needs an \`execute\` and a fixed description; give it to the model directly`,
    );
  }
  if (typeof approval === "function") {
    throw new TypeError(
      `give "user-approval" for \`${name}\` in \`toolApproval\`, and decide in \`approve\``,
    );
  }
  const status = typeof approval === "object" ? approval.type : approval;

  /** @type {(given: any, options: CallOptions) => Promise<unknown>} */
  async function run(given, { signal }) {
    if (status === "denied") throw new Error("denied by `toolApproval`");
    const input = await check(tool.inputSchema, given, ({ message }) => new InvalidArguments(message));
    const outer = outerCall.getStore() ?? { toolCallId: "", messages: [] };
    // The framework's own message would show the script the context.
    const context = await check(tool.contextSchema, outer.context, () => new Error("invalid tool context"));
    const call = { ...outer, toolCallId: `${outer.toolCallId}:${crypto.randomUUID()}`, context };
    // Only now are the arguments known on which this depends.
    if (!status && typeof needsApproval === "function" && (await needsApproval(input, call))) {
      const asked = { tool: name, arguments: given, question: `Allow the script to call \`${name}\`?` };
      if ((await approve?.(asked, { signal })) !== true) throw new Error("denied: approval is required");
    }
    signal.throwIfAborted();
    let result = await execute?.call(tool, input, { ...call, abortSignal: signal });
    if (result?.[Symbol.asyncIterator]) for await (const latest of result) result = latest;
    return result;
  }
  return {
    description,
    inputSchema: await asSchema(tool.inputSchema).jsonSchema,
    outputSchema: tool.outputSchema && (await asSchema(tool.outputSchema).jsonSchema),
    needsApproval: status
      ? !["approved", "not-applicable", "denied"].includes(status)
      : needsApproval === true,
    run,
  };
}

/**
 * @param {ai.FlexibleSchema | undefined} schema
 * @param {unknown} value
 * @param {(error: Error) => Error} complain
 */
async function check(schema, value, complain) {
  const result = schema && (await asSchema(schema).validate?.(value));
  if (result?.success === false) throw complain(result.error);
  return result ? result.value : value;
}

/** @param {{output: ToolReply}} reply */
function toModelOutput({ output: { text, content, isError } }) {
  const images = content.filter((block) => block.type === "image");
  if (isError || images.length === 0) return { type: isError ? "error-text" : "text", value: text };
  const files = images.map(({ data, mimeType }) => ({
    type: "file",
    mediaType: mimeType,
    data: { type: "data", data },
  }));
  return { type: "content", value: [{ type: "text", text }, ...files] };
}
