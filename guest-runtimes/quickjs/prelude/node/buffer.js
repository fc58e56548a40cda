// `Buffer` and `node:buffer`.

import { hexBytes } from "../inspect/inspect.js";
import { customInspect } from "../inspect/kinds.js";
import { native } from "../native.js";
import { codedError, invalidArgument } from "../runtime/errors.js";
import { Blob, File } from "../web/blob.js";
import { codec, isEncoding, toBytes } from "./encodings.js";
import { oldStyle } from "./old-style.js";

/** Typed loosely, because `Buffer` gives several of its members other signatures. @type {any} */
const Bytes = Uint8Array;

/** Scripts see it through the constructor below. */
class Buffer extends Bytes {
  // biome-ignore lint/complexity/noUselessConstructor: it gives the arguments a type
  constructor(/** @type {any[]} */ ...args) {
    super(...args);
  }

  /** @type {(value: any, encodingOrOffset?: any, length?: number) => any} */
  static from(value, encodingOrOffset, length) {
    if (typeof value === "string") return asBuffer(codec(encodingOrOffset).encode(value));
    if (value instanceof ArrayBuffer) return new Buffer(value, encodingOrOffset, length);
    if (value?.type === "Buffer" && Array.isArray(value.data)) return new Buffer(value.data);
    if (value instanceof String) return Buffer.from(`${value}`, encodingOrOffset);
    if (typeof value?.length === "number") return new Buffer(value);
    const expected = "of type string or an instance of Buffer, ArrayBuffer, or Array or an Array-like Object";
    throw invalidArgument("value", expected, value);
  }

  /** @type {(size: number, fill?: unknown, encoding?: string) => any} */
  static alloc(size, fill, encoding) {
    if (typeof size !== "number") throw invalidArgument("size", "of type number", size);
    return fill ? new Buffer(size).fill(fill, 0, size, encoding) : new Buffer(size);
  }

  /** @param {number} size */
  static allocUnsafe(size) {
    return Buffer.alloc(size);
  }

  /** @param {number} size */
  static allocUnsafeSlow(size) {
    return Buffer.alloc(size);
  }

  /** @type {(list: Uint8Array[], length?: number) => any} */
  static concat(list, length = list.reduce((sum, part) => sum + part.length, 0)) {
    const whole = new Buffer(length);
    let at = 0;
    for (const part of list) {
      if (!(part instanceof Uint8Array))
        throw invalidArgument("list", "an Array of Buffer or Uint8Array", part);
      if (at < length) whole.set(part.subarray(0, length - at), at);
      at += part.length;
    }
    return whole;
  }

  /** @type {(a: any, b: any) => number} */
  static compare(a, b) {
    const shared = Math.min(a.length, b.length);
    for (let at = 0; at < shared; at++) if (a[at] !== b[at]) return Math.sign(a[at] - b[at]);
    return Math.sign(a.length - b.length);
  }

  /** @type {(data: unknown, encoding?: string) => number} */
  static byteLength = (data, encoding) => toBytes(data, encoding).length;
  static isBuffer = (/** @type {unknown} */ value) => value instanceof Buffer;
  static isEncoding = isEncoding;

  /** @type {(encoding?: string, start?: number, end?: number) => string} */
  toString(encoding, start = 0, end = this.length) {
    return codec(encoding).decode(toBytes(this).subarray(Math.max(start, 0), Math.max(end, 0)));
  }

  toJSON() {
    return { type: "Buffer", data: [...toBytes(this)] };
  }

  [customInspect]() {
    return `<Buffer ${hexBytes(toBytes(this), 50)}>`;
  }

  /** @type {(start?: number, end?: number) => Buffer} */
  slice(start, end) {
    return this.subarray(start, end);
  }

  /** @param {Uint8Array} other */
  equals(other) {
    return Buffer.compare(this, other) === 0;
  }

  /** @type {(other: Uint8Array, otherStart?: number, otherEnd?: number, start?: number, end?: number) => number} */
  compare(other, otherStart, otherEnd, start, end) {
    return Buffer.compare(this.subarray(start, end), other.subarray(otherStart, otherEnd));
  }

