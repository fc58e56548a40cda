// Hashes, and the constructions on them that `node:crypto` and Web Crypto share.

import { native } from "../native.js";
import { joinBytes } from "./string-decoder.js";

/** @type {Record<string, number>} */
export const BLOCK_SIZES = { md5: 64, sha1: 64, sha224: 64, sha256: 64, sha384: 128, sha512: 128 };

/** @param {unknown} name Such as "SHA-256". */
export function digestName(name) {
  const key = `${name}`.toLowerCase().replace("-", "");
  if (Object.hasOwn(BLOCK_SIZES, key)) return key;
  throw new Error(`Digest method not supported: ${name}. There are ${Object.keys(BLOCK_SIZES).join(", ")}.`);
}

/**
 * @param {string} algorithm
 * @param {Uint8Array} key
 * @returns {(message: Uint8Array) => Uint8Array<ArrayBuffer>}
 */
export function hmac(algorithm, key) {
  const block = new Uint8Array(BLOCK_SIZES[algorithm]);
  block.set(key.length > block.length ? native.digest(algorithm, key) : key);
  const [inner, outer] = [0x36, 0x5c].map((pad) => block.map((byte) => byte ^ pad));
  return (message) =>
    native.digest(algorithm, joinBytes([outer, native.digest(algorithm, joinBytes([inner, message]))]));
}

/** @type {(algorithm: string, password: Uint8Array, salt: Uint8Array, rounds: number, length: number) => Uint8Array<ArrayBuffer>} */
export function pbkdf2(algorithm, password, salt, rounds, length) {
  const sign = hmac(algorithm, password);
  const blocks = [];
  for (let made = 0; made < length; made += blocks[0].length) {
    const number = new DataView(new ArrayBuffer(4));
    number.setUint32(0, blocks.length + 1);
    let link = sign(joinBytes([salt, new Uint8Array(number.buffer)]));
    const block = link.slice();
    for (let round = 1; round < rounds; round++) {
      link = sign(link);
      for (let at = 0; at < block.length; at++) block[at] ^= link[at];
    }
    blocks.push(block);
  }
  return joinBytes(blocks).slice(0, length);
}

/** @type {(algorithm: string, secret: Uint8Array, salt: Uint8Array, info: Uint8Array, length: number) => Uint8Array<ArrayBuffer>} */
export function hkdf(algorithm, secret, salt, info, length) {
  const sign = hmac(algorithm, hmac(algorithm, salt)(secret));
  /** @type {Uint8Array[]} */
  const blocks = [];
  for (let made = 0; made < length; made += blocks[0].length) {
    if (blocks.length === 255) throw new RangeError("Invalid key length");
    blocks.push(sign(joinBytes([...blocks.slice(-1), info, Uint8Array.of(blocks.length + 1)])));
  }
  return joinBytes(blocks).slice(0, length);
}
