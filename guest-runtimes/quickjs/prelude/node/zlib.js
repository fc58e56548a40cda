// `node:zlib`: gzip and deflate.

import { native } from "../native.js";
import { unsupported } from "../runtime/absent.js";
import { codedError, requireFunction } from "../runtime/errors.js";
import { asBuffer, Buffer } from "./buffer.js";
import { toBytes } from "./encodings.js";
import { Transform } from "./stream.js";
import { setImmediate } from "./timers.js";

/** @import { Compression } from "../../native.js" */
/** @typedef {(data: unknown, options?: { level?: number }) => Buffer} Operation */

/** @type {(format: Compression) => Operation} */
const compressor =
  (format) =>
  (data, { level = -1 } = {}) =>
    asBuffer(native.compress(format, toBytes(data), level < 0 ? 6 : level));

/** @type {(format: Compression) => Operation} */
const decompressor = (format) => (data) => {
  const bytes = toBytes(data);
  try {
    return asBuffer(native.decompress(format, bytes));
  } catch (error) {
    const { message } = /** @type {Error} */ (error);
    if (format === "gzip" && !isGzip(bytes))
      throw codedError(Error, "Z_DATA_ERROR", "incorrect header check");
    if (/unexpected end|incomplete/.test(message))
      throw codedError(Error, "Z_BUF_ERROR", "unexpected end of file");
    throw codedError(Error, "Z_DATA_ERROR", message);
  }
};

/** @param {Uint8Array} bytes */
const isGzip = (bytes) => bytes[0] === 0x1f && bytes[1] === 0x8b;

/** @type {Record<string, Operation>} */
const OPERATIONS = {
  gzip: compressor("gzip"),
  deflate: compressor("deflate"),
  deflateRaw: compressor("deflate-raw"),
  gunzip: decompressor("gzip"),
  inflate: decompressor("deflate"),
  inflateRaw: decompressor("deflate-raw"),
  unzip: (data) => decompressor(isGzip(toBytes(data)) ? "gzip" : "deflate")(data),
  brotliCompress: unsupported("Brotli", "use gzip"),
  brotliDecompress: unsupported("Brotli"),
  zstdCompress: unsupported("Zstandard", "use gzip"),
  zstdDecompress: unsupported("Zstandard"),
};

/** @type {Record<string, unknown>} */
export const zlib = {
  constants: { Z_NO_COMPRESSION: 0, Z_BEST_SPEED: 1, Z_BEST_COMPRESSION: 9, Z_DEFAULT_COMPRESSION: -1 },
  crc32: (/** @type {unknown} */ data, start = 0) =>
    start === 0 ? native.crc32(toBytes(data)) : unsupported("crc32 with a starting value")(),
};

for (const [name, operation] of Object.entries(OPERATIONS)) {
  /** @type {(data: unknown, options: object | undefined, done: Function) => void} */
  const later = (data, options, done) => {
    try {
      setImmediate(done, null, operation(data, options));
    } catch (error) {
      setImmediate(done, error);
    }
  };
  zlib[`${name}Sync`] = operation;
  zlib[name] = (/** @type {unknown} */ data, /** @type {any[]} */ ...rest) => {
    const done = rest.pop();
    requireFunction("callback", done);
    later(data, rest[0], done);
  };
  zlib[`create${name[0].toUpperCase()}${name.slice(1)}`] = (/** @type {object} */ options) => {
    /** @type {Uint8Array[]} */
    const chunks = [];
    const stream = new Transform();
    stream._transform = (chunk, _, done) => {
      chunks.push(toBytes(chunk));
      done();
    };
    stream._flush = (done) => later(Buffer.concat(chunks), options, done);
    return stream;
  };
}
