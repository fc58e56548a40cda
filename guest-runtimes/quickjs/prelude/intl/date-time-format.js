// `Intl.DateTimeFormat`, for the Gregorian calendar. The default zone is always UTC.

import { native } from "../native.js";
import { unsupported } from "../runtime/absent.js";
import { findPattern, ZONE_FIELDS } from "./date-patterns.js";
import {
  choice,
  integer,
  joinParts,
  resolveLocale,
  toParts,
  WIDTHS,
  withKeywords,
  withoutUndefined,
} from "./options.js";

/** @import { Options, Part } from "./options.js" */

/** ICU4X would call their winter time "GMT+0". */
const GREENWICH_IN_WINTER = /^Europe\/(?:London|Dublin|Guernsey|Jersey|Isle_of_Man)$/;
const NUMERIC = ["numeric", "2-digit"];
const STYLES = ["full", "long", "medium", "short"];
const FIELD_WIDTHS = {
  weekday: WIDTHS,
  era: WIDTHS,
  year: NUMERIC,
  month: [...NUMERIC, ...WIDTHS],
  day: NUMERIC,
  dayPeriod: WIDTHS,
  hour: NUMERIC,
  minute: NUMERIC,
  second: NUMERIC,
  timeZoneName: Object.keys(ZONE_FIELDS),
};
const DATE_FIELDS = ["weekday", "year", "month", "day"];
const TIME_FIELDS = ["dayPeriod", "hour", "minute", "second", "fractionalSecondDigits"];
const DEFAULTS = {
  date: { year: "numeric", month: "numeric", day: "numeric" },
  time: { hour: "numeric", minute: "numeric", second: "numeric" },
};

export class DateTimeFormat {
  #tag;
  #pattern;
  /** @type {Options} */
  #options;
  /** Seconds east, if the zone was given as an offset. @type {number | undefined} */
  #fixedOffset;

  /**
   * @param {unknown} [locales]
   * @param {Options} options
   * @param {"date" | "time" | "both"} [method] Which `toLocale…String` method is asking.
   */
  constructor(locales, options = {}, method = undefined) {
    const locale = resolveLocale(locales);
    const calendar = options.calendar ?? /-u-.*\bca-(\w+)/.exec(locale)?.[1] ?? defaultCalendar(locale);
    if (calendar !== "gregory") unsupported(`The ${calendar} calendar`, 'pass `calendar: "gregory"`')();
    const cycle = choice(options, "hourCycle", ["h11", "h12", "h23", "h24"]);
    const hourCycle = options.hour12 === undefined ? cycle : options.hour12 ? "h12" : "h23";
    if (hourCycle === "h24") unsupported("The h24 hour cycle", 'use "h23"')();
    this.#tag = withKeywords(locale, { hc: hourCycle, nu: options.numberingSystem });

    const fields = readFields(options, method);
    this.#pattern = findPattern(this.#tag, fields);
    const hourLetter = /[hHK]/.exec(this.#pattern.replace(/'[^']*'/g, ""))?.[0];
    this.#options = withoutUndefined({
      locale,
      calendar,
      numberingSystem: options.numberingSystem ?? "latn",
      timeZone: this.#readZone(`${options.timeZone ?? "UTC"}`),
      hourCycle: hourLetter && { h: "h12", H: "h23", K: "h11" }[hourLetter],
      hour12: hourLetter && hourLetter !== "H",
      ...fields,
    });
  }

  /** @param {string} zone */
  #readZone(zone) {
    const [, sign, hours, minutes = "00"] = /^([-+])([01]\d|2[0-3]):?([0-5]\d)?$/.exec(zone) ?? [];
    if (sign) {
      this.#fixedOffset = Number(`${sign}60`) * (Number(hours) * 60 + Number(minutes));
      return `${sign}${hours}:${minutes}`;
    }
    const name = /^(?:etc\/)?(?:utc|gmt)$/i.test(zone) ? "UTC" : native.zoneName(zone);
    if (name === undefined) throw new RangeError(`Invalid time zone specified: ${zone}`);
    return name;
  }

  get format() {
    return (/** @type {unknown} */ date) => joinParts(this.formatToParts(date));
  }

  /** @type {(date?: unknown) => Part[]} */
  formatToParts(date = Date.now()) {
    const time = new Date(Number(date)).getTime();
    if (Number.isNaN(time)) throw new RangeError("Invalid time value");
    const { timeZone, fractionalSecondDigits } = this.#options;
    const offset = this.#fixedOffset ?? native.zoneOffset(timeZone, time);
    const namedAs = offset === 0 && GREENWICH_IN_WINTER.test(timeZone) ? "Africa/Abidjan" : timeZone;
    const parts = toParts(native.formatDate(this.#tag, this.#pattern, time, namedAs, offset));
    // V8 keeps the plain space that CLDR once had before AM and PM.
    for (const part of parts) part.value = part.value.replaceAll("\u202f", " ");
    return fractionalSecondDigits ? parts.flatMap(splitFraction) : parts;
  }

  formatRange() {
    return unsupported("formatRange", "format the two dates and join them")();
  }

  resolvedOptions() {
    return { ...this.#options };
  }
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
      Object.entries(FIELD_WIDTHS).map(([name, widths]) => [name, choice(options, name, widths)]),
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