  /** @type {(target: any, targetStart?: number, start?: number, end?: number) => number} */
  copy(target, targetStart = 0, start = 0, end = this.length) {
    const part = this.subarray(start, Math.min(end, start + Math.max(target.length - targetStart, 0)));
    if (part.length > 0) target.set(part, targetStart);
    return part.length;
  }

  /** @type {(text: string, ...rest: any[]) => number} */
  write(text, ...rest) {
    const encoding = typeof rest.at(-1) === "string" ? rest.pop() : undefined;
    const [offset, length] = [rest[0] ?? 0, rest[1] ?? Infinity];
    const bytes = toBytes(text, encoding);
    let end = Math.min(bytes.length, length, this.length - offset);
    if (codec(encoding) === codec()) while ((bytes[end] & 0xc0) === 0x80) end--;
    this.set(bytes.subarray(0, end), offset);
    return end;
  }

  /** @type {(value: unknown, ...rest: any[]) => this} */
  fill(value, ...rest) {
    const encoding = typeof rest.at(-1) === "string" ? rest.pop() : undefined;
    if (typeof value === "number") return super.fill(value, ...rest);
    const [pattern, part] = [toBytes(value, encoding), toBytes(this).subarray(...rest)];
    for (let at = 0; at < part.length; at++) part[at] = pattern[at % pattern.length];
    return this;
  }

  /** @type {(value: unknown, ...rest: any[]) => number} */
  indexOf(value, ...rest) {
    return search(this, value, rest, "indexOf");
  }

  /** @type {(value: unknown, ...rest: any[]) => number} */
  lastIndexOf(value, ...rest) {
    return search(this, value, rest, "lastIndexOf");
  }

  /** @type {(value: unknown, ...rest: any[]) => boolean} */
  includes(value, ...rest) {
    return this.indexOf(value, ...rest) >= 0;
  }
}

/**
 * Views bytes as a `Buffer`, without copying them.
 * @param {Uint8Array} bytes
 * @returns {any}
 */
export const asBuffer = (bytes) => new Buffer(bytes.buffer, bytes.byteOffset, bytes.length);

/**
 * A `Buffer`, or text if there is an encoding.
 * @type {(bytes: Uint8Array, encoding?: string | null) => any}
 */
export const encoded = (bytes, encoding) =>
  encoding && encoding !== "buffer" ? codec(encoding).decode(bytes) : asBuffer(bytes);

/** @type {(buffer: Buffer, value: unknown, rest: any[], method: "indexOf" | "lastIndexOf") => number} */
function search(buffer, value, rest, method) {
  const encoding = typeof rest.at(-1) === "string" ? rest.pop() : undefined;
  const [bytes, step] = [toBytes(buffer), method === "indexOf" ? 1 : -1];
  const needle = typeof value === "number" ? Uint8Array.of(value) : toBytes(value, encoding);
  const from = rest[0] ?? (step > 0 ? 0 : bytes.length);
  if (needle.length === 0) return Math.min(from, bytes.length);
  let at = bytes[method](needle[0], from);
  while (at >= 0 && !needle.every((byte, index) => bytes[at + index] === byte)) {
    at = at + step < 0 ? -1 : bytes[method](needle[0], at + step);
  }
  return at;
}

/** @type {(name: string, value: number | bigint, min: number | bigint, max: number | bigint) => void} */
function requireInRange(name, value, min, max) {
  if (value >= min && value <= max) return;
  const message = `The value of "${name}" is out of range. It must be >= ${min} and <= ${max}. Received ${value}`;
  throw codedError(RangeError, "ERR_OUT_OF_RANGE", message);
}

/** @type {(buffer: Buffer, offset: number, size: number) => any} */
function field(buffer, offset, size) {
  if (buffer.length < size) {
    throw codedError(
      RangeError,
      "ERR_BUFFER_OUT_OF_BOUNDS",
      "Attempt to access memory outside buffer bounds",
    );
  }
  requireInRange("offset", offset, 0, buffer.length - size);
  return new DataView(buffer.buffer, buffer.byteOffset + offset, size);
}

/** @type {(name: string, method: Function) => void} */
function defineMethod(name, method) {
  for (const spelling of [name, name.replace("UInt", "Uint")]) {
    Object.defineProperty(Buffer.prototype, spelling, { value: method, writable: true, configurable: true });
  }
}

