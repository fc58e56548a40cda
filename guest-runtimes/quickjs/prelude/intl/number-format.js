// `Intl.NumberFormat`.
//
// ICU4X formats a currency or a percentage only with its usual digits. So it is asked for a sample,
// and the number that the options call for takes the place of the sample's.

import { native } from "../native.js";
import { magnitude, resolveDigits, round, toDecimal } from "./digits.js";
import {
  choice,
  joinParts,
  remembering,
  resolveLocale,
  toParts,
  WIDTHS,
  withKeywords,
  withoutUndefined,
} from "./options.js";
import { checkUnit, unitSuffix } from "./units.js";

/** @import { Options, Part } from "./options.js" */
/** @typedef {[before: Part[], after: Part[]]} Affixes */

const FIRST_WITHOUT_EXPONENT = 1e-6;
const FIRST_WITH_EXPONENT = 1e21;
const NUMBER = /\p{Nd}(?:.*\p{Nd})?/u;
const AFFIX_PIECES = /([-−])|(\+)|([\s()\p{Cf}]+)|[^-−+\s()\p{Cf}]+(?: [^-−+\s()\p{Cf}]+)*/gu;

/**
 * What formatters with the same locales and options share.
 * @typedef {{ tag: string, options: Options, affixes: Map<string, Affixes>, format?: (value: unknown) => string }} Settings
 */

const settingsFor = remembering(resolveSettings);

export class NumberFormat {
  #settings;
  #tag;
  #options;

  /**
   * @param {unknown} [locales]
   * @param {Options} [options]
   */
  constructor(locales, options = undefined) {
    this.#settings = settingsFor(locales, options);
    this.#tag = this.#settings.tag;
    this.#options = this.#settings.options;
  }

  get format() {
    this.#settings.format ??= this.#makeFormat();
    return this.#settings.format;
  }

