// `node:assert`.

import { inspect } from "../inspect/inspect.js";
import { requireFunction } from "../runtime/errors.js";
import { deepEqual } from "./deep-equal.js";

/** @typedef {string | Error | undefined} Message */
/** @typedef {(actual: any, expected: any, message?: Message) => void} Check */
/** @typedef {{ actual?: unknown, expected?: unknown, operator?: string }} Details */

/** Past this many cells, a table of common lines costs more than the diff is worth. */
const MAX_DIFF_CELLS = 250_000;

class AssertionError extends Error {
  /** @param {Details & { message?: string, generatedMessage?: boolean }} details */
  constructor({ message, actual, expected, operator, generatedMessage = false }) {
    super(message);
    Object.assign(this, { generatedMessage, code: "ERR_ASSERTION", actual, expected, operator });
  }
}
Object.defineProperty(AssertionError.prototype, "name", { value: "AssertionError", writable: true });

/** @type {(message: Message, generate: () => string, details: Details) => never} */
function raise(message, generate, details) {
  if (message instanceof Error) throw message;
  throw new AssertionError({ ...details, message: message ?? generate(), generatedMessage: message == null });
}

/** @param {unknown} value */
const show = (value) =>
  inspect(value, { compact: false, sorted: true, depth: 1000, maxArrayLength: Infinity });

/** @type {(title: string) => (actual: unknown, expected: unknown) => string} */
const difference = (title) => (actual, expected) => {
  const [left, right] = [show(actual), show(expected)];
  if (left === right) return `Values have same structure but are not reference-equal:\n\n${left}\n`;
  const arePrimitives = Object(actual) !== actual && Object(expected) !== expected;
  const quotes = [actual, expected].filter((it) => typeof it === "string").length * 2;
  if (arePrimitives && left.length + right.length - quotes <= 12)
    return `${title}:\n\n${left} !== ${right}\n`;
  const lines = diffLines(left.split("\n"), right.split("\n"));
  if (quotes === 4 && lines.length === 2 && left.length + right.length <= 80) {
    const column = left.split("").findIndex((character, at) => character !== right[at]);
    if (column >= 3) lines.push(`${" ".repeat(column + 2)}^`);
  }
  return `${title}:\n+ actual - expected\n\n${lines.join("\n")}\n`;
};

/** @type {(actual: string[], expected: string[]) => string[]} */
function diffLines(actual, expected) {
  if (actual.length * expected.length > MAX_DIFF_CELLS) {
    const first = actual.findIndex((line, at) => line !== expected[at]);
    return ["...", `+ ${actual[first] ?? ""}`, `- ${expected[first] ?? ""}`, "..."];
  }
  const same = (/** @type {number} */ a, /** @type {number} */ e) =>
    actual[a]?.replace(/,$/, "") === expected[e]?.replace(/,$/, "");
  const common = Array.from({ length: actual.length + 1 }, () => new Uint32Array(expected.length + 1));
  for (let a = actual.length - 1; a >= 0; a--) {
    for (let e = expected.length - 1; e >= 0; e--) {
      common[a][e] = same(a, e) ? common[a + 1][e + 1] + 1 : Math.max(common[a + 1][e], common[a][e + 1]);
    }
  }
  const lines = [];
  for (let a = 0, e = 0; a < actual.length || e < expected.length; ) {
    if (same(a, e)) lines.push(`  ${[actual[a++], expected[e++]].sort()[1]}`);
    else if (e === expected.length || common[a + 1]?.[e] >= common[a][e + 1]) lines.push(`+ ${actual[a++]}`);
    else lines.push(`- ${expected[e++]}`);
  }
  return lines;
}

/** @type {(operator: string, holds: (a: any, b: any) => boolean, explain: (a: any, b: any) => string) => Check} */
const check = (operator, holds, explain) => (actual, expected, message) => {
  if (!holds(actual, expected))
    raise(message, () => explain(actual, expected), { actual, expected, operator });
};

/** @type {(a: unknown, b: unknown) => boolean} */
// biome-ignore lint/suspicious/noDoubleEquals: this is what loose means
const looselyEqual = (a, b) => a == b || Object.is(a, b);

/** @type {(value: unknown, message?: Message) => void} */
function ok(value, message) {
  const details = { actual: value, expected: true, operator: "==" };
  if (!value) raise(message, () => "The expression evaluated to a falsy value", details);
}

/** @type {(error: any, expected: any) => boolean} */
function matches(error, expected) {
  if (expected instanceof RegExp) return expected.test(String(error));
  if (typeof expected === "function") {
    if (expected.prototype && error instanceof expected) return true;
    return !(expected === Error || expected.prototype instanceof Error) && expected(error) === true;
  }
  const keys = [...Object.keys(expected), ...(expected instanceof Error ? ["name", "message"] : [])];
  return keys.every((key) =>
    expected[key] instanceof RegExp && typeof error?.[key] === "string"
      ? expected[key].test(error[key])
      : deepEqual(error?.[key], expected[key], true),
  );
}

