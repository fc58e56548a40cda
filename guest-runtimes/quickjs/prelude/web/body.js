// What `Request` and `Response` share: headers, and a body that can be read once.

import { codec, toBytes } from "../node/encodings.js";
import { joinBytes } from "../node/string-decoder.js";
import { parse } from "../runtime/json.js";
import { Blob, bytesOfBlob } from "./blob.js";
import { FormData } from "./form-data.js";
import { fromMultipart, toMultipart } from "./multipart.js";
import { isDisturbed, ReadableStream } from "./readable-stream.js";
import { URLSearchParams } from "./url.js";

/** @import { Headers } from "./headers.js" */
/** @typedef {string | Uint8Array} Whole Text stays text, which is how most bodies come and go. */
/** @typedef {Whole | ReadableStream | null} Content */

/** Uses the body up. @type {(body: Body) => Content} */
export let takeContent;
/** Leaves the body readable. @type {(body: Body) => Content} */
export let copyContent;

export class Body {
  #content;
  #headers;
  #isTaken = false;

  static {
    takeContent = (body) => {
      body.#requireUnused();
      body.#isTaken = body.#content !== null;
      return body.#content;
    };
    copyContent = (body) => {
      body.#requireUnused();
      if (!(body.#content instanceof ReadableStream)) return body.#content;
      const [kept, copy] = body.#content.tee();
      body.#content = kept;
      return copy;
    };
  }

  /**
   * @param {Content} content
   * @param {Headers} headers
   */
  constructor(content, headers) {
    this.#content = content;
    this.#headers = headers;
  }

  get headers() {
    return this.#headers;
  }

  get body() {
    if (this.#content === null || this.#content instanceof ReadableStream) return this.#content;
    const bytes = toBytes(this.#content).slice();
    this.#content = ReadableStream.from(bytes.length > 0 ? [bytes] : []);
    if (this.#isTaken) this.#content.getReader();
    return this.#content;
  }

  get bodyUsed() {
    return this.#isTaken || (this.#content instanceof ReadableStream && isDisturbed(this.#content));
  }

  #requireUnused() {
    if (this.bodyUsed || (this.#content instanceof ReadableStream && this.#content.locked))
      throw new TypeError("Body is unusable: Body has already been read");
  }

  #read() {
    const content = takeContent(this) ?? "";
    return content instanceof ReadableStream ? drain(content) : content;
  }

  async bytes() {
    return toBytes(await this.#read()).slice();
  }

  async arrayBuffer() {
    return (await this.bytes()).buffer;
  }

  async blob() {
    const type = this.#headers.get("content-type")?.replace(/;\s+/g, ";");
    return new Blob([await this.#read()], { type });
  }

  async text() {
    const content = await this.#read();
    const text = typeof content === "string" ? content : codec().decode(content);
    return text.startsWith("\ufeff") ? text.slice(1) : text;
  }

  async json() {
    return parse(await this.text());
  }

  async formData() {
    const type = this.#headers.get("content-type") ?? "";
    if (/^multipart\/form-data/i.test(type)) return fromMultipart(await this.bytes(), type);
    if (!/^application\/x-www-form-urlencoded/i.test(type)) {
      const expected = '"multipart/form-data" or "application/x-www-form-urlencoded"';
      throw new TypeError(`Content-Type was not one of ${expected}.`);
    }
    const form = new FormData();
    for (const [name, value] of new URLSearchParams(await this.text())) form.append(name, value);
    return form;
  }
}

/**
 * Also gives `headers` the type that the value implies, unless they have one.
 * @type {(value: any, headers: Headers) => Content}
 */
export function toContent(value, headers) {
  const [content, type] = extract(value instanceof FormData ? toMultipart(value) : value);
  if (type && !headers.has("content-type")) headers.set("content-type", type);
  return content;
}

/** @type {(value: any) => [content: Content, type?: string]} */
function extract(value) {
  if (value == null) return [null];
  if (value instanceof ReadableStream) return [value];
  if (value instanceof Blob) return [bytesOfBlob(value), value.type];
  if (value instanceof URLSearchParams)
    return [`${value}`, "application/x-www-form-urlencoded;charset=UTF-8"];
  if (value instanceof ArrayBuffer || ArrayBuffer.isView(value)) return [new Uint8Array(toBytes(value))];
  if (value[Symbol.asyncIterator]) return [ReadableStream.from(value)];
  return [`${value}`.toWellFormed(), "text/plain;charset=UTF-8"];
}

/** @param {ReadableStream} stream */
export const drain = async (stream) => joinBytes(await Array.fromAsync(stream, (chunk) => toBytes(chunk)));
