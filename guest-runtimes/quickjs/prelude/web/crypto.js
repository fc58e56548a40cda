// Web Crypto: digests, HMAC, derived keys, AES and random values.

import { native } from "../native.js";
import { Cbc, Gcm, TAG_LENGTHS } from "../node/aes.js";
import { BLOCK_SIZES, digestName, hkdf, hmac, pbkdf2 } from "../node/digests.js";
import { toBytes } from "../node/encodings.js";
import { joinBytes } from "../node/string-decoder.js";
import { unsupported } from "../runtime/absent.js";

const MAX_RANDOM_BYTES = 65536;
const ABSENT = ["wrapKey", "unwrapKey"];
const KEY_KINDS = ["HMAC", "PBKDF2", "HKDF", "AES-GCM", "AES-CBC"];

/** @type {WeakMap<object, Uint8Array>} */
const secrets = new WeakMap();

/** @type {(algorithm: any) => string} */
const nameOf = (algorithm) => `${algorithm?.name ?? algorithm}`.toUpperCase();

/** @type {(key: any, name: string) => Uint8Array} */
function secretOf(key, name) {
  const secret = secrets.get(key);
  if (!secret || key.algorithm.name !== name)
    throw new DOMException(`The key is not for ${name}`, "InvalidAccessError");
  return secret;
}

/** @type {(algorithm: unknown, key: any, data: unknown) => Uint8Array<ArrayBuffer>} */
const sign = (algorithm, key, data) =>
  hmac(digestName(key.algorithm.hash?.name), secretOf(key, nameOf(algorithm)))(toBytes(data));

/** @type {(format: string, data: unknown, algorithm: any, extractable: boolean, usages: string[]) => object} */
function makeKey(format, data, algorithm, extractable, usages) {
  const name = nameOf(algorithm);
  if (format !== "raw" || !KEY_KINDS.includes(name)) unsupported(`A ${format} ${name} key`)();
  const secret = toBytes(data).slice();
  if (name.startsWith("AES") && ![16, 24, 32].includes(secret.length))
    throw new DOMException("Invalid key length", "DataError");
  const length = name.endsWith("KDF") || name === "PBKDF2" ? undefined : { length: secret.length * 8 };
  const hash = algorithm.hash && { hash: { name: nameOf(algorithm.hash) } };
  const key = { type: "secret", extractable, algorithm: { name, ...hash, ...length }, usages };
  secrets.set(key, secret);
  return key;
}

/** @type {(algorithm: any) => number} */
function keyBits(algorithm) {
  const name = nameOf(algorithm);
  if (!KEY_KINDS.includes(name)) unsupported(`A ${name} key`)();
  return algorithm.length ?? BLOCK_SIZES[digestName(nameOf(algorithm.hash))] * 8;
}

/** @type {(algorithm: any, key: object, bits: number) => Uint8Array<ArrayBuffer>} */
function derive(algorithm, key, bits) {
  const [name, { hash, salt, info, iterations }] = [nameOf(algorithm), algorithm];
  const [digest, secret] = [digestName(nameOf(hash)), secretOf(key, name)];
  if (name === "HKDF") return hkdf(digest, secret, toBytes(salt), toBytes(info), bits / 8);
  return pbkdf2(digest, secret, toBytes(salt), iterations, bits / 8);
}

/**
 * GCM's tag follows its ciphertext.
 * @type {(encrypts: boolean, algorithm: any, key: object, data: Uint8Array) => ArrayBuffer}
 */