/**
 * @param {{ error: unknown } | undefined} caught
 * @param {string} operator
 * @param {any[]} rest What is expected, then a message. Both are optional.
 */
function judge(caught, operator, rest) {
  const [expected, message] = typeof rest[0] === "string" ? [undefined, rest[0]] : rest;
  const noun = /reject/i.test(operator) ? "rejection" : "exception";
  const details = { actual: caught?.error, expected, operator };
  const ending = message ? `: ${message}` : ".";
  if (operator.startsWith("doesNot")) {
    if (!caught) return;
    if (expected && !matches(caught.error, expected)) throw caught.error;
    const actual = Reflect.get(Object(caught.error), "message");
    raise(`Got unwanted ${noun}${ending}\nActual message: "${actual}"`, String, details);
  }
  if (!caught)
    raise(`Missing expected ${noun}${expected?.name ? ` (${expected.name})` : ""}${ending}`, String, details);
  if (expected && !matches(caught.error, expected)) {
    raise(
      message,
      () => `The error does not match ${inspect(expected)}. Received:\n\n${caught.error}\n`,
      details,
    );
  }
}

/** @type {(operator: string) => (action: unknown, ...rest: unknown[]) => void} */
const watchCall =
  (operator) =>
  (action, ...rest) => {
    requireFunction("fn", action);
    let caught;
    try {
      action();
    } catch (error) {
      caught = { error };
    }
    judge(caught, operator, rest);
  };

/** @type {(operator: string) => (action: unknown, ...rest: unknown[]) => Promise<void>} */
const watchPromise =
  (operator) =>
  async (action, ...rest) => {
    const promise = Promise.resolve(typeof action === "function" ? action() : action);
    const caught = await promise.then(
      () => undefined,
      (error) => ({ error }),
    );
    judge(caught, operator, rest);
  };

const methods = {
  AssertionError,
  ok,
  equal: check("==", looselyEqual, (a, b) => `${show(a)} == ${show(b)}`),
  notEqual: check(
    "!=",
    (a, b) => !looselyEqual(a, b),
    (a, b) => `${show(a)} != ${show(b)}`,
  ),
  strictEqual: check("strictEqual", Object.is, difference("Expected values to be strictly equal")),
  notStrictEqual: check(
    "notStrictEqual",
    (a, b) => !Object.is(a, b),
    (a) => `Expected "actual" to be strictly unequal to: ${show(a)}`,
  ),
  deepEqual: check(
    "deepEqual",
    (a, b) => deepEqual(a, b, false),
    (a, b) =>
      `Expected values to be loosely deep-equal:\n\n${show(a)}\n\nshould loosely deep-equal\n\n${show(b)}`,
  ),
  notDeepEqual: check(
    "notDeepEqual",
    (a, b) => !deepEqual(a, b, false),
    (a) => `Expected "actual" not to be loosely deep-equal to:\n\n${show(a)}`,
  ),
  deepStrictEqual: check(
    "deepStrictEqual",
    (a, b) => deepEqual(a, b, true),
    difference("Expected values to be strictly deep-equal"),
  ),
  notDeepStrictEqual: check(
    "notDeepStrictEqual",
    (a, b) => !deepEqual(a, b, true),
    (a) => `Expected "actual" not to be strictly deep-equal to:\n\n${show(a)}\n`,
  ),
  match: check(
    "match",
    (text, pattern) => pattern.test(text),
    (text, pattern) => `The input did not match the regular expression ${pattern}. Input:\n\n${show(text)}\n`,
  ),
  doesNotMatch: check(
    "doesNotMatch",
    (text, pattern) => !pattern.test(text),
    (text, pattern) =>
      `The input was expected to not match the regular expression ${pattern}. Input:\n\n${show(text)}\n`,
  ),
  throws: watchCall("throws"),
  doesNotThrow: watchCall("doesNotThrow"),
  rejects: watchPromise("rejects"),
  doesNotReject: watchPromise("doesNotReject"),
  fail: (/** @type {Message} */ message) => raise(message, () => "Failed", { operator: "fail" }),
  /** @param {any} actual */
  ifError(actual) {
    const details = { actual, expected: null, operator: "ifError" };
    if (actual != null)
      raise(`ifError got unwanted exception: ${actual.message ?? show(actual)}`, String, details);
  },
};

const strict = Object.assign(ok.bind(null), methods, {
  equal: methods.strictEqual,
  notEqual: methods.notStrictEqual,
  deepEqual: methods.deepStrictEqual,
  notDeepEqual: methods.notDeepStrictEqual,
});

export const assert = Object.assign(ok.bind(null), methods, { strict: Object.assign(strict, { strict }) });
