// `node:crypto`: hashes, HMAC, derived keys, AES and random values.

import { native } from "../native.js";
import { unsupported } from "../runtime/absent.js";
import { codedError } from "../runtime/errors.js";
import { crypto as webcrypto } from "../web/crypto.js";
import { asBuffer, Buffer, encoded } from "./buffer.js";
import { CIPHERS, Cipher } from "./ciphers.js";
import { BLOCK_SIZES, digestName, hkdf, hmac, pbkdf2 } from "./digests.js";
import { toBytes } from "./encodings.js";
import { LazyTransform } from "./stream.js";
import { joinBytes } from "./string-decoder.js";
import { setImmediate } from "./timers.js";

const ABSENT = `createSign createVerify sign verify generateKeyPair generateKeyPairSync
  createPublicKey createPrivateKey publicEncrypt privateDecrypt createSecretKey`.split(/\s+/);

class Hash extends LazyTransform {
  #finish;
  /** Absent once the digest has been taken. @type {Uint8Array[] | undefined} */
  #chunks = [];

  /** @param {(message: Uint8Array) => Uint8Array} finish */
  constructor(finish) {
    super();
    this.#finish = finish;
  }

  #open() {
    if (!this.#chunks) throw codedError(Error, "ERR_CRYPTO_HASH_FINALIZED", "Digest already called");
    return this.#chunks;
  }

  /** @type {(data: unknown, encoding?: string) => this} */
  update(data, encoding) {
    this.#open().push(typeof data === "string" ? toBytes(data, encoding) : toBytes(data).slice());
    return this;
  }

  /** @param {string} [encoding] */
  digest(encoding) {
    const chunks = this.#open();
    this.#chunks = undefined;
    return encoded(this.#finish(chunks.length === 1 ? chunks[0] : joinBytes(chunks)), encoding);
  }

  /** @type {(chunk: unknown, encoding: string, done: () => void) => void} */
  _transform(chunk, encoding, done) {
    this.update(chunk, encoding);
    done();
  }

  /** As in Node, `digest` still works afterwards. @param {Function} done */
  _flush(done) {
    done(null, this.#chunks && this.copy().digest());
  }

  copy() {
    const copy = new Hash(this.#finish);
    copy.#chunks = [...this.#open()];
    return copy;
  }
}

/** @param {string} algorithm */
function createHash(algorithm) {
  const name = digestName(algorithm);
  return new Hash((message) => native.digest(name, message));
}

/** @param {number[]} bounds `max`, or `min` and `max`. */
function randomInt(...bounds) {
  const [min, max] = bounds.length === 1 ? [0, bounds[0]] : bounds;
  const [span, size] = [2 ** 48, max - min];
  if (!Number.isSafeInteger(min) || !Number.isSafeInteger(max) || size <= 0 || size >= span) {
    throw codedError(
      RangeError,
      "ERR_OUT_OF_RANGE",
      `randomInt needs integers with min < max, not ${min} and ${max}`,
    );
  }
  for (;;) {
    const drawn = native.randomBytes(6).reduce((sum, byte) => sum * 256 + byte, 0);
    if (drawn < span - (span % size)) return min + (drawn % size);
  }
}

/**
 * The offset and the size count the target's elements.
 * @type {(target: any, offset?: number, size?: number) => unknown}
 */
function randomFillSync(target, offset = 0, size = undefined) {
  const [bytes, width] = [toBytes(target), target.BYTES_PER_ELEMENT ?? 1];
  const [start, length] = [offset * width, size === undefined ? bytes.length - offset * width : size * width];
  if (!(start >= 0 && length >= 0 && start + length <= bytes.length)) {
    throw codedError(RangeError, "ERR_OUT_OF_RANGE", 'The value of "size + offset" is out of range.');
  }
  bytes.set(native.randomBytes(length), start);
  return target;
}

/** @type {(password: unknown, salt: unknown, rounds: number, length: number, digest: string) => Uint8Array} */
const pbkdf2Sync = (password, salt, rounds, length, digest) =>
  asBuffer(pbkdf2(digestName(digest), toBytes(password), toBytes(salt), rounds, length));

/** @type {(digest: string, secret: unknown, salt: unknown, info: unknown, length: number) => ArrayBuffer} */
const hkdfSync = (digest, secret, salt, info, length) =>
  hkdf(digestName(digest), toBytes(secret), toBytes(salt), toBytes(info), length).buffer;

/** @type {(password: unknown, salt: unknown, length: number, options?: Record<string, number>) => Uint8Array} */
function scryptSync(password, salt, length, options = {}) {
  const { cost = 16384, blockSize = 8, parallelization = 1, maxmem = 32 << 20 } = options;
  const { N = cost, r = blockSize, p = parallelization } = options;
  const logN = Math.log2(N);
  if (!Number.isInteger(logN) || logN < 1 || 128 * r * (N + p + 2) > maxmem)
    throw codedError(RangeError, "ERR_CRYPTO_INVALID_SCRYPT_PARAMS", "Invalid scrypt params");
  return asBuffer(native.scrypt(toBytes(password), toBytes(salt), length, { logN, r, p }));
}

/** @type {(encrypts: boolean) => (algorithm: string, key: unknown, iv: unknown, options?: object) => Cipher} */
const cipherMaker = (encrypts) => (algorithm, key, iv, options) =>
  new Cipher(encrypts, algorithm, key, iv, options);

/** @type {(compute: (...args: any[]) => unknown) => (...args: any[]) => unknown} */
const withOptionalCallback =
  (compute) =>
  (...args) =>
    typeof args.at(-1) === "function"
      ? void setImmediate(args.pop(), null, compute(...args))
      : compute(...args);

export const cryptoModule = {
  ...Object.fromEntries(ABSENT.map((name) => [name, unsupported(`crypto.${name}`)])),
  createHash,
  Hash,
  getCiphers: () => [...CIPHERS],
  createCipheriv: cipherMaker(true),
  createDecipheriv: cipherMaker(false),
  /** @type {(algorithm: string, key: unknown) => Hash} */
  createHmac: (algorithm, key) => new Hash(hmac(digestName(algorithm), toBytes(key))),
  /** @type {(algorithm: string, data: unknown, encoding?: string) => unknown} */
  hash: (algorithm, data, encoding = "hex") => createHash(algorithm).update(data).digest(encoding),
  getHashes: () => Object.keys(BLOCK_SIZES),
  pbkdf2Sync,
  pbkdf2: withOptionalCallback(pbkdf2Sync),
  hkdfSync,
  hkdf: withOptionalCallback(hkdfSync),
  scryptSync,
  scrypt: withOptionalCallback(scryptSync),
  randomBytes: withOptionalCallback((size) => randomFillSync(Buffer.alloc(size))),
  pseudoRandomBytes: withOptionalCallback((size) => randomFillSync(Buffer.alloc(size))),
  randomInt: withOptionalCallback(randomInt),
  randomFillSync,
  randomFill: withOptionalCallback(randomFillSync),
  /** @type {(a: unknown, b: unknown) => boolean} */
  timingSafeEqual(a, b) {
    const [left, right] = [toBytes(a), toBytes(b)];
    if (left.length === right.length)
      return left.reduce((bits, byte, at) => bits | (byte ^ right[at]), 0) === 0;
    throw codedError(
      RangeError,
      "ERR_CRYPTO_TIMING_SAFE_EQUAL_LENGTH",
      "Input buffers must have the same byte length",
    );
  },
  randomUUID: webcrypto.randomUUID,
  getRandomValues: webcrypto.getRandomValues,
  subtle: webcrypto.subtle,
  webcrypto,
};