function convert(encrypts, algorithm, key, data) {
  const name = nameOf(algorithm);
  if (!name.startsWith("AES")) unsupported(`Encryption with ${name}`)();
  const [secret, iv, tagLength] = [
    secretOf(key, name),
    toBytes(algorithm.iv),
    (algorithm.tagLength ?? 128) / 8,
  ];
  try {
    if (name === "AES-CBC") {
      const mode = new Cbc(secret, iv, encrypts);
      return joinBytes([mode.update(data), mode.final()]).buffer;
    }
    if (!TAG_LENGTHS.includes(tagLength) || (!encrypts && data.length < tagLength))
      throw new RangeError("Invalid tag length");
    const mode = new Gcm(secret, iv, encrypts);
    mode.additional.push(toBytes(algorithm.additionalData ?? ""));
    if (!encrypts) mode.tag = data.subarray(-tagLength);
    const output = [mode.update(encrypts ? data : data.subarray(0, -tagLength)), mode.final()];
    return joinBytes(encrypts && mode.tag ? [...output, mode.tag.subarray(0, tagLength)] : output).buffer;
  } catch (cause) {
    const error = new DOMException("The operation failed for an operation-specific reason", "OperationError");
    throw Object.assign(error, { cause });
  }
}

const subtle = {
  ...Object.fromEntries(ABSENT.map((name) => [name, async () => unsupported(`crypto.subtle.${name}`)()])),
  /** @type {(algorithm: unknown, data: unknown) => Promise<ArrayBuffer>} */
  digest: async (algorithm, data) => native.digest(digestName(nameOf(algorithm)), toBytes(data)).buffer,
  /** @type {(...args: Parameters<typeof makeKey>) => Promise<object>} */
  importKey: async (...args) => makeKey(...args),
  /** @type {(format: string, key: any) => Promise<ArrayBufferLike>} */
  async exportKey(format, key) {
    if (format !== "raw") unsupported(`A ${format} key`)();
    if (!key.extractable) throw new DOMException("key is not extractable", "InvalidAccessError");
    return secretOf(key, key.algorithm.name).slice().buffer;
  },
  /** @type {(algorithm: any, extractable: boolean, usages: string[]) => Promise<object>} */
  generateKey: async (algorithm, extractable, usages) =>
    makeKey("raw", native.randomBytes(keyBits(algorithm) / 8), algorithm, extractable, usages),
  /** @type {(how: any, key: object, algorithm: any, extractable: boolean, usages: string[]) => Promise<object>} */
  deriveKey: async (how, key, algorithm, extractable, usages) =>
    makeKey("raw", derive(how, key, keyBits(algorithm)), algorithm, extractable, usages),
  /** @type {(algorithm: any, key: object, data: unknown) => Promise<ArrayBuffer>} */
  encrypt: async (algorithm, key, data) => convert(true, algorithm, key, toBytes(data)),
  /** @type {(algorithm: any, key: object, data: unknown) => Promise<ArrayBuffer>} */
  decrypt: async (algorithm, key, data) => convert(false, algorithm, key, toBytes(data)),
  /** @type {(algorithm: unknown, key: object, data: unknown) => Promise<ArrayBuffer>} */
  sign: async (algorithm, key, data) => sign(algorithm, key, data).buffer,
  /** @type {(algorithm: unknown, key: object, signature: unknown, data: unknown) => Promise<boolean>} */
  verify: async (algorithm, key, signature, data) =>
    sign(algorithm, key, data).toHex() === toBytes(signature).toHex(),
  /** @type {(algorithm: any, key: object, bits: number) => Promise<ArrayBuffer>} */
  deriveBits: async (algorithm, key, bits) => derive(algorithm, key, bits).buffer,
};

export const crypto = {
  subtle,
  /** @param {ArrayBufferView} target */
  getRandomValues(target) {
    // Filling a copy, or floats with any bits at all, would leave a secret that is not one.
    if (
      !ArrayBuffer.isView(target) ||
      !/^(?:Big)?(?:Int|Uint)/.test(Reflect.get(target, Symbol.toStringTag))
    ) {
      throw new DOMException("The data argument must be an integer-type TypedArray", "TypeMismatchError");
    }
    if (target.byteLength > MAX_RANDOM_BYTES) {
      throw new DOMException("The requested length exceeds 65,536 bytes", "QuotaExceededError");
    }
    toBytes(target).set(native.randomBytes(target.byteLength));
    return target;
  },
  randomUUID() {
    const bytes = native.randomBytes(16);
    bytes[6] = (bytes[6] & 0x0f) | 0x40;
    bytes[8] = (bytes[8] & 0x3f) | 0x80;
    return bytes.toHex().replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  },
};
