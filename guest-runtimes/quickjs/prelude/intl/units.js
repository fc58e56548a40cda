// Names of units, in English only: ICU4X lacks the ones that scripts use most, such as bytes.

import { unsupported } from "../runtime/absent.js";

/** What follows the number in the short and narrow widths. A bar separates a plural form. @type {Record<string, string[]>} */
const SYMBOLS = {
  bit: [" bit", "bit"],
  byte: [" byte", "B"],
  kilobit: [" kb", "kb"],
  kilobyte: [" kB", "kB"],
  megabit: [" Mb", "Mb"],
  megabyte: [" MB", "MB"],
  gigabit: [" Gb", "Gb"],
  gigabyte: [" GB", "GB"],
  terabit: [" Tb", "Tb"],
  terabyte: [" TB", "TB"],
  petabyte: [" PB", "PB"],
  nanosecond: [" ns", "ns"],
  microsecond: [" μs", "μs"],
  millisecond: [" ms", "ms"],
  second: [" sec", "s"],
  minute: [" min", "m"],
  hour: [" hr", "h"],
  day: [" day| days", "d"],
  week: [" wk| wks", "w"],
  month: [" mth| mths", "m"],
  year: [" yr| yrs", "y"],
  millimeter: [" mm", "mm"],
  centimeter: [" cm", "cm"],
  meter: [" m", "m"],
  kilometer: [" km", "km"],
  inch: [" in", "″", " inch| inches"],
  foot: [" ft", "′", " foot| feet"],
  yard: [" yd", "yd"],
  mile: [" mi", "mi"],
  acre: [" ac", "ac"],
  hectare: [" ha", "ha"],
  gram: [" g", "g"],
  kilogram: [" kg", "kg"],
  ounce: [" oz", "oz"],
  pound: [" lb", "#"],
  stone: [" st", "st"],
  milliliter: [" mL", "mL"],
  liter: [" L", "L"],
  gallon: [" gal", "gal"],
  degree: [" deg", "°"],
  celsius: ["°C", "°C", " degree Celsius| degrees Celsius"],
  fahrenheit: ["°F", "°", " degree Fahrenheit| degrees Fahrenheit"],
  percent: ["%", "%", " percent"],
  "mile-per-hour": [" mph", "mph", " mile per hour| miles per hour"],
  "mile-per-gallon": [" mpg", "mpg", " mile per gallon| miles per gallon"],
};

/** @type {Record<string, string | undefined>} */
const DIVISORS = { second: "s", minute: "min", hour: "h", day: "d", week: "w", month: "m", year: "y" };

/** @type {(unit: string, locale: string) => void} */
export function checkUnit(unit, locale) {
  const simple = unit.split("-per-");
  if (simple.length > 2 || !simple.every((name) => Object.hasOwn(SYMBOLS, name))) {
    throw new RangeError(`Invalid unit argument for Intl.NumberFormat() '${unit}'`);
  }
  if (!/^en\b/.test(locale)) unsupported(`A unit's name in ${locale}`, 'use the locale "en"')();
}

/** @type {(unit: string, width: string, isOne: boolean) => string} */
export function unitSuffix(unit, width, isOne) {
  if (!Object.hasOwn(SYMBOLS, unit)) {
    const [top, bottom] = unit.split("-per-");
    const divisor = unitSuffix(bottom, width, true);
    return (
      unitSuffix(top, width, isOne) +
      (width === "long" ? ` per${divisor}` : `/${DIVISORS[bottom] ?? divisor.trim()}`)
    );
  }
  const [short, narrow, long = ` ${unit}| ${unit}s`] = SYMBOLS[unit];
  const [one, other = one] = (width === "long" ? long : width === "narrow" ? narrow : short).split("|");
  return isOne ? one : other;
}
