// `localeCompare` and the `toLocale…` methods.

import { native } from "../native.js";
import { DateTimeFormat } from "./date-time-format.js";
import { NumberFormat } from "./number-format.js";
import { remembering, resolveLocale } from "./options.js";
import { Collator } from "./words.js";

/** @import { Options } from "./options.js" */

/**
 * Makes the formatter for the default options now, so that it is in the snapshot.
 * @template T
 * @param {(locales: unknown, options: Options | undefined) => T} create
 */
function prepared(create) {
  const get = remembering(create);
  get();
  return get;
}

const comparer = prepared((locales, options) => new Collator(locales, options).compare);
const compareByDefault = comparer();
const numberFormatter = prepared((locales, options) => new NumberFormat(locales, options).format);

/** @param {"date" | "time" | "both"} method */
function dateMethod(method) {
  const formatter = prepared((locales, options) => new DateTimeFormat(locales, options, method).format);
  /** @type {(this: Date, locales?: unknown, options?: Options) => string} */
  return function (locales, options) {
    return Number.isNaN(this.getTime()) ? "Invalid Date" : formatter(locales, options)(this);
  };
}

/** @type {(this: number | bigint, locales?: unknown, options?: Options) => string} */
function numberToLocaleString(locales, options) {
  return numberFormatter(locales, options)(this.valueOf());
}

/** @type {(this: ArrayLike<any>, locales?: unknown, options?: Options) => string} */
function listToLocaleString(locales, options) {
  return Array.from(this, (item) => item?.toLocaleString(locales, options)).join();
}

/** @param {unknown} locales */
const hasDotlessI = (locales) => locales !== undefined && /^(?:tr|az)\b/.test(resolveLocale(locales));

/** @type {(this: string, other: unknown, locales?: unknown, options?: Options) => number} */
function localeCompare(other, locales, options) {
  // Sorting calls this so often that one more call would show.
  return (locales || options ? comparer(locales, options) : compareByDefault)(this, other);
}

const stringMethods = {
  localeCompare: Object.defineProperty(native.withAsciiOrder(localeCompare), "name", {
    value: "localeCompare",
  }),
  /** @type {(this: string, locales?: unknown) => string} */
  toLocaleUpperCase(locales) {
    return (hasDotlessI(locales) ? this.replaceAll("i", "İ") : this).toUpperCase();
  },
  /** @type {(this: string, locales?: unknown) => string} */
  toLocaleLowerCase(locales) {
    return (hasDotlessI(locales) ? this.replaceAll("I", "ı").replaceAll("İ", "i") : this).toLowerCase();
  },
};

/** @type {[prototype: object, methods: Record<string, unknown>][]} */
export const localeMethods = [
  [String.prototype, stringMethods],
  [Number.prototype, { toLocaleString: numberToLocaleString }],
  [BigInt.prototype, { toLocaleString: numberToLocaleString }],
  [Array.prototype, { toLocaleString: listToLocaleString }],
  [Object.getPrototypeOf(Uint8Array.prototype), { toLocaleString: listToLocaleString }],
  [
    Date.prototype,
    {
      toLocaleString: dateMethod("both"),
      toLocaleDateString: dateMethod("date"),
      toLocaleTimeString: dateMethod("time"),
    },
  ],
];
