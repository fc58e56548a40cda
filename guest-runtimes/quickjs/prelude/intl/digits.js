// Rounds numbers as `Intl` options ask. Numbers are decimal text here, such as "-12.50".

import { native } from "../native.js";
import { unsupported } from "../runtime/absent.js";
import { choice, integer, withoutUndefined } from "./options.js";

/** @import { Options } from "./options.js" */

const MODES = "ceil floor expand trunc halfCeil halfFloor halfExpand halfTrunc halfEven".split(" ");

/**
 * @param {Options} options
 * @param {number} leastDefault Fraction digits.
 * @param {number} mostDefault
 * @param {boolean} [isCompact]
 * @returns {Options}
 */
export function resolveDigits(options, leastDefault, mostDefault, isCompact) {
  if ((options.roundingIncrement ?? 1) !== 1) unsupported("roundingIncrement")();
  let least = integer(options, "minimumFractionDigits", 0, 100);
  let most = integer(options, "maximumFractionDigits", least ?? 0, 100);
  let leastSignificant = integer(options, "minimumSignificantDigits", 1, 21);
  let mostSignificant = integer(options, "maximumSignificantDigits", leastSignificant ?? 1, 21);
  let priority = choice(options, "roundingPriority", ["auto", "morePrecision", "lessPrecision"], "auto");
  const hasSignificant = (leastSignificant ?? mostSignificant) !== undefined;
  if (isCompact && priority === "auto" && !hasSignificant && (least ?? most) === undefined) {
    [least, most, leastSignificant, mostSignificant, priority] = [0, 0, 1, 2, "morePrecision"];
  }
  const usesSignificant = hasSignificant || priority !== "auto";
  const usesFraction = !hasSignificant || priority !== "auto";
  least ??= Math.min(leastDefault, most ?? leastDefault);
  most ??= Math.max(mostDefault, least);
  return withoutUndefined({
    minimumIntegerDigits: integer(options, "minimumIntegerDigits", 1, 21) ?? 1,
    ...(usesFraction && { minimumFractionDigits: least, maximumFractionDigits: most }),
    ...(usesSignificant && {
      minimumSignificantDigits: leastSignificant ?? 1,
      maximumSignificantDigits: mostSignificant ?? 21,
    }),
    roundingMode: choice(options, "roundingMode", MODES, "halfExpand"),
    roundingPriority: priority,
    trailingZeroDisplay: choice(options, "trailingZeroDisplay", ["auto", "stripIfInteger"], "auto"),
  });
}

/**
 * Decimal text, or a number that is not finite. Digits given as text or a `BigInt` stay exact.
 * @param {unknown} value
 */
export function toDecimal(value) {
  if (typeof value === "bigint" || (typeof value === "string" && /^-?\d+(?:\.\d+)?$/.test(value)))
    return `${value}`;
  const number = Number(value);
  if (!Number.isFinite(number)) return number;
  const text = Object.is(number, -0) ? "-0" : `${number}`;
  if (!text.includes("e")) return text;
  const [significand, exponent] = text.split("e");
  return native.roundDecimal(significand, Number(exponent), -400, "trunc");
}

/**
 * The power of ten of the first digit that is not zero.
 * @param {string} decimal
 */
export function magnitude(decimal) {
  const first = decimal.search(/[1-9]/);
  const point = decimal.includes(".") ? decimal.indexOf(".") : decimal.length;
  return first < 0 ? 0 : point - first - (first < point ? 1 : 0);
}

/**
 * Multiplies by ten to the `scale`, rounds, and pads with zeros.
 * @param {string} decimal
 * @param {number} scale
 * @param {Options} digits
 */
export function round(decimal, scale, digits) {
  const { maximumFractionDigits: most, maximumSignificantDigits: mostSignificant } = digits;
  const significantPlace = mostSignificant && magnitude(decimal) + scale - mostSignificant + 1;
  const bySignificance =
    most === undefined ||
    (mostSignificant !== undefined &&
      significantPlace <= -most === (digits.roundingPriority === "morePrecision"));
  const rounded = native.roundDecimal(
    decimal,
    scale,
    bySignificance ? significantPlace : -most,
    digits.roundingMode,
  );
  const point = rounded.indexOf(".");
  const whole = rounded.slice(rounded[0] === "-" ? 1 : 0, point < 0 ? undefined : point);
  const fraction = point < 0 ? "" : rounded.slice(point + 1);
  let places = bySignificance
    ? digits.minimumSignificantDigits - magnitude(rounded) - 1
    : digits.minimumFractionDigits;
  if (fraction === "" && digits.trailingZeroDisplay === "stripIfInteger") places = 0;
  const padded = fraction.padEnd(places, "0");
  return `${decimal[0] === "-" ? "-" : ""}${whole.padStart(digits.minimumIntegerDigits, "0")}${padded && `.${padded}`}`;
}
