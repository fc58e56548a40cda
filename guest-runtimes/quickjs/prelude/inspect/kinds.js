// What an object really is, whatever its prototype claims.

import { native } from "../native.js";

export const customInspect = Symbol.for("nodejs.util.inspect.custom");

const TYPED_ARRAYS = [
  Int8Array,
  Uint8Array,
  Uint8ClampedArray,
  Int16Array,
  Uint16Array,
  Int32Array,
  Uint32Array,
  BigInt64Array,
  BigUint64Array,
  Float16Array,
  Float32Array,
  Float64Array,
];

/** @type {Record<string, unknown[]>} */
const SAMPLES = {
  Array: [[]],
  Error: [new Error(), new DOMException()],
  Date: [new Date(0)],
  RegExp: [/sample/],
  Map: [new Map()],
  Set: [new Set()],
  MapIterator: [new Map().keys()],
  SetIterator: [new Set().keys()],
  WeakMap: [new WeakMap()],
  WeakSet: [new WeakSet()],
  WeakRef: [new WeakRef(Object)],
  Promise: [Promise.resolve()],
  Proxy: [new Proxy({}, {})],
  ArrayBuffer: [new ArrayBuffer(0)],
  DataView: [new DataView(new ArrayBuffer(0))],
  TypedArray: TYPED_ARRAYS.map((Type) => new Type()),
  Boxed: [0, "", true, 0n, Symbol.iterator].map(Object),
  Generator: [(function* () {})(), (async function* () {})()],
};

const KINDS = new Map(
  Object.entries(SAMPLES).flatMap(([kind, samples]) =>
    samples.map((sample) => [native.classId(sample), kind]),
  ),
);

/**
 * A key of `SAMPLES`, or else "Function" or "Object".
 * @param {unknown} value
 */
export function kindOf(value) {
  if (typeof value === "function") return "Function";
  const kind = KINDS.get(native.classId(value)) ?? "Object";
  return kind === "Proxy" && Array.isArray(value) ? "Array" : kind;
}

/**
 * The own enumerable string and symbol keys.
 * @param {object} value
 * @returns {(string | symbol)[]}
 */
export function enumerableKeys(value) {
  const symbols = Object.getOwnPropertySymbols(value);
  if (symbols.length === 0) return Object.keys(value);
  return [
    ...Object.keys(value),
    ...symbols.filter((key) => Object.prototype.propertyIsEnumerable.call(value, key)),
  ];
}
