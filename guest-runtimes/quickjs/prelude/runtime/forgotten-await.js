// Notices a promise being used as if it were its value.
//
// A property that no promise has is looked up behind `Promise.prototype`, where a proxy waits. So
// correct code pays nothing.

import { requests } from "./loop.js";
import { write } from "./output.js";
import { captureSites, currentScript, scriptLine, toFrames } from "./sources.js";

/** @type {Map<string | symbol, string>} */
const USES = new Map([
  [/** @type {string | symbol} */ ("toJSON"), "turned into JSON"],
  [Symbol.iterator, "iterated"],
  [Symbol.toPrimitive, "used as text or a number"],
]);

/** Scripts that have been warned: once is enough. @type {WeakSet<object>} */
const warned = new WeakSet();

/** Set while the script's value is being described. @type {{ script: object, found: boolean } | undefined} */
let search;

/**
 * Whether `describe` comes across a promise, which is then for the caller to report.
 * @param {() => void} describe
 */
export function findsPromise(describe) {
  search = { script: currentScript(), found: false };
  describe();
  const { found } = search;
  search = undefined;
  return found;
}

/** A search that `process.exit` cut short must not go on in the session's next script. */
function isSought() {
  if (!search || search.script !== currentScript()) return false;
  search.found = true;
  return true;
}

/**
 * For a tool call this is certainly a mistake. For another promise it may be a test of its type.
 * @param {unknown} promise
 * @param {string} use
 */
function report(promise, use) {
  if (isSought()) return;
  const call = pendingCall(promise);
  if (call)
    throw new TypeError(`The promise from \`${call.label}\` was ${use}: put \`await\` before the call`);
  warn(`a promise was ${use}`);
}

/**
 * @param {unknown} promise
 * @param {boolean} isPending
 */
export function notePrinted(promise, isPending) {
  if (isSought() || !isPending) return;
  const call = pendingCall(promise);
  if (call) warn(`the promise from \`${call.label}\` was printed`);
}

/** @param {unknown} promise */
const pendingCall = (promise) => requests.values().find((request) => request.promise === promise);

/** @param {string} fact */
function warn(fact) {
  if (warned.has(currentScript())) return;
  const frames = toFrames(captureSites());
  // Packages probe the values that they are given.
  if (frames[0]?.source.code === "") return;
  warned.add(currentScript());
  const line = scriptLine(frames);
  write(2, `warning: ${line ? `line ${line}: ` : ""}${fact}. Is an \`await\` missing?\n`);
}

export function watchPromises() {
  const lookout = new Proxy(
    {},
    {
      get(target, key, promise) {
        if (key in target || promise === Promise.prototype) return Reflect.get(target, key, promise);
        const use = USES.get(key) ?? (typeof key === "string" && `asked for \`${key}\``);
        if (use) report(promise, use);
        return undefined;
      },
    },
  );
  Object.setPrototypeOf(Promise.prototype, lookout);
}