  /** @returns {(value: unknown) => string} */
  #makeFormat() {
    const fromParts = (/** @type {unknown} */ value) => joinParts(this.#parts(value));
    if (!isPlain(this.#options)) return fromParts;
    const { style, useGrouping } = this.#options;
    const digits = native.digitWriter(
      this.#tag,
      useGrouping || "never",
      style === "percent" ? 2 : 0,
      this.#options,
    );
    const [positive, negative] = ["", "-"].map((sign) => this.#surround(sign, "2").map(joinParts));
    return (value) => {
      if (typeof value !== "number") return fromParts(value);
      const size = Math.abs(value);
      if (!(size === 0 || (size >= FIRST_WITHOUT_EXPONENT && size < FIRST_WITH_EXPONENT)))
        return fromParts(value);
      const affixes = value < 0 || 1 / value < 0 ? negative : positive;
      return affixes[0] + digits(value) + affixes[1];
    };
  }

  /** @type {(start: unknown, end: unknown) => string} */
  formatRange(start, end) {
    const [first, last] = [start, end].map(this.format);
    if (first === last) return `~${first}`;
    return first + (/^[\d.,]+$/.test(first + last) ? "–" : " – ") + last;
  }

  resolvedOptions() {
    return { ...this.#options };
  }

  /** @type {(value: unknown) => Part[]} */
  formatToParts(value) {
    // Formatters with the same options share the parts around the digits.
    return this.#parts(value).map((part) => ({ ...part }));
  }

  /** @type {(value: unknown) => Part[]} */
  #parts(value) {
    const decimal = toDecimal(value);
    const { rounded, parts } =
      typeof decimal === "string"
        ? this.#unsigned(decimal)
        : {
            rounded: `${Math.sign(decimal) * 2}`,
            parts: toParts([Number.isNaN(decimal) ? ["nan", "NaN"] : ["infinity", "∞"]]),
          };
    const [before, after] = this.#surround(this.#sign(rounded), rounded.replace("-", ""));
    return [...before, ...parts, ...after];
  }

  /** @param {string} rounded */
  #sign(rounded) {
    const { signDisplay } = this.#options;
    if (signDisplay === "never") return "";
    if ((signDisplay === "exceptZero" || signDisplay === "negative") && !/[1-9]/.test(rounded)) return "";
    return rounded[0] === "-" ? "-" : signDisplay === "always" || signDisplay === "exceptZero" ? "+" : "";
  }

  /** @param {string} decimal */
  #unsigned(decimal) {
    const { style, notation, useGrouping, compactDisplay } = this.#options;
    const scale = style === "percent" && /[1-9]/.test(decimal) ? 2 : 0;
    let exponent = this.#exponent(magnitude(decimal) + scale);
    let rounded = round(decimal, scale - exponent, this.#options);
    // Rounding up can reach the next power: 999,999 is 1M.
    const carried = /[1-9]/.test(rounded) ? this.#exponent(magnitude(rounded) + exponent) : exponent;
    if (carried !== exponent) [exponent, rounded] = [carried, round(decimal, scale - carried, this.#options)];

    const digits = rounded.replace("-", "");
    const parts = toParts(native.formatDecimal(this.#tag, digits, useGrouping || "never"));
    if (notation === "compact" && exponent > 0) {
      const sample = native.formatCompact(this.#tag, compactDisplay === "long", digits, exponent);
      const [before, after] = splitAffixes(sample, "compact");
      return { rounded, parts: [...before, ...(NUMBER.test(sample) ? parts : []), ...after] };
    }
    if (notation === "scientific" || notation === "engineering") {
      parts.push({ type: "exponentSeparator", value: "E" });
      if (exponent < 0) parts.push({ type: "exponentMinusSign", value: "-" });
      parts.push({ type: "exponentInteger", value: `${Math.abs(exponent)}` });
    }
    return { rounded, parts };
  }

  /** @param {number} power */
  #exponent(power) {
    const { notation, compactDisplay } = this.#options;
    if (notation === "compact") return native.compactExponent(this.#tag, compactDisplay === "long", power);
    return notation === "scientific" ? power : notation === "engineering" ? Math.floor(power / 3) * 3 : 0;
  }

  /** @type {(sign: string, digits: string) => Affixes} */
  #surround(sign, digits) {
    const { style, currency, currencyDisplay, currencySign, unit, unitDisplay } = this.#options;
    const isOne = style === "unit" && digits === "1";
    const sample = sign + (currencyDisplay === "name" ? digits : isOne ? "1" : "2");
    let affixes = this.#settings.affixes.get(sample);
    if (affixes) return affixes;
    if (style === "currency") {
      const text = native.formatCurrency(
        this.#tag,
        sample,
        currency,
        currencyDisplay,
        currencySign === "accounting",
      );
      affixes = splitAffixes(text, "currency");
    } else if (style === "percent") {
      // ICU4X drops a plus sign here unless it is asked for another display.
      const text = native.formatPercent(this.#tag, sign ? "-2" : "2");
      affixes = splitAffixes(sign === "+" ? text.replace(/[-−]/, "+") : text, "percentSign");
    } else {
      const suffix = style === "unit" ? unitSuffix(unit, unitDisplay, isOne) : "";
      affixes = splitAffixes(
        joinParts(toParts(native.formatDecimal(this.#tag, sample, "never"))) + suffix,
        "unit",
      );
    }
    if (currencyDisplay !== "name") this.#settings.affixes.set(sample, affixes);
    return affixes;
  }
}

/** @type {(locales: unknown, options: Options | undefined) => Settings} */
function resolveSettings(locales, options = {}) {
  const locale = resolveLocale(locales);
  const tag = withKeywords(locale, { nu: options.numberingSystem });
  const style = choice(options, "style", ["decimal", "percent", "currency", "unit"], "decimal");
  const notation = choice(
    options,
    "notation",
    ["standard", "scientific", "engineering", "compact"],
    "standard",
  );
  const isCompact = notation === "compact";
  let [least, most] = [0, style === "percent" ? 0 : 3];
  const styled =
    style === "currency" ? currencyOptions(options) : style === "unit" ? unitOptions(options, locale) : {};
  if (styled.currency && notation === "standard") {
    least = most =
      /\.(\d+)/.exec(native.formatCurrency("en", "1", styled.currency, "code", false))?.[1].length ?? 0;
  }
  const { useGrouping = isCompact ? "min2" : "auto" } = options;
  const resolved = withoutUndefined({
    locale,
    numberingSystem: options.numberingSystem ?? "latn",
    style,
    ...styled,
    ...resolveDigits(options, least, most, isCompact),
    useGrouping: useGrouping === true ? "always" : useGrouping || false,
    notation,
    compactDisplay: isCompact ? choice(options, "compactDisplay", ["short", "long"], "short") : undefined,
    signDisplay: choice(
      options,
      "signDisplay",
      ["auto", "never", "always", "exceptZero", "negative"],
      "auto",
    ),
  });
  return { tag, options: resolved, affixes: new Map() };
}

/**
 * Whether only a number's sign decides what stands around its digits, and those are rounded to a fixed place.
 * @param {Options} options
 */
const isPlain = (options) =>
  options.notation === "standard" &&
  options.style !== "unit" &&
  options.currencyDisplay !== "name" &&
  options.signDisplay === "auto" &&
  options.maximumSignificantDigits === undefined &&
  options.trailingZeroDisplay === "auto";

/** @type {(sample: string, type: string) => Affixes} */
function splitAffixes(sample, type) {
  const [before, after = ""] = sample.split(NUMBER);
  const parts = (/** @type {string} */ text) =>
    Array.from(text.matchAll(AFFIX_PIECES), ([value, minus, plus, literal]) => ({
      type: minus ? "minusSign" : plus ? "plusSign" : literal ? "literal" : type,
      value,
    }));
  return [parts(before), parts(after)];
}

/** @type {(options: Options) => Options} */
function currencyOptions(options) {
  if (options.currency === undefined) throw new TypeError("Currency code is required with currency style.");
  if (!/^[a-z]{3}$/i.test(options.currency))
    throw new RangeError(`Invalid currency code : ${options.currency}`);
  return {
    currency: `${options.currency}`.toUpperCase(),
    currencyDisplay: choice(options, "currencyDisplay", ["symbol", "narrowSymbol", "code", "name"], "symbol"),
    currencySign: choice(options, "currencySign", ["standard", "accounting"], "standard"),
  };
}

/** @type {(options: Options, locale: string) => Options} */
function unitOptions(options, locale) {
  if (options.unit === undefined) throw new TypeError("Unit is required with unit style.");
  checkUnit(`${options.unit}`, locale);
  return { unit: `${options.unit}`, unitDisplay: choice(options, "unitDisplay", WIDTHS, "short") };
}
