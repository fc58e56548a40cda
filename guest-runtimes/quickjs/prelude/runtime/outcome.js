// Turns the end of a script into what the host reports.

import { inspect } from "../inspect/inspect.js";
import { customInspect, kindOf } from "../inspect/kinds.js";
import { ToolError } from "../mcp.js";
import { native } from "../native.js";
import { Immediate, Timeout } from "../node/timers.js";
import { findsPromise } from "./forgotten-await.js";
import { withHint } from "./hints.js";
import { stringify } from "./json.js";
import { activity, write } from "./output.js";
import { formatFrames, framesOf, scriptLine } from "./sources.js";

/**
 * @typedef {object} Outcome
 * @property {number} [exitCode]
 * @property {{ kind: string, message: string, line: number | undefined, traceback: string }} [error]
 * @property {string} [json]
 * @property {boolean} [returned]
 */

const { rawJSON } = JSON;
const MAX_CAUSES = 8;
/** QuickJS's search for cycles takes time quadratic in the depth. */
const MAX_DEPTH = 256;
/** An escaped backslash, or half a surrogate pair: JSON text has whole pairs unescaped. */
const ESCAPE = /\\(?:\\|ud[89a-f][\da-f]{2})/g;
const LONG_INTEGER = /(?:^|[:,[])-?\d{16}/;

/**
 * As plain digits, a number beyond 2^53 would pass for an exact integer.
 * @param {string} _key
 * @param {unknown} value
 */
const markingRounded = (_key, value) =>
  typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER
    ? rawJSON(value.toExponential())
    : value;

/** @param {string} escaped */
const wellFormed = (escaped) => (escaped === "\\\\" ? escaped : "\ufffd");

/**
 * @param {unknown} value
 * @param {boolean} returned
 * @returns {Outcome}
 */
export function describeValue(value, returned) {
  if (value === undefined || value instanceof Timeout || value instanceof Immediate) return {};
  let json;
  // After printing, a last expression is seldom meant as a result.
  if (
    findsPromise(() => {
      json = asJson(value);
    }) &&
    (returned || !activity.printed)
  ) {
    write(
      2,
      "warning: the script's value holds a promise. Is an `await` or `await Promise.all(…)` missing?\n",
    );
  }
  return { json, returned };
}

/** @param {unknown} value */
function asJson(value) {
  try {
    const exact = native.stringifyExact(value);
    if (exact !== undefined) return exact;
    let json = stringify(value, refusingLoss());
    if (json !== undefined && json.length >= 16 && LONG_INTEGER.test(json))
      json = stringify(value, markingRounded);
    if (json !== undefined) return json.includes("\\ud") ? json.replace(ESCAPE, wellFormed) : json;
  } catch {
    // It is not JSON, so it is printed.
  }
  return stringify(printed(value));
}

/** A replacer that stops at what JSON would silently empty, such as a `Map` or `NaN`, and at great depth. */
function refusingLoss() {
  /** @type {unknown[]} */
  const ancestors = [];
  /** @type {(this: any, key: string, value: unknown) => unknown} */
  return function (key, value) {
    const isObject = typeof value === "object" && value !== null;
    if (isObject) {
      ancestors.length = ancestors.lastIndexOf(this) + 1;
      ancestors.push(value);
    }
    const isData =
      !isObject ||
      (["Object", "Array"].includes(kindOf(value)) && !hidesItsData(value) && ancestors.length <= MAX_DEPTH);
    const becomesNull =
      typeof value === "number" ? !Number.isFinite(value) : value === null && this[key] instanceof Date;
    if (!isData || becomesNull) throw new TypeError("not JSON");
    return value;
  };
}

/**
 * As `Headers` and `Blob` do.
 * @param {object} value
 */
const hidesItsData = (value) =>
  kindOf(value) === "Object" && customInspect in value && Object.keys(value).length === 0;

/** @param {unknown} value */
function printed(value) {
  try {
    return inspect(value, { depth: 8, maxArrayLength: Infinity, maxStringLength: Infinity });
  } catch {
    return `[${typeof value} that cannot be printed]`;
  }
}

/**
 * @param {unknown} error
 * @param {{ kind?: string, line?: number }} known The line serves if the error has none of its own.
 * @returns {Outcome}
 */
export function describeError(error, known) {
  const frames = framesOf(error);
  const message = "Uncaught error that cannot be printed";
  /** @type {Outcome["error"]} */
  let described = { kind: "exception", message, line: scriptLine(frames), traceback: "" };
  try {
    // The error's getters may try to print or exit, though the script has ended.
    native.catchUnwind(() => {
      let traceback = formatFrames(frames);
      let line = scriptLine(frames);
      for (const [label, cause] of causesOf(error)) {
        traceback += `\n${label}: ${headline(cause)}${formatFrames(framesOf(cause))}`;
        line ??= scriptLine(framesOf(cause));
      }
      line ??= known.line;
      const message =
        error instanceof Error ? withHint(headline(error), frames[0]) : `Uncaught ${printed(error)}`;
      described = { kind: known.kind ?? errorKind(error), message, line, traceback: traceback.slice(1) };
    });
  } catch {
    // One of its getters threw.
  }
  return { error: described };
}

/**
 * @param {number | undefined} line
 * @returns {Outcome}
 */
export function describeUnsettled(line) {
  const message =
    "Error: the script waits for a promise that can never settle: no tool call or timer is pending. " +
    "Check that every path calls `resolve` or `reject`.";
  return { error: { kind: "exception", message, line, traceback: "" } };
}

/** @param {unknown} error */
function errorKind(error) {
  if (error instanceof ToolError) return "tool";
  if (!(error instanceof Error)) return "exception";
  if (/^Maximum call stack size exceeded$|^stack overflow$/.test(error.message)) return "stack";
  return error.name === "InternalError" && /out of memory|too long/.test(error.message)
    ? "memory"
    : "exception";
}

/** @param {unknown} error */
function headline(error) {
  if (!(error instanceof Error)) return printed(error);
  const name = error.name === "Error" ? error.constructor?.name || "Error" : error.name;
  return error.message === "" ? `${name}` : `${name}: ${error.message}`;
}

/** @param {unknown} error */
function causesOf(error) {
  /** @type {[label: string, cause: unknown][]} */
  const causes = [];
  if (error instanceof AggregateError) {
    for (const each of error.errors.slice(0, MAX_CAUSES)) causes.push(["Includes", each]);
  }
  for (let at = error; at instanceof Error && "cause" in at && causes.length < MAX_CAUSES; at = at.cause) {
    causes.push(["Caused by", at.cause]);
  }
  return causes;
}
