// Figures and source code as people read them.

import { h } from "./dom.js";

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
export const duration = (ms) => (ms < 1000 ? `${ROUNDED.format(ms)} ms` : `${ROUNDED.format(ms / 1000)} s`);

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${ROUNDED.format(bytes / 1024 ** power)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

/**
 * Rounds down, so that nearly all never reads as all.
 * @param {number} fraction
 */
export const percent = (fraction) => `${Math.floor(fraction * 1000) / 10}%`;

/** @param {string} time In RFC 3339. */
export function when(time) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  return isToday
    ? date.toLocaleTimeString()
    : date.toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}

const KEYWORDS =
  "as|async|await|break|catch|class|const|continue|def|elif|else|except|export|finally|for|from|function|if|" +
  "import|in|interface|lambda|let|new|of|raise|return|throw|try|type|var|while|with|yield";
const MAX_LINES = 2000;
const MAX_COLOURED_LINE = 500;

/**
 * Colours one line at a time, which is wrong only inside a string or comment of several lines.
 * @param {string} line
 * @param {string} language
 */
function colour(line, language) {
  if (line.length > MAX_COLOURED_LINE) return [line];
  const comment = language === "python" ? "#.*" : String.raw`\/\/.*|\/\*.*?\*\/`;
  const string = ['"', "'", "`"].map((quote) => String.raw`${quote}(?:\\.|[^\\${quote}])*${quote}`).join("|");
  const tokens = new RegExp(
    String.raw`(${comment})|(${string})|(?<!\.)\b(${KEYWORDS})\b(?!\??:)|\b(\d[\d_.]*)\b`,
  );
  // Splitting gives plain text, then one place for each group.
  const classes = ["", "comment", "string", "keyword", "number"];
  return line
    .split(tokens)
    .map((part, index) => (part && index % 5 ? h("span", classes[index % 5], part) : part));
}

/**
 * @param {string} code
 * @param {string} language
 * @param {{numbered?: boolean, failedLine?: number | null}} [options]
 */
export function source(code, language, { numbered = false, failedLine } = {}) {
  const lines = code.trimEnd().split(/\r?\n/);
  const shown = lines
    .slice(0, MAX_LINES)
    .map((line, index) =>
      h("span", index + 1 === failedLine ? "line failed" : "line", colour(line, language), "\n"),
    );
  const rest =
    lines.length > MAX_LINES && h("span", "muted", `${count(lines.length - MAX_LINES, "more line")}`);
  return h("pre", { className: numbered ? "code numbered" : "code", tabIndex: 0 }, shown, rest);
}
