// AES in the modes that `node:crypto` and Web Crypto share.

import { native } from "../native.js";
import { codedError } from "../runtime/errors.js";
import { joinBytes } from "./string-decoder.js";

const BLOCK = 16;

export class Ctr {
  #key;
  #counter;
  #offset = 0;

  /**
   * @param {Uint8Array} key
   * @param {Uint8Array} counter
   */
  constructor(key, counter) {
    this.#key = key;
    this.#counter = counter;
  }

  /** @param {Uint8Array} input */
  update(input) {
    this.#offset += input.length;
    return native.aes("ctr128", this.#key, this.#counter, input, this.#offset - input.length);
  }

  final() {
    return new Uint8Array();
  }
}

export class Cbc {
  pads = true;
  #key;
  #previous;
  #encrypts;
  #held = new Uint8Array();

  /**
   * @param {Uint8Array} key
   * @param {Uint8Array} iv
   * @param {boolean} encrypts
   */
  constructor(key, iv, encrypts) {
    this.#key = key;
    this.#previous = iv;
    this.#encrypts = encrypts;
  }

  /** @param {Uint8Array} input */
  update(input) {
    const bytes = joinBytes([this.#held, input]);
    // The last block may turn out to be the one with the padding.
    const kept = bytes.length % BLOCK || (this.pads && !this.#encrypts ? Math.min(BLOCK, bytes.length) : 0);
    this.#held = bytes.slice(bytes.length - kept);
    return this.#convert(bytes.subarray(0, bytes.length - kept));
  }

  final() {
    const missing = BLOCK - this.#held.length;
    if (this.pads && this.#encrypts) return this.update(new Uint8Array(missing).fill(missing));
    if (this.#held.length !== (this.pads ? BLOCK : 0))
      throw codedError(
        Error,
        "ERR_OSSL_WRONG_FINAL_BLOCK_LENGTH",
        `${PROVIDER}6B:${ROUTINES}wrong final block length`,
      );
    const last = this.#convert(this.#held);
    if (!this.pads) return last;
    const count = last[BLOCK - 1];
    if (count < 1 || count > BLOCK || last.subarray(-count).some((byte) => byte !== count))
      throw codedError(Error, "ERR_OSSL_BAD_DECRYPT", `${PROVIDER}64:${ROUTINES}bad decrypt`);
    return last.slice(0, -count);
  }

  /** @param {Uint8Array} blocks */
  #convert(blocks) {
    const output = native.aes(
      this.#encrypts ? "cbc-encrypt" : "cbc-decrypt",
      this.#key,
      this.#previous,
      blocks,
      0,
    );
    if (blocks.length > 0) this.#previous = (this.#encrypts ? output : blocks).slice(-BLOCK);
    return output;
  }
}

/** OpenSSL's messages, which scripts print. */
const [PROVIDER, ROUTINES] = ["error:1C8000", "Provider routines::"];

/** NIST SP 800-38D. */
export class Gcm {
  /** Made by encrypting, and needed for decrypting. @type {Uint8Array | undefined} */
  tag;
  /** Authenticated, and not encrypted. @type {Uint8Array[]} */
  additional = [];
  #key;
  #hashKey;
  #counter;
  #encrypts;
  /** @type {Uint8Array[]} */
  #ciphertext = [];
  /** The first block of the stream is kept for the tag. */
  #offset = BLOCK;

  /**
   * @param {Uint8Array} key
   * @param {Uint8Array} iv
   * @param {boolean} encrypts
   */
  constructor(key, iv, encrypts) {
    this.#key = key;
    this.#encrypts = encrypts;
    this.#hashKey = new Ctr(key, new Uint8Array(BLOCK)).update(new Uint8Array(BLOCK));
    this.#counter = iv.length === 12 ? Uint8Array.of(...iv, 0, 0, 0, 1) : this.#hash(new Uint8Array(), iv);
  }

  /** @param {Uint8Array} input */
  update(input) {
    const output = native.aes("ctr32", this.#key, this.#counter, input, this.#offset);
    this.#offset += input.length;
    this.#ciphertext.push(new Uint8Array(this.#encrypts ? output : input));
    return output;
  }

  final() {
    const hash = this.#hash(joinBytes(this.additional), joinBytes(this.#ciphertext));
    const tag = native.aes("ctr32", this.#key, this.#counter, hash, 0);
    if (this.#encrypts) this.tag = tag;
    else if (!this.tag?.length || this.tag.reduce((bits, byte, at) => bits | (byte ^ tag[at]), 0) !== 0)
      throw new Error("Unsupported state or unable to authenticate data");
    return new Uint8Array();
  }

  /** @type {(first: Uint8Array, second: Uint8Array) => Uint8Array} */
  #hash(first, second) {
    const lengths = new DataView(new ArrayBuffer(BLOCK));
    lengths.setBigUint64(0, BigInt(first.length * 8));
    lengths.setBigUint64(8, BigInt(second.length * 8));
    return native.ghash(this.#hashKey, [first, second, new Uint8Array(lengths.buffer)]);
  }
}

export const TAG_LENGTHS = [4, 8, 12, 13, 14, 15, 16];
