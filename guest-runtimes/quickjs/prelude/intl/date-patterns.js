// Finds the CLDR pattern for `Intl.DateTimeFormat`'s options.
//
// ICU4X has patterns for sets of fields at three lengths. The nearest is taken, and each field's
// width is then set to what was asked for.

import { native } from "../native.js";
import { unsupported } from "../runtime/absent.js";

/** @import { Options } from "./options.js" */

const FIELD = /'[^']*'|([a-zA-Z])\1*/g;
const DATE_SETS = ["D", "MD", "YMD", "DE", "MDE", "YMDE", "E", "M", "YM", "Y"];

/** Locales that pad the day and month of their short date, but not when asked for `numeric` fields. */
const UNPADDED_DATES = /^(?:de|nl|da|no|nb|cs|ja|id|es|en-IN)\b/;

/** @type {Record<string, number>} */
const LETTER_COUNTS = { numeric: 1, "2-digit": 2, short: 3, long: 4, narrow: 5 };

/** @type {Record<string, string>} */
export const ZONE_FIELDS = {
  short: "z",
  long: "zzzz",
  shortOffset: "O",
  longOffset: "OOOO",
  shortGeneric: "v",
  longGeneric: "vvvv",
};

/** @type {(tag: string, options: Options) => string} */
export function findPattern(tag, options) {
  return options.dateStyle || options.timeStyle ? byStyle(tag, options) : byFields(tag, options);
}

/** @type {(tag: string, options: Options) => string} */
function byStyle(tag, { dateStyle, timeStyle }) {
  return native.datePattern(tag, {
    date: dateStyle && (dateStyle === "full" ? "YMDE" : "YMD"),
    length: dateStyle === "full" ? "long" : dateStyle,
    time: timeStyle && (timeStyle === "short" ? "minute" : "second"),
    zone: timeStyle === "full" ? "long" : timeStyle === "long" ? "short" : undefined,
  });
}

/** @type {(tag: string, options: Options) => string} */
function byFields(tag, options) {
  const { weekday, era, year, month, day, hour, minute, second, fractionalSecondDigits, timeZoneName } =
    options;
  if (options.dayPeriod) unsupported("The dayPeriod option")();
  const date = `${year ? "Y" : ""}${month ? "M" : ""}${day ? "D" : ""}${weekday ? "E" : ""}`;
  if (date && !DATE_SETS.includes(date))
    unsupported("This set of date fields", "add the month and the day")();
  const time = second || fractionalSecondDigits ? "second" : minute ? "minute" : hour ? "hour" : undefined;
  const isLong = month === "long" || (!month && weekday === "long");
  const length = isLong ? "long" : LETTER_COUNTS[month] > 2 ? "medium" : "short";
  const dateAt = (/** @type {string} */ length) =>
    native.datePattern(tag, { date, length, year: year && (era ? "era" : "full") });
  // Some locales' medium date has no month name to shorten.
  const nearest = date && dateAt(length === "medium" && !/MMM|LLL/.test(dateAt(length)) ? "long" : length);
  const datePart = setWidths(nearest, options, length !== "short" || UNPADDED_DATES.test(tag));
  const zone = timeZoneName && "short";
  if (!time) return zone ? `${datePart}, ${ZONE_FIELDS[timeZoneName]}` : datePart;

  // ICU keeps a locale's padded hour only for a request that it has an exact pattern for.
  const prefers12Hours = native.datePattern(tag.split("-u-")[0], { time: "hour" }).includes("h");
  const isExact = (minute !== "2-digit" && second !== "2-digit") || zone || prefers12Hours;
  let timePart = setWidths(native.datePattern(tag, { time, zone }), options, !isExact || /^es\b/.test(tag));
  if (!hour)
    timePart = [minute && (second ? "mm" : "m"), second && (minute ? "ss" : "s")].filter(Boolean).join(":");
  if (fractionalSecondDigits) timePart = timePart.replace(/s+/, `$&.${"S".repeat(fractionalSecondDigits)}`);
  if (!date) return timePart;
  return glue(tag, date === "E" ? undefined : length, datePart, timePart);
}

/**
 * Joins a date to a time in the locale's way, which a sample shows.
 * @type {(tag: string, length: string | undefined, date: string, time: string) => string}
 */
function glue(tag, length, date, time) {
  const sampleDate = { date: length ? "YMD" : "E", length };
  const whole = native.datePattern(tag, { ...sampleDate, time: "minute" });
  const [dateText, timeText] = [
    native.datePattern(tag, sampleDate),
    native.datePattern(tag, { time: "minute" }),
  ];
  if (!whole.includes(dateText) || !whole.includes(timeText)) return `${date} ${time}`;
  return whole
    .replace(timeText, "\0")
    .replace(dateText, () => date)
    .replace("\0", () => time);
}

/** @type {(pattern: string, options: Options, unpads: boolean) => string} */
function setWidths(pattern, options, unpads) {
  return pattern.replace(FIELD, (field, /** @type {string | undefined} */ letter) => {
    /** Keeps the locale's choice between a number and a name. */
    const resized = (/** @type {string} */ width) => {
      const count = LETTER_COUNTS[width];
      if (!count || count > 2 !== field.length > 2) return field;
      return field[0].repeat(count > 2 || unpads ? count : Math.max(count, field.length));
    };
    switch (letter) {
      case "G":
        return options.era ? "G".repeat(LETTER_COUNTS[options.era]) : field;
      case "y":
        return options.year === "2-digit" ? "yy" : "y";
      case "M":
      case "L":
        return resized(options.month);
      case "d":
        return resized(options.day);
      case "E":
      case "c":
        return letter.repeat(LETTER_COUNTS[options.weekday]);
      case "h":
      case "H":
      case "K":
        return resized(options.hour);
      case "z":
        return ZONE_FIELDS[options.timeZoneName];
      default:
        return field;
    }
  });
}
