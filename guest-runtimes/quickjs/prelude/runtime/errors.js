// Errors with Node's `code` property.

import { inspect } from "../inspect/inspect.js";

/**
 * @param {new (message: string) => Error} Type
 * @param {string} code
 * @param {string} message
 */
export const codedError = (Type, code, message) => Object.assign(new Type(message), { code });

/**
 * @param {string} name
 * @param {string} expected Completes "must be".
 * @param {unknown} actual
 */
export function invalidArgument(name, expected, actual) {
  let received = `${inspect(actual, { depth: 0 })}`;
  if (typeof actual === "object" && actual?.constructor)
    received = `an instance of ${actual.constructor.name}`;
  else if (actual != null) received = `type ${typeof actual} (${received})`;
  const message = `The "${name}" argument must be ${expected}. Received ${received}`;
  return codedError(TypeError, "ERR_INVALID_ARG_TYPE", message);
}

/**
 * @param {string} name
 * @param {unknown} value
 * @returns {asserts value is Function}
 */
export function requireFunction(name, value) {
  if (typeof value !== "function") throw invalidArgument(name, "of type function", value);
}

/** @param {{ reason: unknown }} signal */
export function abortError(signal) {
  const error = new Error("The operation was aborted", { cause: signal.reason });
  return Object.assign(error, { code: "ABORT_ERR", name: "AbortError" });
}
