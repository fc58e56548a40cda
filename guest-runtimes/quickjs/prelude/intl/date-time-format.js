// `Intl.DateTimeFormat`, for the Gregorian calendar.

import { native } from "../native.js";
import { unsupported } from "../runtime/absent.js";
import { dateData, fill } from "./date-data.js";
import { bestPattern, FIELD, fieldsOf, STYLES } from "./date-patterns.js";
import { DIFFERENCES, rangePattern } from "./date-ranges.js";
import {
  choice,
  integer,
  joinParts,
  remembering,
  resolveLocale,
  toParts,
  withKeywords,
  withoutUndefined,
} from "./options.js";
import { localZone, namedZone } from "./zones.js";

/** @import { DateFormatter } from "../../native.js" */
/** @import { DateData } from "./date-data.js" */
/** @import { Options, Part } from "./options.js" */

/** @type {(letter: string) => Record<string, string>} */
const numeric = (letter) => ({ numeric: letter, "2-digit": letter.repeat(2) });
/** @type {(letter: string) => Record<string, string>} */
const named = (letter) => ({ long: letter.repeat(4), short: letter, narrow: letter.repeat(5) });

/** What each value of each option adds to the skeleton. @type {Record<string, Record<string, string>>} */
const SKELETON_FIELDS = {
  weekday: named("E"),
  era: named("G"),
  year: numeric("y"),
  month: { ...numeric("M"), ...named("M"), short: "MMM" },
  day: numeric("d"),
  dayPeriod: named("B"),
  hour: numeric("h"),
  minute: numeric("m"),
  second: numeric("s"),
  timeZoneName: {
    short: "z",
    long: "zzzz",
    shortOffset: "O",
    longOffset: "OOOO",
    shortGeneric: "v",
    longGeneric: "vvvv",
  },
};
/** @type {Record<string, string>} */
const HOUR_LETTERS = { h11: "K", h12: "h", h23: "H", h24: "k" };
const DATE_FIELDS = ["weekday", "year", "month", "day"];
const TIME_FIELDS = ["dayPeriod", "hour", "minute", "second", "fractionalSecondDigits"];
const DEFAULTS = {
  date: { year: "numeric", month: "numeric", day: "numeric" },
  time: { hour: "numeric", minute: "numeric", second: "numeric" },
};

const settingsFor = remembering(resolveSettings);

export class DateTimeFormat {
  #settings;

  /**
   * @param {unknown} [locales]
   * @param {Options} [options]
   * @param {"date" | "time" | "both"} [method] Which `toLocale…String` method is asking.
   */
  constructor(locales, options = undefined, method = undefined) {
    this.#settings = method ? resolveSettings(locales, options, method) : settingsFor(locales, options);
  }

  get format() {
    const { zone, pattern } = this.#settings;
    return (/** @type {unknown} */ date = Date.now()) => {
      const time = toTime(date);
      const offset = zone.offset(time);
      return withPlainSpaces(this.#formatter(pattern).text(time, zone.nameAt(offset), offset));
    };
  }

  /** @type {(date?: unknown) => Part[]} */
  formatToParts(date = Date.now()) {
    const parts = this.#parts(this.#settings.pattern, toTime(date));
    for (const part of parts) part.value = withPlainSpaces(part.value);
    return parts;
  }

  /** @type {(pattern: string, time: number) => Part[]} */
  #parts(pattern, time) {
    const { zone, options } = this.#settings;
    const offset = zone.offset(time);
    const parts = toParts(this.#formatter(pattern).parts(time, zone.nameAt(offset), offset));
    return options.fractionalSecondDigits ? parts.flatMap(splitFraction) : parts;
  }

  /** @param {string} pattern */
  #formatter(pattern) {
    const { formatters, tag, data, zone } = this.#settings;
    let formatter = formatters.get(pattern);
    if (formatter) return formatter;
    // ICU4X has another release of CLDR than Node, in which these two differ.
    formatter = native.dateFormatter(
      tag,
      pattern,
      pattern.includes("B") ? undefined : [`${data.get("@am")}`, `${data.get("@pm")}`],
      /(?<!z)z(?!z)/.test(pattern) && zone.name() === "UTC" ? "UTC" : undefined,
    );
    formatters.set(pattern, formatter);
    return formatter;
  }

