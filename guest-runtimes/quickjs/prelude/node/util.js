// `node:util`.

import { formatValues } from "../inspect/format.js";
import { inspect } from "../inspect/inspect.js";
import { kindOf } from "../inspect/kinds.js";
import { TERMINAL_CODES } from "../inspect/text.js";
import { codedError, requireFunction } from "../runtime/errors.js";
import { TextDecoder, TextEncoder } from "../web/encoding.js";
import { deepEqual } from "./deep-equal.js";
import { parseEnv } from "./env-files.js";
import { MIMEParams, MIMEType } from "./mime-type.js";
import { nextTick, process } from "./process.js";
import { styleText } from "./style-text.js";
import { customPromisify } from "./timers.js";

/** @param {any} original */
function promisify(original) {
  requireFunction("original", original);
  /** @this {unknown} */
  function promised(/** @type {unknown[]} */ ...args) {
    return new Promise((resolve, reject) => {
      original.call(this, ...args, (/** @type {unknown} */ error, /** @type {unknown} */ value) =>
        error ? reject(error) : resolve(value),
      );
    });
  }
  return Reflect.get(original, customPromisify) ?? promised;
}
promisify.custom = customPromisify;

/** @param {(...args: unknown[]) => Promise<unknown>} original */
function callbackify(original) {
  /** @this {unknown} */
  return function (/** @type {unknown[]} */ ...args) {
    const done = args.pop();
    original.apply(this, args).then(
      (value) => nextTick(done, null, value),
      (error) => nextTick(done, error),
    );
  };
}

/** @typedef {{ type: string, short?: string, multiple?: boolean, default?: unknown }} Flag */

/** @param {{ args?: string[], options?: Record<string, Flag>, strict?: boolean, allowPositionals?: boolean }} config */
function parseArgs({
  args = process.argv.slice(2),
  options = {},
  strict = true,
  allowPositionals = !strict,
} = {}) {
  const [values, rest] = [Object.create(null), [...args]];
  /** @type {string[]} */
  const positionals = [];
  /** @type {(code: string, message: string) => void} */
  const refuse = (code, message) => {
    if (strict) throw codedError(TypeError, `ERR_PARSE_ARGS_${code}`, message);
  };
  /** @type {(name: string, written: string, inline?: string) => void} */
  const store = (name, written, inline) => {
    const flag = Object.hasOwn(options, name) ? options[name] : undefined;
    if (!flag) refuse("UNKNOWN_OPTION", `Unknown option '${written}'`);
    const value = inline ?? (flag?.type === "string" ? rest.shift() : true);
    if (value === undefined) refuse("INVALID_OPTION_VALUE", `Option '${written} <value>' argument missing`);
    values[name] = flag?.multiple ? [...(values[name] ?? []), value] : (value ?? true);
  };
  for (let arg = rest.shift(); arg !== undefined; arg = rest.shift()) {
    if (arg === "--") positionals.push(...rest.splice(0));
    else if (arg.startsWith("--")) {
      const [written, inline] = arg.split(/=(.*)/s);
      store(written.slice(2), written, inline);
    } else if (/^-./.test(arg)) {
      const [letter, tail] = [arg[1], arg.slice(2)];
      const name = Object.keys(options).find((name) => options[name].short === letter) ?? letter;
      const takesTail = options[name]?.type === "string";
      if (tail && !takesTail) rest.unshift(`-${tail}`);
      store(name, `-${letter}`, (takesTail && tail) || undefined);
    } else positionals.push(arg);
  }
  if (positionals.length > 0 && !allowPositionals) {
    refuse(
      "UNEXPECTED_POSITIONAL",
      `Unexpected argument '${positionals[0]}'. This command does not take positional arguments`,
    );
  }
  for (const [name, flag] of Object.entries(options))
    if (flag.default !== undefined) values[name] ??= flag.default;
  return { values, positionals };
}

const KINDS = `Date RegExp Map Set MapIterator SetIterator WeakMap WeakSet Promise Proxy ArrayBuffer DataView
  TypedArray`.split(/\s+/);
const TAGS =
  `Int8Array Uint8Array Uint8ClampedArray Int16Array Uint16Array Int32Array Uint32Array Float16Array
  Float32Array Float64Array BigInt64Array BigUint64Array SharedArrayBuffer`.split(/\s+/);
const BOXES = ["Number", "String", "Boolean", "BigInt", "Symbol"];

/** @type {(kind: string) => (value: unknown) => boolean} */
const is = (kind) => (value) => kindOf(value) === kind;
/** @type {(tag: RegExp) => (value: unknown) => boolean} */
const isTagged = (tag) => (value) => tag.test(Object.prototype.toString.call(value));
/** @type {(tag: string) => (value: unknown) => boolean} */
const isBoxed = (tag) => (value) =>
  kindOf(value) === "Boxed" && typeof Object(value).valueOf() === tag.toLowerCase();

export const util = {
  inspect,
  promisify,
  callbackify,
  parseArgs,
  parseEnv,
  MIMEType,
  MIMEParams,
  TextEncoder,
  TextDecoder,
  format: (/** @type {unknown[]} */ ...values) => formatValues(values),
  formatWithOptions: (/** @type {object} */ options, /** @type {unknown[]} */ ...values) =>
    formatValues(values, options),
  /** @type {(a: unknown, b: unknown) => boolean} */
  isDeepStrictEqual: (a, b) => deepEqual(a, b, true),
  stripVTControlCharacters: (/** @type {string} */ text) => text.replace(TERMINAL_CODES, ""),
  styleText,
  /** @type {(child: Function, parent: Function) => void} */
  inherits(child, parent) {
    Object.defineProperty(child, "super_", { value: parent, writable: true, configurable: true });
    Object.setPrototypeOf(child.prototype, parent.prototype);
  },
  isArray: Array.isArray,
  _extend: Object.assign,
  toUSVString: (/** @type {unknown} */ text) => `${text}`.toWellFormed(),
  /** Node's is silent too, unless `NODE_DEBUG` was set when it started. */
  debuglog: () => Object.assign(() => {}, { enabled: false }),
  /** @type {(original: Function, message: string) => Function} */
  deprecate(original, message) {
    let hasWarned = false;
    /** @this {unknown} */
    function deprecated(/** @type {unknown[]} */ ...args) {
      if (!hasWarned) process.emitWarning(message);
      hasWarned = true;
      return new.target ? Reflect.construct(original, args, new.target) : original.apply(this, args);
    }
    return Object.assign(deprecated, { prototype: original.prototype });
  },
  types: {
    ...Object.fromEntries(KINDS.map((kind) => [`is${kind}`, is(kind)])),
    isNativeError: is("Error"),
    isBoxedPrimitive: is("Boxed"),
    isGeneratorObject: is("Generator"),
    isAnyArrayBuffer: is("ArrayBuffer"),
    isArrayBufferView: ArrayBuffer.isView,
    ...Object.fromEntries(TAGS.map((tag) => [`is${tag}`, isTagged(new RegExp(` ${tag}]`))])),
    ...Object.fromEntries(BOXES.map((tag) => [`is${tag}Object`, isBoxed(tag)])),
    isArgumentsObject: isTagged(/ Arguments\]/),
    isModuleNamespaceObject: isTagged(/ Module\]/),
    isAsyncFunction: isTagged(/ Async(?:Generator)?Function\]/),
    isGeneratorFunction: isTagged(/GeneratorFunction\]/),
  },
};
