// `localeCompare` and the `toLocale…` methods.

import { stringify } from "../runtime/json.js";
import { DateTimeFormat } from "./date-time-format.js";
import { NumberFormat } from "./number-format.js";
import { resolveLocale } from "./options.js";
import { Collator } from "./words.js";

/** @import { Options } from "./options.js" */

const MAX_REMEMBERED = 64;

/**
 * These methods are called in loops, and making a formatter costs far more than using it.
 * @template T
 * @param {(locales: unknown, options: Options | undefined) => T} create
 * @returns {(locales: unknown, options: Options | undefined) => T}
 */
function remembering(create) {
  const plain = create(undefined, undefined);
  /** @type {Map<string, T>} */
  const made = new Map();
  return (locales, options) => {
    if (locales === undefined && options === undefined) return plain;
    const key = `${locales} ${stringify(options)}`;
    if (made.size > MAX_REMEMBERED) made.clear();
    if (!made.has(key)) made.set(key, create(locales, options));
    return /** @type {T} */ (made.get(key));
  };
}

const comparer = remembering((locales, options) => new Collator(locales, options).compare);
const compareByDefault = comparer(undefined, undefined);
const numberFormatter = remembering((locales, options) => new NumberFormat(locales, options).format);

/** @param {"date" | "time" | "both"} method */
function dateMethod(method) {
  const formatter = remembering((locales, options) => new DateTimeFormat(locales, options, method).format);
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
const hasDotlessI = (locales) => /^(?:tr|az)\b/.test(resolveLocale(locales));

const stringMethods = {
  /** @type {(this: string, other: unknown, locales?: unknown, options?: Options) => number} */
  localeCompare(other, locales, options) {
    // Sorting calls this so often that one more call would show.
    return (locales || options ? comparer(locales, options) : compareByDefault)(this, other);
  },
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
