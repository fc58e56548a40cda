// The parts of `Intl` that choose or arrange words.

import { native } from "../native.js";
import { unsupported } from "../runtime/absent.js";
import { resolveDigits, round, toDecimal } from "./digits.js";
import { NumberFormat } from "./number-format.js";
import { choice, joinParts, resolveLocale, toParts, WIDTHS, withKeywords } from "./options.js";

/** @import { Options, Part } from "./options.js" */

/** @type {WeakMap<object, Options>} */
const resolved = new WeakMap();
const settings = (/** @type {object} */ service) => /** @type {Options} */ (resolved.get(service));

class Service {
  /**
   * @param {unknown} locales
   * @param {Options} options
   */
  constructor(locales, options) {
    resolved.set(this, { locale: resolveLocale(locales), ...options });
  }

  resolvedOptions() {
    return { ...settings(this) };
  }
}

export class Collator extends Service {
  /** @type {(a: unknown, b: unknown) => number} */
  #compare;

  /**
   * @param {unknown} [locales]
   * @param {Options} options
   */
  constructor(locales, options = {}) {
    const sensitivity = choice(options, "sensitivity", ["base", "accent", "case", "variant"], "variant");
    const caseFirst = choice(options, "caseFirst", ["upper", "lower", "false"]);
    const { collation, numeric, ignorePunctuation } = options;
    super(locales, {
      usage: choice(options, "usage", ["sort", "search"], "sort"),
      sensitivity,
      ignorePunctuation: Boolean(ignorePunctuation),
      collation: collation ?? "default",
      numeric: Boolean(numeric),
      caseFirst: caseFirst ?? "false",
    });
    const keywords = {
      co: collation,
      kf: caseFirst,
      kn: numeric === undefined ? undefined : Boolean(numeric),
    };
    const tag = withKeywords(settings(this).locale, keywords);
    this.#compare = native.collator(tag, sensitivity, Boolean(ignorePunctuation));
  }

  get compare() {
    return this.#compare;
  }
}

export class PluralRules extends Service {
  /**
   * @param {unknown} [locales]
   * @param {Options} options
   */
  constructor(locales, options = {}) {
    const type = choice(options, "type", ["cardinal", "ordinal"], "cardinal");
    const pluralCategories = native.pluralCategories(resolveLocale(locales), type === "ordinal");
    super(locales, { type, ...resolveDigits(options, 0, 3), pluralCategories });
  }

  /** @param {unknown} value */
  select(value) {
    const [options, decimal] = [settings(this), toDecimal(Number(value))];
    if (typeof decimal !== "string") return "other";
    return native.pluralCategory(options.locale, options.type === "ordinal", round(decimal, 0, options));
  }
}

export class RelativeTimeFormat extends Service {
  /**
   * @param {unknown} [locales]
   * @param {Options} options
   */
  constructor(locales, options = {}) {
    const numeric = choice(options, "numeric", ["always", "auto"], "always");
    super(locales, { style: choice(options, "style", WIDTHS, "long"), numeric, numberingSystem: "latn" });
  }

  /** @type {(value: unknown, unit: string) => string} */
  format(value, unit) {
    const [{ locale, style, numeric }, decimal] = [settings(this), toDecimal(Number(value))];
    if (typeof decimal !== "string")
      throw new RangeError(`Value need to be finite number for Intl.RelativeTimeFormat.prototype.format()`);
    const rounded = native.roundDecimal(decimal, 0, -3, "halfEven");
    return native.formatRelativeTime(locale, rounded, `${unit}`.replace(/s$/, ""), style, numeric === "auto");
  }

  /** @type {(value: unknown, unit: string) => Part[]} */
  formatToParts(value, unit) {
    const number = new NumberFormat(settings(this).locale).formatToParts(Math.abs(Number(value)));
    const [before, after] = this.format(value, unit).split(joinParts(number));
    const middle =
      after === undefined ? [] : number.map((part) => ({ ...part, unit: unit.replace(/s$/, "") }));
    return [{ type: "literal", value: before }, ...middle, { type: "literal", value: after }].filter(
      (part) => part.value,
    );
  }
}

