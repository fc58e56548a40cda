// The encodings that Node's APIs take by name.

import { native } from "../native.js";
import { codedError, invalidArgument } from "../runtime/errors.js";

/** @typedef {{ encode(text: string): Uint8Array<ArrayBuffer>, decode(bytes: Uint8Array): string }} Codec */

/** @param {Uint8Array | Uint16Array} units */
function fromUnits(units) {
  let text = "";
  for (let at = 0; at < units.length; at += 8192) {
    text += Reflect.apply(String.fromCharCode, null, units.subarray(at, at + 8192));
  }
  return text;
}

/**
 * @template {Uint8Array | Uint16Array} Units
 * @param {string} text
 * @param {Units} units
 */
function toUnits(text, units) {
  for (let at = 0; at < text.length; at++) units[at] = text.charCodeAt(at);
  return units;
}

/**
 * Node takes either alphabet, skips anything else and stops at padding.
 * @param {string} text
 */
function fromBase64(text) {
  try {
    return Uint8Array.fromBase64(text);
  } catch {
    const digits = text
      .split("=", 1)[0]
      .replaceAll("-", "+")
      .replaceAll("_", "/")
      .replace(/[^A-Za-z\d+/]+/g, "");
    return Uint8Array.fromBase64(digits.length % 4 === 1 ? digits.slice(0, -1) : digits);
  }
}

/** @type {Codec} */
const utf8 = {
  encode: (text) => native.encodeUtf8(text.toWellFormed()),
  decode: (bytes) => native.decode(bytes, "utf-8", false) ?? "",
};
/** @type {Codec} */
const latin1 = { encode: (text) => toUnits(text, new Uint8Array(text.length)), decode: fromUnits };
/** @type {Codec} */
const utf16le = {
  encode: (text) => new Uint8Array(toUnits(text, new Uint16Array(text.length)).buffer),
  decode: (bytes) => fromUnits(new Uint16Array(new Uint8Array(bytes).buffer, 0, bytes.length >> 1)),
};

/** @type {Record<string, Codec>} */
const CODECS = {
  utf8,
  latin1,
  binary: latin1,
  utf16le,
  ucs2: utf16le,
  ascii: { encode: latin1.encode, decode: (bytes) => fromUnits(bytes.map((byte) => byte & 0x7f)) },
  base64: { encode: fromBase64, decode: (bytes) => bytes.toBase64() },
  base64url: {
    encode: fromBase64,
    decode: (bytes) => bytes.toBase64({ alphabet: "base64url", omitPadding: true }),
  },
  hex: {
    encode(text) {
      const end = text.search(/[^\da-f]|$/i);
      return Uint8Array.fromHex(text.slice(0, end - (end % 2)));
    },
    decode: (bytes) => bytes.toHex(),
  },
};

/** @param {unknown} name */
export const encodingKey = (name) => `${name}`.toLowerCase().replace("-", "");

/** @param {unknown} name */
export const isEncoding = (name) => Object.hasOwn(CODECS, encodingKey(name));

/** @param {unknown} [name] */
export function codec(name) {
  if (!name) return utf8;
  if (!isEncoding(name)) throw codedError(TypeError, "ERR_UNKNOWN_ENCODING", `Unknown encoding: ${name}`);
  return CODECS[encodingKey(name)];
}

/**
 * The bytes of text or of binary data, which is not copied.
 * @param {unknown} data
 * @param {unknown} [encoding]
 * @returns {Uint8Array}
 */
export function toBytes(data, encoding) {
  if (typeof data === "string") return codec(encoding).encode(data);
  if (ArrayBuffer.isView(data)) return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  if (data instanceof ArrayBuffer) return new Uint8Array(data);
  throw invalidArgument("data", "of type string or an instance of Buffer, TypedArray, or DataView", data);
}
