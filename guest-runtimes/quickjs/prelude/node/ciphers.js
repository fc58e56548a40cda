// The ciphers of `node:crypto`.

import { unsupported } from "../runtime/absent.js";
import { codedError } from "../runtime/errors.js";
import { Cbc, Ctr, Gcm, TAG_LENGTHS } from "./aes.js";
import { asBuffer } from "./buffer.js";
import { toBytes } from "./encodings.js";
import { LazyTransform } from "./stream.js";
import { StringDecoder } from "./string-decoder.js";

const MODES = { cbc: Cbc, ctr: Ctr, gcm: Gcm };

export const CIPHERS = [128, 192, 256].flatMap((bits) =>
  Object.keys(MODES).map((mode) => `aes-${bits}-${mode}`),
);

export class Cipher extends LazyTransform {
  /** @type {Cbc | Ctr | Gcm} */
  #mode;
  #encrypts;
  /** @type {number | undefined} */
  #tagLength;
  #hasEnded = false;
  /** @type {InstanceType<typeof StringDecoder> | undefined} */
  #decoder;

  /**
   * @param {boolean} encrypts
   * @param {string} algorithm
   * @param {unknown} key
   * @param {unknown} iv
   * @param {{ authTagLength?: number }} [options]
   */
  constructor(encrypts, algorithm, key, iv, options) {
    super();
    const name = algorithm.toLowerCase().replace(/^aes(\d+)$/, "aes-$1-cbc");
    if (!CIPHERS.includes(name)) unsupported(`The cipher ${algorithm}`, `there are ${CIPHERS.join(", ")}`)();
    const [, bits, mode] = name.split("-");
    const [secret, start] = [toBytes(key).slice(), toBytes(iv ?? "").slice()];
    if (mode === "gcm" ? start.length === 0 : start.length !== 16)
      throw codedError(TypeError, "ERR_CRYPTO_INVALID_IV", "Invalid initialization vector");
    if (secret.length * 8 !== Number(bits))
      throw codedError(RangeError, "ERR_CRYPTO_INVALID_KEYLEN", "Invalid key length");
    this.#mode = new (Reflect.get(MODES, mode))(secret, start, encrypts);
    this.#encrypts = encrypts;
    this.#tagLength = options?.authTagLength;
    if (this.#tagLength !== undefined) this.#checkTagLength(this.#tagLength);
  }

  /** @type {(data: unknown, inputEncoding?: string, outputEncoding?: string) => unknown} */
  update(data, inputEncoding, outputEncoding) {
    if (this.#hasEnded) throw new Error("Trying to add data in unsupported state");
    const output = asBuffer(this.#mode.update(toBytes(data, inputEncoding)));
    return this.#decoderFor(outputEncoding)?.write(output) ?? output;
  }

  /** @param {string} [outputEncoding] */
  final(outputEncoding) {
    if (this.#hasEnded) throw codedError(Error, "ERR_CRYPTO_INVALID_STATE", "Invalid state");
    this.#hasEnded = true;
    const output = asBuffer(this.#mode.final());
    return this.#decoderFor(outputEncoding)?.end(output) ?? output;
  }

  setAutoPadding(pads = true) {
    if (this.#mode instanceof Cbc) this.#mode.pads = pads;
    return this;
  }

  /** @type {(data: unknown, options?: { encoding?: string }) => this} */
  setAAD(data, options) {
    this.#gcm("setAAD", !this.#hasEnded).additional.push(toBytes(data, options?.encoding).slice());
    return this;
  }

  getAuthTag() {
    const { tag } = this.#gcm("getAuthTag", this.#encrypts && this.#hasEnded);
    return tag && asBuffer(tag.slice(0, this.#tagLength));
  }

  /** @type {(tag: unknown, encoding?: string) => this} */
  setAuthTag(tag, encoding) {
    const [mode, bytes] = [
      this.#gcm("setAuthTag", !this.#encrypts && !this.#hasEnded),
      toBytes(tag, encoding),
    ];
    this.#checkTagLength(bytes.length);
    mode.tag = bytes.slice();
    return this;
  }

  /** @type {(chunk: unknown, encoding: string, done: Function) => void} */
  _transform(chunk, encoding, done) {
    done(null, this.update(chunk, encoding));
  }

  /** @param {Function} done */
  _flush(done) {
    try {
      this.push(this.final());
    } catch (error) {
      return done(error);
    }
    done();
  }

  /** @type {(operation: string, isDue: boolean) => Gcm} */
  #gcm(operation, isDue) {
    if (isDue && this.#mode instanceof Gcm) return this.#mode;
    throw codedError(Error, "ERR_CRYPTO_INVALID_STATE", `Invalid state for operation ${operation}`);
  }

  /** @param {number} length */
  #checkTagLength(length) {
    if (TAG_LENGTHS.includes(length) && length === (this.#tagLength ?? length)) return;
    throw codedError(
      TypeError,
      "ERR_CRYPTO_INVALID_AUTH_TAG",
      `Invalid authentication tag length: ${length}`,
    );
  }

  /** @param {string} [encoding] */
  #decoderFor(encoding) {
    if (!encoding || encoding === "buffer") return undefined;
    this.#decoder ??= new StringDecoder(encoding);
    return this.#decoder;
  }
}
