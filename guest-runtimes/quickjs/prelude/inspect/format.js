// `util.format`: the arguments of `console.log` as one line.

import { stringify } from "../runtime/json.js";
import { inspect } from "./inspect.js";
import { formatScalar } from "./text.js";

/** @type {(convert: (value: any) => number) => (value: unknown) => string} */
const numeric = (convert) => (value) =>
  formatScalar(typeof value === "bigint" ? value : typeof value === "symbol" ? Number.NaN : convert(value));

/** @type {Record<string, (value: any, options: object | undefined) => string>} */
const CONVERSIONS = {
  s(value, options) {
    if (typeof value !== "object" || value === null) return formatScalar(value);
    return hasOwnText(value) ? String(value) : inspect(value, { ...options, depth: 0 });
  },
  d: numeric(Number),
  i: numeric((value) => Number.parseInt(value, 10)),
  f: (value) => formatScalar(typeof value === "symbol" ? Number.NaN : Number.parseFloat(value)),
  j(value) {
    try {
      return `${stringify(value)}`;
    } catch (error) {
      if (error instanceof TypeError && error.message.includes("circular")) return "[Circular]";
      throw error;
    }
  },
  o: (value, options) => inspect(value, { ...options, showHidden: true, depth: 4 }),
  O: (value, options) => inspect(value, options),
  c: () => "",
};

/**
 * @param {unknown[]} values
 * @param {object} [options]
 */
export function formatValues(values, options) {
  const [first] = values;
  if (values.length === 1 && typeof first === "string") return first;
  let used = 0;
  const pieces = [];
  if (typeof first === "string" && first.includes("%")) {
    used = 1;
    const convert = (/** @type {string} */ match, /** @type {string} */ letter) => {
      if (letter === "%") return "%";
      return used < values.length ? CONVERSIONS[letter](values[used++], options) : match;
    };
    pieces.push(first.replace(/%([sdifjoOc%])/g, convert));
  }
  for (; used < values.length; used++) {
    const value = values[used];
    pieces.push(typeof value === "string" ? value : inspect(value, options));
  }
  return pieces.join(" ");
}

/**
 * Whether the script, rather than the language, gave the object its `toString`.
 * @param {any} value
 */
function hasOwnText(value) {
  const isBuiltIn = (/** @type {unknown} */ method) =>
    typeof method !== "function" || Function.prototype.toString.call(method).includes("[native code]");
  return !(value instanceof Date) && !(isBuiltIn(value.toString) && isBuiltIn(value[Symbol.toPrimitive]));
}
