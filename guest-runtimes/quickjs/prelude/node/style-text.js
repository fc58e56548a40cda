// `util.styleText`.

import { codedError } from "../runtime/errors.js";

const COLOURS = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"];
/** It ends both bold and dim. */
const NORMAL_WEIGHT = 22;

/** The terminal codes that start and end each style. @type {Record<string, number[]>} */
const STYLES = {
  reset: [0, 0],
  bold: [1, NORMAL_WEIGHT],
  dim: [2, NORMAL_WEIGHT],
  italic: [3, 23],
  underline: [4, 24],
  blink: [5, 25],
  inverse: [7, 27],
  hidden: [8, 28],
  strikethrough: [9, 29],
  doubleunderline: [21, 24],
  framed: [51, 54],
  overlined: [53, 55],
  gray: [90, 39],
  grey: [90, 39],
  bgGray: [100, 49],
  bgGrey: [100, 49],
};
for (const [index, name] of COLOURS.entries()) {
  const background = `bg${name[0].toUpperCase()}${name.slice(1)}`;
  STYLES[name] = [30 + index, 39];
  STYLES[`${name}Bright`] = [90 + index, 39];
  STYLES[background] = [40 + index, 49];
  STYLES[`${background}Bright`] = [100 + index, 49];
}

/**
 * Output is never a terminal, and there Node styles text only if it is told not to check.
 * @type {(format: string | string[], text: string, options?: { validateStream?: boolean }) => string}
 */
export function styleText(format, text, { validateStream = true } = {}) {
  let [before, inside, after] = ["", text, ""];
  for (const name of [format].flat().filter((name) => name !== "none")) {
    if (!Object.hasOwn(STYLES, name))
      throw codedError(
        TypeError,
        "ERR_INVALID_ARG_VALUE",
        `The argument 'format' is invalid. Received '${name}'`,
      );
    const [start, end] = STYLES[name].map((code) => `\x1b[${code}m`);
    // The end of an inner style must not end this one.
    const resumed = STYLES[name][1] === NORMAL_WEIGHT ? end + start : start;
    inside = inside.replace(new RegExp(`${RegExp.escape(end)}(?!$)`, "g"), resumed);
    [before, after] = [before + start, end + after];
  }
  return validateStream ? text : before + inside + after;
}
