// Finds the CLDR pattern for `Intl.DateTimeFormat`'s options.
//
// ICU4X has patterns for sets of fields at three lengths. The nearest is taken, and each field's
// width is then set to what was asked for.

import { native } from "../native.js";
import { unsupported } from "../runtime/absent.js";

/** @import { Options } from "./options.js" */

const FIELD = /'[^']*'|([a-zA-Z])\1*/g;
const DATE_SETS = ["D", "MD", "YMD", "DE", "MDE", "YMDE", "E", "M", "YM", "Y"];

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
  const pattern = options.dateStyle || options.timeStyle ? byStyle(tag, options) : byFields(tag, options);
  // V8 keeps the plain space that CLDR once had before AM and PM.
  return pattern.replaceAll("\u202f", " ");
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
  const { weekday, era, year, month, day, hour, minute, second, fractionalSecondDigits, timeZoneName } = options;
  if (options.dayPeriod) unsupported("The dayPeriod option")();
  const date = `${year ? "Y" : ""}${month ? "M" : ""}${day ? "D" : ""}${weekday ? "E" : ""}`;
  if (date && !DATE_SETS.includes(date)) unsupported("This set of date fields", "add the month and the day")();
  const time = second || fractionalSecondDigits ? "second" : minute ? "minute" : hour ? "hour" : undefined;
  const length = month === "long" || (!month && weekday === "long") ? "long" : LETTER_COUNTS[month] > 2 ? "medium" : "short";
  const fields = { date, length, year: year && (era ? "era" : "full") };
  const datePart = date && setWidths(native.datePattern(tag, fields), options);
  const zone = timeZoneName && "short";
  if (!time) return zone ? `${datePart}, ${ZONE_FIELDS[timeZoneName]}` : datePart;

  const plainTime = native.datePattern(tag, { time, zone });
  let timePart = setWidths(plainTime, options);
  if (!hour) timePart = [minute && (second ? "mm" : "m"), second && (minute ? "ss" : "s")].filter(Boolean).join(":");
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
  const [dateText, timeText] = [native.datePattern(tag, sampleDate), native.datePattern(tag, { time: "minute" })];
  if (!whole.includes(dateText) || !whole.includes(timeText)) return `${date} ${time}`;
  return whole.replace(timeText, "\0").replace(dateText, () => date).replace("\0", () => time);
}

/** @type {(pattern: string, options: Options) => string} */
function setWidths(pattern, options) {
  return pattern.replace(FIELD, (field, /** @type {string | undefined} */ letter) => {
    /** Keeps a locale's own padding, and its choice between a number and a name. */
    const atLeast = (/** @type {string} */ width) => {
      const count = LETTER_COUNTS[width];
      if (!count || count > 2 !== field.length > 2) return field;
      return field[0].repeat(count > 2 ? count : Math.max(count, field.length));
    };
    switch (letter) {
      case "G":
        return options.era ? "G".repeat(LETTER_COUNTS[options.era]) : field;
      case "y":
        return options.year === "2-digit" ? "yy" : "y";
      case "M":
      case "L":
        return atLeast(options.month);
      case "d":
        return atLeast(options.day);
      case "E":
      case "c":
        return letter.repeat(LETTER_COUNTS[options.weekday]);
      case "h":
      case "H":
      case "K":
        return atLeast(options.hour);
      case "z":
        return ZONE_FIELDS[options.timeZoneName];
      default:
        return field;
    }
  });
}