/**
 * Defines `readNAME` and `writeNAME`. Without a `type`, the size is their last argument.
 * @param {string} name
 * @param {string} type As in `DataView`'s methods.
 * @param {boolean} littleEndian
 */
function defineNumber(name, type, littleEndian) {
  const [fixedSize, signed] = [Number(/\d*$/.exec(type)) / 8, !name.includes("UInt")];
  const isInteger = name.includes("Int");
  const place = (/** @type {number} */ index, /** @type {number} */ size) =>
    littleEndian ? index : size - 1 - index;
  /** @this {Buffer} */
  function read(offset = 0, size = 0) {
    const view = field(this, offset, fixedSize || size);
    if (type) return view[`get${type}`](0, littleEndian);
    let value = 0;
    for (let index = 0; index < size; index++) value += view.getUint8(place(index, size)) * 256 ** index;
    return signed && value >= 256 ** size / 2 ? value - 256 ** size : value;
  }
  /** @this {Buffer} */
  function write(/** @type {number} */ value, offset = 0, size = 0) {
    const view = field(this, offset, fixedSize || size);
    const bits = 8 * view.byteLength - Number(signed);
    if (bits > 48 && isInteger)
      requireInRange("value", value, signed ? -(2n ** 63n) : 0, 2n ** BigInt(bits) - 1n);
    else if (isInteger) requireInRange("value", +value || 0, signed ? -(2 ** bits) : 0, 2 ** bits - 1);
    if (type) view[`set${type}`](0, value, littleEndian);
    else
      for (let index = 0; index < size; index++)
        view.setUint8(place(index, size), Math.floor(value / 256 ** index));
    return offset + view.byteLength;
  }
  defineMethod(`read${name}`, read);
  defineMethod(`write${name}`, write);
}

defineNumber("Int8", "Int8", true);
defineNumber("UInt8", "Uint8", true);
for (const order of ["LE", "BE"]) {
  for (const name of ["Int16", "UInt16", "Int32", "UInt32", "BigInt64", "BigUInt64"]) {
    defineNumber(name + order, name.replace("UInt", "Uint"), order === "LE");
  }
  for (const [name, type] of Object.entries({ Float: "Float32", Double: "Float64", Int: "", UInt: "" })) {
    defineNumber(name + order, type, order === "LE");
  }
}
for (const size of [2, 4, 8]) {
  /** @this {Buffer} */
  function swap() {
    if (this.length % size !== 0) throw new RangeError(`Buffer size must be a multiple of ${size * 8}-bits`);
    for (let at = 0; at < this.length; at += size) this.subarray(at, at + size).reverse();
    return this;
  }
  defineMethod(`swap${size * 8}`, swap);
}

for (const encoding of ["ascii", "base64", "base64url", "hex", "latin1", "ucs2", "utf8"]) {
  /** @type {(this: Buffer, start?: number, end?: number) => string} */
  function slice(start, end) {
    return this.toString(encoding, start, end);
  }
  /** @type {(this: Buffer, text: string, offset?: number, length?: number) => number} */
  function write(text, offset, length) {
    return this.write(text, offset, length, encoding);
  }
  defineMethod(`${encoding}Slice`, slice);
  defineMethod(`${encoding}Write`, write);
}

const PublicBuffer = oldStyle(Buffer, (_, value, encodingOrOffset, length) =>
  typeof value === "number" ? new Buffer(value) : Buffer.from(value, encodingOrOffset, length),
);
Object.defineProperty(PublicBuffer, Symbol.species, { value: Buffer });

export { PublicBuffer as Buffer };

const [MAX_LENGTH, MAX_STRING_LENGTH] = [2 ** 31 - 1, 2 ** 30 - 1];

export const bufferModule = {
  Buffer: PublicBuffer,
  SlowBuffer: Buffer.alloc,
  constants: { MAX_LENGTH, MAX_STRING_LENGTH },
  kMaxLength: MAX_LENGTH,
  kStringMaxLength: MAX_STRING_LENGTH,
  Blob,
  File,
  atob: Reflect.get(globalThis, "atob"),
  btoa: Reflect.get(globalThis, "btoa"),
  isUtf8: (/** @type {unknown} */ data) => native.decode(toBytes(data), "utf-8", true) !== undefined,
  isAscii: (/** @type {unknown} */ data) => toBytes(data).every((byte) => byte < 0x80),
};
