// Built-ins whose text V8 fills in and QuickJS does not.

const { toString: dateText, toTimeString: timeText } = Date.prototype;
const quickJsAny = Promise.any;

/** @param {string} text */
const withZoneName = (text) => (text === "Invalid Date" ? text : `${text} (Coordinated Universal Time)`);

export const dateMethods = {
  toString() {
    return withZoneName(dateText.call(this));
  },
  toTimeString() {
    return withZoneName(timeText.call(this));
  },
};

/** @type {(this: PromiseConstructor, promises: Iterable<unknown>) => Promise<unknown>} */
export function any(promises) {
  return quickJsAny.call(this, promises).catch((error) => {
    throw error instanceof AggregateError
      ? new AggregateError(error.errors, "All promises were rejected")
      : error;
  });
}
