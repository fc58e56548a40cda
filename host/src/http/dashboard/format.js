// Figures and times as people read them.

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const ROUNDED = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

/** @param {number} number */
export const whole = (number) => number.toLocaleString("en");

/** @param {number} number */
export const compact = (number) => COMPACT.format(number);

/**
 * @param {number} number
 * @param {string} noun
 */
export const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${ROUNDED.format(ms)} ms`;
  if (ms < 60_000) return `${ROUNDED.format(ms / 1000)} s`;
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 60) return `${minutes} min ${Math.floor(ms / 1000) % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${ROUNDED.format(bytes / 1024 ** power)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

/**
 * Rounds down, so that nearly all never reads as all. It divides last, so that an exact share stays exact.
 * @param {number} part
 * @param {number} all
 */
export const percent = (part, all) => `${Math.floor((1000 * part) / all) / 10}%`;

/** @param {...(string | false | null | undefined)} parts */
export const facts = (...parts) => parts.filter(Boolean).join(" · ");

/** @param {string | number} time In RFC 3339, or in milliseconds. */
export function when(time) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  return isToday
    ? date.toLocaleTimeString()
    : date.toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}