  /** @type {(start: unknown, end: unknown) => string} */
  formatRange(start, end) {
    return joinParts(this.formatRangeToParts(start, end));
  }

  /** @type {(start: unknown, end: unknown) => (Part & { source: string })[]} */
  formatRangeToParts(start, end) {
    if (start === undefined || end === undefined) throw new TypeError("formatRange needs a start and an end");
    const { zone, data, pattern, hourLetter } = this.#settings;
    const times = [toTime(start), toTime(end)];
    const [from, to] = times.map((time) => calendarFields(time + zone.offset(time) * 1000));
    const difference = DIFFERENCES[from.findIndex((field, index) => field !== to[index])];
    const halves = difference && rangePattern(data, pattern, difference);
    if (!halves) return this.formatToParts(start).map((part) => ({ ...part, source: "shared" }));
    const [first, second] = halves.map((half, index) =>
      this.#parts(withHourLetter(half, hourLetter), times[index]),
    );
    return [...withSources(first, second, "startRange"), ...withSources(second, first, "endRange")];
  }

  resolvedOptions() {
    return { ...this.#settings.options, timeZone: this.#settings.zone.name() };
  }
}

/**
 * @param {unknown} locales
 * @param {Options} options
 * @param {"date" | "time" | "both"} [method]
 */
function resolveSettings(locales, options = {}, method = undefined) {
  const locale = resolveLocale(locales);
  const calendar = options.calendar ?? /-u-.*\bca-(\w+)/.exec(locale)?.[1] ?? defaultCalendar(locale);
  if (calendar !== "gregory") unsupported(`The ${calendar} calendar`, 'pass `calendar: "gregory"`')();
  const tag = withKeywords(locale, { nu: options.numberingSystem });
  const data = dateData(locale);
  const hourLetter = readHourLetter(options, locale, data);
  const zone = options.timeZone === undefined ? localZone : namedZone(`${options.timeZone}`);

  const fields = readFields(options, method);
  const find = fields.dateStyle || fields.timeStyle ? patternForStyles : patternForFields;
  const pattern = withHourLetter(find(data, fields, hourLetter), hourLetter);
  const hasHour = fields.hour || fields.timeStyle;
  const resolved = withoutUndefined({
    locale,
    calendar,
    numberingSystem: options.numberingSystem ?? "latn",
    timeZone: "",
    hourCycle: hasHour && Object.keys(HOUR_LETTERS).find((cycle) => HOUR_LETTERS[cycle] === hourLetter),
    hour12: hasHour && hourLetter !== "H",
    ...fields,
  });
  /** @type {Map<string, DateFormatter>} */
  const formatters = new Map();
  return { tag, data, pattern, hourLetter, zone, options: resolved, formatters };
}

/**
 * V8 keeps the plain space that CLDR once had before AM and PM.
 * @param {string} text
 */
const withPlainSpaces = (text) => text.replaceAll("\u202f", " ");

/** @param {unknown} date */
function toTime(date) {
  const time = new Date(Number(date)).getTime();
  if (Number.isNaN(time)) throw new RangeError("Invalid time value");
  return time;
}

/**
 * In the order of `DIFFERENCES`.
 * @param {number} localTime
 */
function calendarFields(localTime) {
  const date = new Date(localTime);
  const [year, hour] = [date.getUTCFullYear(), date.getUTCHours()];
  const time = [hour < 12, hour, date.getUTCMinutes(), date.getUTCSeconds(), date.getUTCMilliseconds()];
  return [year > 0, year, date.getUTCMonth(), date.getUTCDate(), ...time];
}

/**
 * A date's own parts reach from the first to the last field that the other date has too.
 * @type {(parts: Part[], others: Part[], own: string) => (Part & { source: string })[]}
 */
function withSources(parts, others, own) {
  const isRepeated = (/** @type {Part} */ { type }) =>
    type !== "literal" && others.some((it) => it.type === type);
  const [first, last] = [parts.findIndex(isRepeated), parts.findLastIndex(isRepeated)];
  return parts.map((part, index) => ({ ...part, source: index >= first && index <= last ? own : "shared" }));
}

/** @type {(options: Options, locale: string, data: DateData) => string} */
function readHourLetter(options, locale, data) {
  const cycle =
    choice(options, "hourCycle", Object.keys(HOUR_LETTERS)) ?? /-u-.*\bhc-(\w+)/.exec(locale)?.[1];
  if (options.hour12 !== undefined) return options.hour12 ? (/^ja\b/.test(locale) ? "K" : "h") : "H";
  if (cycle === "h24") unsupported("The h24 hour cycle", 'use "h23"')();
  return HOUR_LETTERS[cycle] ?? data.get("@hour");
}

/** @type {(pattern: string, letter: string) => string} */
const withHourLetter = (pattern, letter) =>
  pattern.replace(FIELD, (field) => (/^[hHKk]/.test(field) ? letter.repeat(field.length) : field));

/** @type {(data: DateData, fields: Options, hourLetter: string) => string} */
function patternForFields(data, fields, hourLetter) {
  if (fields.dayPeriod) unsupported("The dayPeriod option")();
  if (fields.fractionalSecondDigits && !fields.minute && !fields.second) {
    unsupported("fractionalSecondDigits on its own", 'add `second: "numeric"`')();
  }
  const skeleton = Object.entries(SKELETON_FIELDS).map(([name, letters]) => letters[fields[name]] ?? "");
  const fraction = "S".repeat(fields.fractionalSecondDigits ?? 0);
  return bestPattern(data, skeleton.join("").replaceAll("h", hourLetter) + fraction, true);
}

/** @type {(data: DateData, fields: Options, hourLetter: string) => string} */
function patternForStyles(data, { dateStyle, timeStyle }, hourLetter) {
  const [date = "", time = ""] = [data.get(`@date-${dateStyle}`), data.get(`@time-${timeStyle}`)];
  const pattern = date && time ? fill(data.get(`@both-${dateStyle}`), time, date) : date + time;
  if (withHourLetter(pattern, hourLetter) === pattern) return pattern;
  return bestPattern(
    data,
    withHourLetter(fieldsOf(pattern).join("").replace(/[abB]/g, ""), hourLetter),
    true,
  );
}

/** @param {string} locale */
const defaultCalendar = (locale) =>
  /^th\b/.test(locale) ? "buddhist" : /^(?:fa|ps)\b/.test(locale) ? "persian" : "gregory";

/** @type {(part: Part) => Part[]} */
function splitFraction(part) {
  const [whole, point, fraction] = part.value.split(/([.,٫])/);
  if (part.type !== "second" || !point) return [part];
  return toParts([
    ["second", whole],
    ["literal", point],
    ["fractionalSecond", fraction],
  ]);
}

/** @type {(options: Options, method: string | undefined) => Options} */
function readFields(options, method) {
  const fields = withoutUndefined({
    ...Object.fromEntries(
      Object.entries(SKELETON_FIELDS).map(([name, fields]) => [
        name,
        choice(options, name, Object.keys(fields)),
      ]),
    ),
    fractionalSecondDigits: integer(options, "fractionalSecondDigits", 1, 3),
  });
  const [dateStyle, timeStyle] = [choice(options, "dateStyle", STYLES), choice(options, "timeStyle", STYLES)];
  if (dateStyle || timeStyle) {
    const [clash] = Object.keys(fields);
    if (clash)
      throw new TypeError(`Can't set option ${clash} when ${dateStyle ? "dateStyle" : "timeStyle"} is used`);
    if (method === "date" && timeStyle) throw new TypeError("Invalid option : timeStyle");
    if (method === "time" && dateStyle) throw new TypeError("Invalid option : dateStyle");
    return withoutUndefined({ dateStyle, timeStyle });
  }
  const [hasDate, hasTime] = [DATE_FIELDS, TIME_FIELDS].map((names) => names.some((name) => name in fields));
  if (method === "date" ? hasDate : method === "time" ? hasTime : hasDate || hasTime) return fields;
  return {
    ...(method !== "time" && DEFAULTS.date),
    ...((method === "time" || method === "both") && DEFAULTS.time),
    ...fields,
  };
}
