// Locales and option bags, as every `Intl` constructor reads them.

import { native } from "../native.js";

/** @typedef {Record<string, any>} Options */
/** @typedef {{ type: string, value: string }} Part */

const MAX_REMEMBERED = 64;

/**
 * Scripts ask for the same formatter in loops, and making one costs far more than using it.
 * @template T
 * @param {(locales: unknown, options: Options | undefined) => T} create
 * @returns {(locales?: unknown, options?: Options) => T}
 */
export function remembering(create) {
  /** @type {Map<string | undefined, T>} */
  const made = new Map();
  return (locales, options) => {
    const key = keyFor(locales, options);
    let value = made.get(key);
    if (value !== undefined) return value;
    value = create(locales, options);
    if (made.size > MAX_REMEMBERED) made.clear();
    if (key !== undefined) made.set(key, value);
    return value;
  };
}

/**
 * Nothing unless both are plain data.
 * @type {(locales: unknown, options: unknown) => string | undefined}
 */
function keyFor(locales, options) {
  if (options === undefined && locales === undefined) return "";
  if (options === undefined && typeof locales === "string") return `=${locales}`;
  if (options && Object.getOwnPropertyNames(options).length > Object.keys(options).length) return undefined;
  return native.stringifyExact({ locales, options });
}

/** @param {any} locales */
export function canonicalLocales(locales) {
  if (locales === undefined) return [];
  const tags = Array.isArray(locales) ? locales : [locales];
  // A word such as "default" is a well-formed tag, of a language that nobody has.
  return [
    ...new Set(tags.map((tag) => (/^[a-z]{5,8}$/i.test(tag) ? "und" : native.canonicalLocale(`${tag}`)))),
  ];
}

/**
 * A language that CLDR does not know has no likely script.
 * @param {any} locales
 */
export const supportedLocales = (locales) =>
  canonicalLocales(locales).filter((tag) =>
    /^(?!und\b)[a-z]{2,3}-[A-Z][a-z]{3}\b/.test(native.maximizeLocale(tag.replace(/^nb\b/, "no"))),
  );

/** @type {(locales: unknown) => string} */
export const resolveLocale = (locales) => supportedLocales(locales)[0] ?? "en-US";

/**
 * Sets `-u-` keywords in a tag.
 * @param {string} tag
 * @param {Record<string, unknown>} keywords Those that are undefined are left as they are.
 */
export function withKeywords(tag, keywords) {
  const [base, extension = ""] = tag.split("-u-");
  const merged = new Map(
    extension.matchAll(/\b(\w\w)((?:-\w{3,})*)(?!\w)/g).map(([, key, value]) => [key, value]),
  );
  for (const [key, value] of Object.entries(keywords)) if (value !== undefined) merged.set(key, `-${value}`);
  return merged.size > 0 ? `${base}-u-${[...merged].map((pair) => pair.join("")).join("-")}` : base;
}

/**
 * @param {Options} options
 * @param {string} name
 * @param {string[]} allowed
 * @param {string} [fallback]
 * @returns {any}
 */
export function choice(options, name, allowed, fallback) {
  if (options[name] === undefined) return fallback;
  const value = `${options[name]}`;
  if (!allowed.includes(value))
    throw new RangeError(`Value ${value} out of range for Intl options property ${name}`);
  return value;
}

/** @type {(options: Options, name: string, min: number, max: number) => number | undefined} */
export function integer(options, name, min, max) {
  if (options[name] === undefined) return undefined;
  const value = Number(options[name]);
  if (!(value >= min && value <= max)) throw new RangeError(`${name} value is out of range.`);
  return Math.floor(value);
}

/** @type {(options: Options) => Options} */
export const withoutUndefined = (options) =>
  Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));

/** @type {(pairs: [string, string][]) => Part[]} */
export const toParts = (pairs) => pairs.map(([type, value]) => ({ type, value }));

/** @param {Part[]} parts */
export const joinParts = (parts) => parts.reduce((text, part) => text + part.value, "");

export const WIDTHS = ["long", "short", "narrow"];
