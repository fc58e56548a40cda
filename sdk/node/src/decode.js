// JSON to values, with each integer beyond 2^53 as a BigInt. Node 20's `JSON.parse` cannot show a number's text.

import { randomUUID } from "node:crypto";

const MAY_HAVE_A_LONG_INTEGER = /(?<![\d.])\d{16}/;

/**
 * @param {string} json
 * @returns {any}
 */
export function decode(json) {
  if (!MAY_HAVE_A_LONG_INTEGER.test(json)) return JSON.parse(json);

  // Each long integer becomes a string that starts with a mark which no script can guess.
  const mark = randomUUID();
  const tokens = /"|-?\d[\d.eE+-]*/g;
  let [marked, copied] = ["", 0];
  for (let token = tokens.exec(json); token; token = tokens.exec(json)) {
    const [text] = token;
    if (text === '"') {
      tokens.lastIndex = endOfString(json, tokens.lastIndex);
    } else if (/^-?\d{16,}$/.test(text) && !Number.isSafeInteger(Number(text))) {
      marked += `${json.slice(copied, token.index)}"${mark}${text}"`;
      copied = tokens.lastIndex;
    }
  }
  if (copied === 0) return JSON.parse(json);
  return JSON.parse(marked + json.slice(copied), (_, value) =>
    typeof value === "string" && value.startsWith(mark) ? BigInt(value.slice(mark.length)) : value,
  );
}

/**
 * A regular expression would run out of stack on a long string with many escapes.
 * @param {string} json
 * @param {number} at
 */
function endOfString(json, at) {
  while (at < json.length && json[at] !== '"') at += json[at] === "\\" ? 2 : 1;
  return at + 1;
}
