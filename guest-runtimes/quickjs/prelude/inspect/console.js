// `console`, as Node's prints to a pipe.

import { native } from "../native.js";
import { write } from "../runtime/output.js";
import { captureSites, formatFrames, toFrames } from "../runtime/sources.js";
import { formatValues } from "./format.js";
import { inspect } from "./inspect.js";
import { formatTable } from "./table.js";

/** @typedef {(...values: unknown[]) => void} Print */

let indentation = "";
/** @type {Map<string, number>} */
const counts = new Map();
/** @type {Map<string, number>} */
const startTimes = new Map();

/**
 * @param {1 | 2} descriptor
 * @param {string} text
 */
function print(descriptor, text) {
  write(descriptor, `${indentation ? indentation + text.replaceAll("\n", `\n${indentation}`) : text}\n`);
}

/** @type {Print} */
const log = (...values) => print(1, formatValues(values));
/** @type {Print} */
const error = (...values) => print(2, formatValues(values));

/** @type {Print} */
function group(...values) {
  if (values.length > 0) log(...values);
  indentation += "  ";
}

/** @type {(label?: string, ...values: unknown[]) => void} */
function timeLog(label = "default", ...values) {
  const start = startTimes.get(`${label}`);
  if (start === undefined) return error(`Warning: No such label '${label}'`);
  const elapsed = native.tick() - start;
  log(
    "%s: %s",
    label,
    elapsed < 1000 ? `${Number(elapsed.toFixed(3))}ms` : `${(elapsed / 1000).toFixed(3)}s`,
    ...values,
  );
}

export const console = {
  log,
  info: log,
  debug: log,
  error,
  warn: error,
  group,
  groupCollapsed: group,
  groupEnd() {
    indentation = indentation.slice(2);
  },
  /** @type {(value: unknown, options?: object) => void} */
  dir: (value, options) => print(1, inspect(value, { customInspect: false, ...options })),
  /** @type {(data: unknown, columns?: string[]) => void} */
  table: (data, columns) =>
    typeof data === "object" && data ? print(1, formatTable(data, columns)) : log(data),
  /** @type {Print} */
  trace(...values) {
    print(
      2,
      `Trace${values.length > 0 ? ": " : ""}${formatValues(values)}${formatFrames(toFrames(captureSites()))}`,
    );
  },
  /** @type {Print} */
  assert(condition, ...values) {
    if (!condition) print(2, `Assertion failed${values.length > 0 ? ": " : ""}${formatValues(values)}`);
  },
  count(label = "default") {
    counts.set(`${label}`, (counts.get(`${label}`) ?? 0) + 1);
    print(1, `${label}: ${counts.get(`${label}`)}`);
  },
  countReset(label = "default") {
    counts.delete(`${label}`);
  },
  time(label = "default") {
    startTimes.set(`${label}`, native.tick());
  },
  timeLog,
  timeEnd(label = "default") {
    timeLog(label);
    startTimes.delete(`${label}`);
  },
  /** Node's does nothing either, unless it prints to a terminal. */
  clear() {},
};
