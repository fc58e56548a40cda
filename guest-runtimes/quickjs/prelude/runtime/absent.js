// What the sandbox lacks, and what to use instead.

const USE_A_TOOL = 'Call a tool instead: `await mcp.search("…")` finds one.';
const USE_FETCH = "use the global `fetch()`, which reaches the URLs that the user has granted.";
const NO_SOCKETS = `the sandbox has no sockets. ${USE_A_TOOL} For HTTP, ${USE_FETCH}`;
const NO_PROCESSES = `the sandbox cannot start programs. ${USE_A_TOOL}`;
const NO_THREADS = "the sandbox has one thread. Tool calls overlap under `Promise.all`.";
const NO_BROWSER = "this is not a browser. Process HTML as text, or call a browser tool.";
const NODE_ONLY =
  "the sandbox follows Node. Use `node:fs` for files, and `servers.SERVER.TOOL(args)` for tools.";

/** @type {[advice: string, names: string][]} */
const GROUPS = [
  [USE_FETCH, "XMLHttpRequest http https http2 axios node-fetch undici got"],
  [NO_SOCKETS, "WebSocket EventSource net tls dns dgram ws"],
  [NO_PROCESSES, "child_process cluster execa shelljs zx"],
  [NO_THREADS, "Worker MessageChannel BroadcastChannel worker_threads"],
  [NO_BROWSER, "window document DOMParser localStorage sessionStorage navigator alert"],
  [NODE_ONLY, "Deno Bun"],
  ["WebAssembly cannot be loaded inside the sandbox.", "WebAssembly"],
  ["use `Date` and `Intl.DateTimeFormat`, which knows time zones.", "Temporal moment dayjs date-fns luxon"],
  ["use built-ins such as `Object.groupBy`, `toSorted` and `structuredClone`.", "_ lodash underscore ramda"],
  ["use `crypto.randomUUID()`.", "uuid nanoid"],
  ["use `DatabaseSync` from `node:sqlite`.", "sqlite sqlite3 better-sqlite3"],
  ["use `console.log`.", "print"],
  [
    'import it first, as in `import fs from "node:fs"`. Tools are under `servers`.',
    "fs path os util zlib assert",
  ],
  ["call tools as `await servers.SERVER.TOOL(args)`.", "tools codemode callTool"],
];

const ADVICE = new Map(GROUPS.flatMap(([advice, names]) => names.split(" ").map((name) => [name, advice])));

/** @param {string} name A global or a module. */
export const adviceFor = (name) => ADVICE.get(name);

/**
 * A stand-in for a function that the sandbox does not have.
 * @param {string} name
 * @param {string} [advice]
 */
export function unsupported(name, advice) {
  // Not an arrow, so that `new` and `extends` get as far as the error.
  /** @returns {never} */
  function refuse() {
    throw new Error(`${name} is not supported in the sandbox${advice ? `: ${advice}` : ""}`);
  }
  return refuse;
}
