// `node:string_decoder`: text from bytes that arrive in pieces.

import { codec, encodingKey, toBytes } from "./encodings.js";
import { oldStyle } from "./old-style.js";

const HELD = Symbol("held");

class Decoder {
  encoding = "utf8";
  [HELD] = new Uint8Array();

  /** @param {unknown} chunk */
  write(chunk) {
    if (typeof chunk === "string") return chunk;
    const bytes = joinBytes([this[HELD], toBytes(chunk)]);
    const end = bytes.length - unfinishedLength(bytes, this.encoding);
    this[HELD] = bytes.slice(end);
    return codec(this.encoding).decode(bytes.subarray(0, end));
  }

  /** @param {unknown} [chunk] */
  end(chunk = "") {
    const text = this.write(chunk) + codec(this.encoding).decode(this[HELD]);
    this[HELD] = new Uint8Array();
    return text;
  }
}

Object.defineProperty(Decoder, "name", { value: "StringDecoder" });

/** @type {new (encoding?: string) => Decoder} */
export const StringDecoder = oldStyle(Decoder, (self, encoding) => {
  codec(encoding);
  Object.assign(self, { encoding: encodingKey(encoding || "utf8"), [HELD]: new Uint8Array() });
});

/** @param {Uint8Array[]} parts */
export function joinBytes(parts) {
  const whole = new Uint8Array(parts.reduce((sum, part) => sum + part.length, 0));
  let at = 0;
  for (const part of parts) {
    whole.set(part, at);
    at += part.length;
  }
  return whole;
}

/**
 * How many bytes at the end start a character that they do not finish.
 * @param {Uint8Array} bytes
 * @param {string} encoding
 */
export function unfinishedLength(bytes, encoding) {
  const { length } = bytes;
  if (encoding.startsWith("base64")) return length % 3;
  if (encoding === "utf16le" || encoding === "ucs2") {
    return (length % 2) + ((bytes[length - (length % 2) - 1] & 0xfc) === 0xd8 ? 2 : 0);
  }
  if (encoding !== "utf8") return 0;
  for (let count = 1; count <= Math.min(3, length); count++) {
    const leadingOnes = Math.clz32(~(bytes[length - count] << 24));
    if (leadingOnes !== 1) return leadingOnes > count && leadingOnes <= 4 ? count : 0;
  }
  return 0;
}
