// `process` and `performance`. Neither says anything about the host.

import { native } from "../native.js";
import { inContext } from "../runtime/async-context.js";
import { requireFunction } from "../runtime/errors.js";
import { assertRunning, listener, stop, ticks } from "../runtime/loop.js";
import { write } from "../runtime/output.js";
import { Buffer } from "./buffer.js";
import { EventEmitter } from "./events.js";
import { umask } from "./fs-modes.js";
import { location, path } from "./path.js";

const NODE_VERSION = "24.16.0";

/** @param {1 | 2} fd */
function outputStream(fd) {
  const stream = Object.assign(new EventEmitter(), {
    fd,
    writable: true,
    /** @type {(chunk: string | Uint8Array, ...rest: unknown[]) => boolean} */
    write(chunk, ...rest) {
      write(fd, typeof chunk === "string" ? chunk : Buffer.from(chunk).toString());
      const done = rest.at(-1);
      if (typeof done === "function") nextTick(done);
      return true;
    },
    /** As in Node, it stays open. @param {any[]} args */
    end(...args) {
      if (typeof args.at(-1) === "function") stream.once("finish", args.pop());
      if (args[0] != null) stream.write(args[0]);
      nextTick(() => stream.emit("finish"));
    },
  });
  return stream;
}

/** @type {(callback: unknown, ...args: unknown[]) => void} */
export function nextTick(callback, ...args) {
  requireFunction("callback", callback);
  assertRunning();
  ticks.push(inContext(() => callback(...args)));
}

const nanoseconds = () => Math.round(native.tick() * 1e6);

/** @param {[number, number]} since */
function hrtime(since = [0, 0]) {
  const elapsed = nanoseconds() - since[0] * 1e9 - since[1];
  return [Math.floor(elapsed / 1e9), elapsed % 1e9];
}
hrtime.bigint = () => BigInt(nanoseconds());

export const process = Object.assign(new EventEmitter(), {
  argv: ["wasm-exec", ""],
  env: {},
  platform: "wasi",
  arch: "wasm32",
  pid: 1,
  // The Node whose behaviour the sandbox follows. Packages choose their code by it.
  version: `v${NODE_VERSION}`,
  versions: { node: NODE_VERSION },
  release: { name: "node" },
  features: {},
  execArgv: [],
  [Symbol.toStringTag]: "process",
  /** @type {number | undefined} */
  exitCode: undefined,
  stdout: outputStream(1),
  stderr: outputStream(2),
  nextTick,
  hrtime,
  umask,
  uptime: () => native.tick() / 1000,
  cwd: () => location.directory,
  /** @param {string} directory */
  chdir(directory) {
    location.change(path.resolve(directory));
  },
  /** @param {unknown} warning */
  emitWarning(warning) {
    write(2, `${warning instanceof Error ? warning : `Warning: ${warning}`}\n`);
  },
  /** @param {unknown} [code] */
  exit(code) {
    const exitCode = Number(code ?? process.exitCode ?? 0) | 0;
    notifyExit(exitCode);
    stop({ exitCode });
  },
});

Object.defineProperty(process, "stdin", {
  get() {
    throw new Error("The sandbox has no standard input: a script's input is `mcp.input`");
  },
});

/**
 * A listener hears of one exit only, even if it exits again or a session goes on.
 * @param {number} code
 */
function notifyExit(code) {
  if (process.listenerCount("exit") === 0) return;
  const listeners = process.listeners("exit");
  process.removeAllListeners("exit");
  for (const listener of listeners) listener(code);
}

listener.emit = (event, ...details) => {
  if (event !== "exit") return process.emit(event, ...details);
  notifyExit(process.exitCode ?? 0);
  return true;
};

/** @typedef {{ name: string, entryType: string, startTime: number, duration: number }} Entry */

/** @type {Entry[]} */
let entries = [];
/** @type {number | undefined} */
let timeOrigin;

/** @param {string | number} mark */
function timeOf(mark) {
  const time = typeof mark === "number" ? mark : entries.findLast(({ name }) => name === mark)?.startTime;
  if (time === undefined)
    throw new DOMException(`The "${mark}" performance mark has not been set`, "SyntaxError");
  return time;
}

/** @param {Entry} entry */
function record(entry) {
  entries.push(entry);
  return entry;
}

/** @type {(type: string) => (name?: string) => void} */
const clearing = (type) => (name) => {
  entries = entries.filter(
    (entry) => entry.entryType !== type || (name !== undefined && entry.name !== name),
  );
};

export const performance = {
  now: () => native.tick(),
  get timeOrigin() {
    timeOrigin ??= Date.now() - native.now();
    return timeOrigin;
  },
  /** @param {string} name */
  mark: (name) => record({ name, entryType: "mark", startTime: native.tick(), duration: 0 }),
  /** @type {(name: string, from?: any, to?: string) => Entry} */
  measure(name, from, to) {
    const { start = 0, end = native.tick() } = typeof from === "object" ? from : { start: from, end: to };
    return record({
      name,
      entryType: "measure",
      startTime: timeOf(start),
      duration: timeOf(end) - timeOf(start),
    });
  },
  getEntries: () => [...entries],
  /** @param {string} name */
  getEntriesByName: (name) => entries.filter((entry) => entry.name === name),
  /** @param {string} type */
  getEntriesByType: (type) => entries.filter((entry) => entry.entryType === type),
  clearMarks: clearing("mark"),
  clearMeasures: clearing("measure"),
};
