// The script's way out: `mcp`, `servers` and `callMCPTool`.
//
// Names go to the host as they were written. It resolves aliases, checks arguments and unwraps results.

import { customInspect } from "./inspect/kinds.js";
import { native } from "./native.js";
import { argumentsJson } from "./runtime/arguments.js";
import { parseExact, stringify } from "./runtime/json.js";
import { assertRunning, requests } from "./runtime/loop.js";
import { activity } from "./runtime/output.js";
import { captureSites, checkSkillSyntax, withSites } from "./runtime/sources.js";

/** @import { Answer, Failure, Form } from "../native.js" */

export class ToolError extends Error {
  /**
   * @param {string} message
   * @param {Partial<Failure>} [details]
   */
  constructor(message, { server = "", tool = "", kind = "failed" } = {}) {
    super(message);
    this.server = server;
    this.tool = tool;
    const [name, status] = `${kind}`.split(" ");
    this.kind = name;
    if (status) this.status = Number(status);
  }
}
Object.defineProperty(ToolError.prototype, "name", {
  value: "ToolError",
  writable: true,
  configurable: true,
});

/** @typedef {(server: string, tool: string, args?: unknown) => Promise<unknown>} Call */

export const mcp = {
  /** @type {unknown} */
  input: null,
  /** @type {Call} */
  call: (server, tool, args) => callTool(server, tool, args, "value"),
  /** @type {Call} */
  callRaw: (server, tool, args) => callTool(server, tool, args, "raw"),
  /** @type {(query: string, options?: object) => Promise<unknown>} */
  search: async (query, options) => ask("search", typeof query === "object" ? query : { query, ...options }),
  /** @type {(server: string, tool: string) => Promise<unknown>} */
  describe: async (server, tool) => ask("describe", { server, tool }),
  listServers: async () => ask("list-servers", {}),
  /** @type {(server: string) => Promise<unknown>} */
  listTools: async (server) => ask("list-tools", { server }),
  /** @type {(server: string) => Promise<unknown>} */
  listResources: (server) => request("mcp.listResources", () => native.listResources(text("server", server))),
  /** @type {(server: string, uri: string) => Promise<unknown>} */
  readResource: (server, uri) =>
    request("mcp.readResource", () => native.readResource(text("server", server), `${uri}`)),
  /** @type {(handle: string) => Promise<unknown>} */
  output: async (handle) => ask("output", { handle }),
  /** @type {(name: string, source: string, description?: string) => Promise<void>} */
  saveSkill: async (name, source, description) => {
    if (typeof source === "string") checkSkillSyntax(source);
    activity.called = true;
    ask("save-skill", { name, source, description });
  },
  /** @param {unknown} block */
  emit(block) {
    assertRunning();
    activity.printed = true;
    const problem = native.emit(native.stringifyJson(block, 0) ?? stringify(block, bytesAsBase64) ?? "null");
    if (problem !== undefined) throw new TypeError(problem);
  },
};

/**
 * Takes `(qualifiedName, args)` or `(server, tool, args)`.
 * @param {string} name
 * @param {unknown} [second]
 * @param {unknown} [third]
 */
export function callMCPTool(name, second, third) {
  if (typeof second === "string") return callTool(name, second, third, "first-text");
  return callTool("", name, second, "first-text");
}

const { call, callRaw } = mcp;
const globals = /** @type {Record<string, unknown>} */ (globalThis);

/** Whether a script's `servers`, `mcp` and `callMCPTool` are these. One before it in a session can replace them. */
export const areGlobalsIntact = () =>
  globals.mcp === mcp &&
  globals.servers === servers &&
  globals.callMCPTool === callMCPTool &&
  mcp.call === call &&
  mcp.callRaw === callRaw;

export const servers = directory(
  () => ask("list-servers", {}),
  (server) =>
    directory(
      () => ask("list-tools", { server }),
      (tool) => {
        const call = (/** @type {unknown} */ args) => callTool(server, tool, args, "value");
        return Object.defineProperty(call, "name", { value: tool });
      },
    ),
);

/**
 * An object that has a member of every name, and asks the host only when it is enumerated.
 * @param {() => any} list
 * @param {(name: string) => unknown} create
 * @returns {Record<string, any>}
 */
function directory(list, create) {
  /** @type {Map<string, unknown>} */
  const members = new Map();
  /** @returns {string[]} */
  const names = () => [...new Set(/** @type {any[]} */ (list()).map((it) => it.name ?? it))];
  const member = (/** @type {string} */ name) => {
    if (!members.has(name)) members.set(name, create(name));
    return members.get(name);
  };
  return new Proxy(
    {},
    {
      get(_, name) {
        if (name === customInspect) return names;
        if (name === Symbol.toPrimitive) return () => names().join();
        // `await` and `JSON.stringify` look for these two on every object.
        return typeof name === "symbol" || name === "then" || name === "toJSON" ? undefined : member(name);
      },
      has: (_, name) => typeof name === "string" && names().includes(name),
      ownKeys: names,
      getOwnPropertyDescriptor: (_, name) =>
        typeof name === "string" ? { value: member(name), enumerable: true, configurable: true } : undefined,
    },
  );
}

/**
 * @param {string} question
 * @param {unknown} details
 */
export function ask(question, details) {
  assertRunning();
  return unwrap(native.ask(question, stringify(details) ?? "{}"));
}

/**
 * @param {string} server
 * @param {string} tool
 * @param {unknown} args
 * @param {Form} form
 */
function callTool(server, tool, args, form) {
  return request(server ? `${server}.${tool}` : tool, () =>
    native.callTool(text("server", server), text("tool", tool), argumentsJson(args ?? {}), form),
  );
}

/**
 * Looks at the holder, because a `Buffer` has been through its `toJSON` by now.
 * @type {(this: Record<string, unknown>, key: string, value: unknown) => unknown}
 */
function bytesAsBase64(key, value) {
  const original = key === "data" || key === "blob" ? this[key] : undefined;
  const bytes = original instanceof ArrayBuffer ? new Uint8Array(original) : original;
  return bytes instanceof Uint8Array ? /** @type {any} */ (bytes).toBase64() : value;
}

/**
 * @param {string} label
 * @param {() => number} start
 */
function request(label, start) {
  assertRunning();
  activity.called = true;
  /** @type {number} */
  let id;
  try {
    id = start();
  } catch (error) {
    return Promise.reject(error);
  }
  // The request is on its way, so the rest is done while the upstream works.
  const { promise, resolve, reject } = Promise.withResolvers();
  const sites = captureSites();
  const settle = (/** @type {Answer} */ answer) => {
    requests.delete(id);
    try {
      resolve(unwrap(answer));
    } catch (error) {
      reject(withSites(/** @type {Error} */ (error), sites));
    }
  };
  requests.set(id, { promise, label, settle });
  return promise;
}

/** @param {Answer} answer */
export function unwrap({ value, unparsed, failure }) {
  if (failure) throw new ToolError(failure.message, failure);
  return unparsed === undefined ? value : parseExact(unparsed);
}

/**
 * @param {string} name
 * @param {unknown} value
 */
function text(name, value) {
  if (typeof value === "string") return value;
  throw new TypeError(`The ${name} must be a string, not ${typeof value}: mcp.call("server", "tool", { … })`);
}
