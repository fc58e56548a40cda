// V8 names the time zone in a date's text, and QuickJS does not.

const quickJs = { toString: Date.prototype.toString, toTimeString: Date.prototype.toTimeString };

/** @param {string} text */
const withZoneName = (text) => (text === "Invalid Date" ? text : `${text} (Coordinated Universal Time)`);

export const dateMethods = {
  toString() {
    return withZoneName(quickJs.toString.call(this));
  },
  toTimeString() {
    return withZoneName(quickJs.toTimeString.call(this));
  },
};
