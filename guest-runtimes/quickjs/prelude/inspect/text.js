// Primitives as `inspect` shows them, and the width of text on a terminal.

const WIDE =
  /[\u1100-\u115f\u2e80-\u303e\u3041-\ua4cf\uac00-\ud7a3\uf900-\ufaff\ufe30-\ufe6f\uff00-\uff60\uffe0-\uffe6\u{20000}-\u{3fffd}\p{Emoji_Presentation}]/u;
const ZERO_WIDTH = /[\p{Mn}\p{Me}\p{Cc}\p{Cf}]/u;
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are what it escapes
const UNPRINTABLE = /[\0-\x1f\\\x7f-\x9f\p{Surrogate}]/gu;
// biome-ignore lint/suspicious/noControlCharactersInRegex: terminal codes start with ESC
export const TERMINAL_CODES = /\x1b\[[\d;?]*[a-zA-Z]/g;

/** @type {Record<string, string | undefined>} */
const ESCAPES = { "\b": "\\b", "\t": "\\t", "\n": "\\n", "\f": "\\f", "\r": "\\r", "\\": "\\\\" };

/** @param {string} text */
export function displayWidth(text) {
  if (!/[^ -~]/.test(text)) return text.length;
  let width = 0;
  for (const character of text.replace(TERMINAL_CODES, "").normalize()) {
    width += ZERO_WIDTH.test(character) ? 0 : WIDE.test(character) ? 2 : 1;
  }
  return width;
}

/**
 * Uses the first kind of quote that the text does not hold.
 * @param {string} text
 */
export function quote(text) {
  const escaped = text.replace(UNPRINTABLE, (character) => {
    const hex = character.charCodeAt(0).toString(16).toUpperCase();
    return ESCAPES[character] ?? (hex.length > 2 ? `\\u${hex}` : `\\x${hex.padStart(2, "0")}`);
  });
  if (!text.includes("'")) return `'${escaped}'`;
  if (!text.includes('"')) return `"${escaped}"`;
  if (!text.includes("`") && !text.includes("${")) return `\`${escaped}\``;
  return `'${escaped.replaceAll("'", "\\'")}'`;
}

/**
 * @param {unknown} value Any primitive but a string.
 * @param {boolean} [separateDigits]
 */
export function formatScalar(value, separateDigits) {
  const text = Object.is(value, -0) ? "-0" : typeof value === "bigint" ? `${value}n` : String(value);
  return separateDigits ? text.replace(/^-?\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, "_")) : text;
}

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