export class ListFormat extends Service {
  /**
   * @param {unknown} [locales]
   * @param {Options} options
   */
  constructor(locales, options = {}) {
    const type = choice(options, "type", ["conjunction", "disjunction", "unit"], "conjunction");
    super(locales, { type, style: choice(options, "style", WIDTHS, "long") });
  }

  /** @param {Iterable<string>} items */
  formatToParts(items = []) {
    const { locale, type, style } = settings(this);
    const checked = Array.from(items, (item) => {
      if (typeof item !== "string") throw new TypeError(`Iterable yielded ${item} which is not a string`);
      return item.toWellFormed();
    });
    return toParts(native.formatList(locale, checked, type, style));
  }

  /** @param {Iterable<string>} [items] */
  format(items) {
    return joinParts(this.formatToParts(items));
  }
}

const DURATION_UNITS = "year month week day hour minute second millisecond microsecond nanosecond".split(" ");

export class DurationFormat extends Service {
  /**
   * @param {unknown} [locales]
   * @param {Options} options
   */
  constructor(locales, { style, ...others } = {}) {
    for (const name of Object.keys(others)) unsupported(`DurationFormat's ${name} option`)();
    super(locales, { style: choice({ style }, "style", [...WIDTHS, "digital"], "short") });
  }

  /** @param {Record<string, number | undefined>} duration */
  format(duration) {
    const { locale, style } = settings(this);
    const width = style === "digital" ? "short" : style;
    const amounts = DURATION_UNITS.map((unit) => duration[`${unit}s`] ?? 0);
    if (!amounts.every((amount) => Number.isInteger(amount) && amount >= 0)) {
      throw new RangeError("A duration's fields must be whole numbers, and not negative");
    }
    const pieces = amounts.slice(0, style === "digital" ? 4 : undefined).flatMap((amount, at) => {
      return amount
        ? new NumberFormat(locale, { style: "unit", unit: DURATION_UNITS[at], unitDisplay: width }).format(
            amount,
          )
        : [];
    });
    if (style === "digital") {
      const [hours, minutes, seconds, ...small] = amounts.slice(4);
      const exact = small.reduce((sum, amount, at) => sum + amount / 1000 ** (at + 1), seconds);
      const { format } = new NumberFormat(locale, {
        minimumIntegerDigits: 2,
        maximumFractionDigits: 9,
        useGrouping: false,
      });
      pieces.push(`${hours}:${format(minutes)}:${format(exact)}`);
    }
    return new ListFormat(locale, { type: "unit", style: width }).format(pieces);
  }
}

export class Segmenter extends Service {
  /**
   * @param {unknown} [locales]
   * @param {Options} options
   */
  constructor(locales, options = {}) {
    super(locales, {
      granularity: choice(options, "granularity", ["grapheme", "word", "sentence"], "grapheme"),
    });
  }

  /** @param {unknown} text */
  segment(text) {
    const [input, { granularity }] = [`${text}`, settings(this)];
    if (
      granularity === "word" &&
      /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u.test(input)
    ) {
      unsupported("Finding words in a script that is written without spaces")();
    }
    const boundaries = native.segment(input.toWellFormed(), granularity);
    const segments = boundaries.slice(1).map(([end, isWordLike], at) => {
      const [index] = boundaries[at];
      return {
        segment: input.slice(index, end),
        index,
        input,
        ...(granularity === "word" && { isWordLike }),
      };
    });
    return {
      [Symbol.iterator]: () => segments.values(),
      containing: (at = 0) =>
        segments.find(({ index, segment }) => at >= index && at < index + segment.length),
    };
  }
}

export class DisplayNames extends Service {
  /**
   * @param {unknown} locales
   * @param {Options} options
   */
  constructor(locales, options = {}) {
    const { type } = options;
    if (type !== "region" && type !== "language")
      unsupported(`DisplayNames of type ${type}`, 'use "region" or "language"')();
    const fallback = choice(options, "fallback", ["code", "none"], "code");
    super(locales, { style: choice(options, "style", WIDTHS, "long"), type, fallback });
  }

  /** @param {string} code */
  of(code) {
    const { locale, style, type, fallback } = settings(this);
    return (
      native.displayName(locale, type, `${code}`, style !== "long") ??
      (fallback === "code" ? code : undefined)
    );
  }
}
