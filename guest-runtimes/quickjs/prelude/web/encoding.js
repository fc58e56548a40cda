// `TextEncoder` and `TextDecoder`.

import { native } from "../native.js";
import { codec, encodingKey, toBytes } from "../node/encodings.js";
import { joinBytes, unfinishedLength } from "../node/string-decoder.js";
import { unsupported } from "../runtime/absent.js";
import { codedError } from "../runtime/errors.js";

const MULTI_BYTE = /^(?:utf-16be|gb|big5|euc|shift|iso-2022)/;

export class TextEncoder {
  get encoding() {
    return "utf-8";
  }

  encode(text = "") {
    return codec().encode(`${text}`);
  }

  /** @type {(text: string, target: Uint8Array) => { read: number, written: number }} */
  encodeInto(text, target) {
    const fitting = this.encode(text.slice(0, target.length + 1)).subarray(0, target.length);
    const bytes = fitting.subarray(0, fitting.length - unfinishedLength(fitting, "utf8"));
    target.set(bytes);
    return { read: codec().decode(bytes).length, written: bytes.length };
  }
}

export class TextDecoder {
  #held = new Uint8Array();
  #isAtStart = true;

  constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
    const encoding = native.encodingName(`${label}`)?.toLowerCase();
    if (!encoding)
      throw codedError(RangeError, "ERR_ENCODING_NOT_SUPPORTED", `The "${label}" encoding is not supported`);
    this.encoding = encoding;
    this.fatal = Boolean(fatal);
    this.ignoreBOM = Boolean(ignoreBOM);
  }

  /** @type {(input?: unknown, options?: { stream?: boolean }) => string} */
  decode(input = new Uint8Array(), { stream = false } = {}) {
    if (stream && MULTI_BYTE.test(this.encoding)) unsupported(`Decoding ${this.encoding} in pieces`)();
    const bytes = this.#held.length > 0 ? joinBytes([this.#held, toBytes(input)]) : toBytes(input);
    const end = bytes.length - (stream ? unfinishedLength(bytes, encodingKey(this.encoding)) : 0);
    this.#held = bytes.slice(end);
    const text = native.decode(bytes.subarray(0, end), this.encoding, this.fatal);
    if (text === undefined) {
      const message = `The encoded data was not valid for encoding ${this.encoding}`;
      throw codedError(TypeError, "ERR_ENCODING_INVALID_ENCODED_DATA", message);
    }
    const hasMark = this.#isAtStart && !this.ignoreBOM && text.startsWith("\ufeff");
    this.#isAtStart = !stream || (this.#isAtStart && text === "");
    return hasMark ? text.slice(1) : text;
  }
}
