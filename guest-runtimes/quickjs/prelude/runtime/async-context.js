// What each `AsyncLocalStorage` holds. QuickJS carries a context's number across promises, and `inContext` across callbacks.

import { native } from "../native.js";

/** By number. @type {Map<object, unknown>[]} */
const contexts = [new Map()];

function currentNumber() {
  const number = native.swapAsyncContext(0);
  native.swapAsyncContext(number);
  return number;
}

export const currentContext = () => contexts[currentNumber()];

/** @type {(storage: object, value: unknown) => void} */
export function enterContext(storage, value) {
  native.swapAsyncContext(contexts.push(new Map(currentContext()).set(storage, value)) - 1);
}

export function leaveContext() {
  if (contexts.length > 1) native.swapAsyncContext(0);
}

/** Gives a function that calls any other in the present context. */
export function captureContext() {
  const number = currentNumber();
  /** @type {(action: Function, self: unknown, args: unknown[]) => unknown} */
  const apply = (action, self, args) => {
    const outer = native.swapAsyncContext(number);
    try {
      return action.apply(self, args);
    } finally {
      native.swapAsyncContext(outer);
    }
  };
  return apply;
}

/** @type {(task: () => void) => () => void} */
export function inContext(task) {
  if (contexts.length === 1) return task;
  const apply = captureContext();
  return () => apply(task, undefined, []);
}
