// `Blob` and `File`.

import { inspect } from "../inspect/inspect.js";
import { customInspect } from "../inspect/kinds.js";
import { codec, toBytes } from "../node/encodings.js";
import { joinBytes } from "../node/string-decoder.js";
import { ReadableStream } from "./readable-stream.js";

/** Not a copy. @type {(blob: Blob) => Uint8Array<ArrayBuffer>} */
export let bytesOfBlob;

export class Blob {
  /** @type {Uint8Array<ArrayBuffer>} */
  #bytes;
  #type;

  static {
    bytesOfBlob = (blob) => blob.#bytes;
  }

  /** @param {Iterable<unknown>} parts */
  constructor(parts = [], { type = "" } = {}) {
    const bytesOf = (/** @type {unknown} */ part) => {
      if (part instanceof Blob) return part.#bytes;
      return toBytes(ArrayBuffer.isView(part) || part instanceof ArrayBuffer ? part : `${part}`);
    };
    this.#bytes = joinBytes(Array.from(parts, bytesOf));
    this.#type = `${type}`.toLowerCase();
  }

  get size() {
    return this.#bytes.length;
  }

  get type() {
    return this.#type;
  }

  /** @type {(start?: number, end?: number, type?: string) => Blob} */
  slice(start, end, type) {
    return new Blob([this.#bytes.subarray(start, end)], { type });
  }

  stream() {
    return ReadableStream.from([this.#bytes.slice()]);
  }

  async bytes() {
    return this.#bytes.slice();
  }

  async arrayBuffer() {
    return this.#bytes.slice().buffer;
  }

  async text() {
    return codec().decode(this.#bytes);
  }

  /** @returns {string} */
  get [Symbol.toStringTag]() {
    return this instanceof File ? "File" : "Blob";
  }

  [customInspect]() {
    return `${this.constructor.name} ${inspect({ size: this.size, type: this.type, ...Object(this) })}`;
  }
}

export class File extends Blob {
  /**
   * @param {Iterable<unknown>} parts
   * @param {string} name
   * @param {{ type?: string, lastModified?: number }} options
   */
  constructor(parts, name, options = {}) {
    super(parts, options);
    this.name = `${name}`;
    this.lastModified = options.lastModified ?? Date.now();
  }
}
