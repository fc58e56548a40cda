// `node:zlib`: gzip, deflate and Brotli.

import { native } from "../native.js";
import { unsupported } from "../runtime/absent.js";
import { codedError, requireFunction } from "../runtime/errors.js";
import { asBuffer, Buffer } from "./buffer.js";
import { toBytes } from "./encodings.js";
import { oldStyle } from "./old-style.js";
import { Transform } from "./stream.js";
import { setImmediate } from "./timers.js";

/** @import { Compression } from "../../native.js" */
/** @typedef {(data: unknown, options?: { level?: number, params?: Record<number, number> }) => Uint8Array} Operation */

/** @type {any} */
const INPUT = Symbol("input");

const CRC_POLYNOMIAL = 0xedb88320;

const constants = {
  Z_NO_FLUSH: 0,
  Z_PARTIAL_FLUSH: 1,
  Z_SYNC_FLUSH: 2,
  Z_FULL_FLUSH: 3,
  Z_FINISH: 4,
  Z_OK: 0,
  Z_STREAM_END: 1,
  Z_NO_COMPRESSION: 0,
  Z_BEST_SPEED: 1,
  Z_BEST_COMPRESSION: 9,
  Z_DEFAULT_COMPRESSION: -1,
  Z_DEFAULT_STRATEGY: 0,
  Z_DEFAULT_WINDOWBITS: 15,
  Z_DEFAULT_CHUNK: 16384,
  BROTLI_PARAM_MODE: 0,
  BROTLI_PARAM_QUALITY: 1,
  BROTLI_PARAM_LGWIN: 2,
  BROTLI_PARAM_SIZE_HINT: 5,
  BROTLI_MODE_TEXT: 1,
  BROTLI_MIN_QUALITY: 0,
  BROTLI_MAX_QUALITY: 11,
  BROTLI_DEFAULT_QUALITY: 11,
};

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

/** @type {(data: unknown, start?: number) => number} */
function crc32(data, start = 0) {
  const bytes = toBytes(data);
  if (start === 0) return native.crc32(bytes);
  // Run backwards over four bytes, the register gives the prefix whose checksum is `start`.
  let register = ~start;
  for (let bit = 0; bit < 32; bit++)
    register = register < 0 ? ((register ^ CRC_POLYNOMIAL) << 1) | 1 : register << 1;
  return native.crc32(Buffer.concat([toBytes(Int32Array.of(~register)), bytes]));
}

/** @type {Record<string, Operation>} */
const OPERATIONS = {
  gzip: compressor("gzip"),
  deflate: compressor("deflate"),
  deflateRaw: compressor("deflate-raw"),
  gunzip: decompressor("gzip"),
  inflate: decompressor("deflate"),
  inflateRaw: decompressor("deflate-raw"),
  unzip: (data) => decompressor(isGzip(toBytes(data)) ? "gzip" : "deflate")(data),
  brotliCompress: (data, { params } = {}) =>
    asBuffer(
      native.compress(
        "brotli",
        toBytes(data),
        params?.[constants.BROTLI_PARAM_QUALITY] ?? constants.BROTLI_DEFAULT_QUALITY,
      ),
    ),
  brotliDecompress: decompressor("brotli"),
  zstdCompress: unsupported("Zstandard", "use gzip"),
  zstdDecompress: unsupported("Zstandard"),
};

/** @type {Record<string, unknown>} */
export const zlib = {
  ...constants,
  constants,
  crc32,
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
  const title = name[0].toUpperCase() + name.slice(1);
  const Converter = streamClass(title, later);
  zlib[title] = Converter;
  zlib[`create${title}`] = (/** @type {object} */ options) => new Converter(options);
}

/**
 * Its output comes in one piece, once the input has ended.
 * @type {(name: string, convert: (data: Uint8Array, options: object, done: Function) => void) => any}
 */
function streamClass(name, convert) {
  class Converter extends Transform {
    /** @type {(chunk: unknown, encoding: string, done: () => void) => void} */
    _transform(chunk, _encoding, done) {
      this.bytesWritten += toBytes(chunk).length;
      this[INPUT].chunks.push(toBytes(chunk).slice());
      done();
    }

    /** @param {Function} done */
    _flush(done) {
      convert(Buffer.concat(this[INPUT].chunks.splice(0)), this[INPUT].options, done);
    }

    /** @param {() => void} [done] */
    close(done) {
      if (done) this.once("close", done);
      this.destroy();
    }
  }
  Object.defineProperty(Converter, "name", { value: name });
  return oldStyle(Converter, (self, options) => {
    Transform.call(self);
    Object.assign(self, { bytesWritten: 0, [INPUT]: { chunks: [], options: options ?? {} } });
  });
}
