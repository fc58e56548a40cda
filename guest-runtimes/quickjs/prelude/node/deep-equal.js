// Deep equality, as `node:assert` and `util.isDeepStrictEqual` define it.

import { enumerableKeys, kindOf } from "../inspect/kinds.js";
import { URL } from "../web/url.js";
import { toBytes } from "./encodings.js";

/** @typedef {(a: any, b: any) => boolean} Equal */

/**
 * @param {unknown} left
 * @param {unknown} right
 * @param {boolean} strict Whether primitives and prototypes must be identical.
 */
export function deepEqual(left, right, strict) {
  /** The pairs being compared, which count as equal if they come up again. @type {[object, object][]} */
  const open = [];

  /** @type {Equal} */
  function equal(a, b) {
    if (Object.is(a, b)) return true;
    const [aIsObject, bIsObject] = [a, b].map((it) => typeof it === "object" && it !== null);
    // biome-ignore lint/suspicious/noDoubleEquals: this is what loose means
    if (!aIsObject || !bIsObject) return !strict && !aIsObject && !bIsObject && a == b;
    if (kindOf(a) !== kindOf(b) || (strict && Object.getPrototypeOf(a) !== Object.getPrototypeOf(b)))
      return false;
    if (open.some((pair) => pair[0] === a && pair[1] === b)) return true;
    open.push([a, b]);
    const [aKeys, bKeys] = [a, b].map((it) => (strict ? enumerableKeys(it) : Object.keys(it)));
    const same =
      aKeys.length === bKeys.length &&
      sameContents(a, b, equal) &&
      aKeys.every((key) => Object.hasOwn(b, key) && equal(a[key], b[key]));
    open.pop();
    return same;
  }
  return equal(left, right);
}

/**
 * Compares what is not held in enumerable properties.
 * @type {(a: any, b: any, equal: Equal) => boolean}
 */
function sameContents(a, b, equal) {
  switch (kindOf(a)) {
    case "Array":
      return a.length === b.length;
    case "Date":
    case "Boxed":
      return Object.is(a.valueOf(), b.valueOf());
    case "RegExp":
      return `${a}` === `${b}`;
    case "Error":
      return ["name", "message", "cause", "errors"].every((key) => equal(a[key], b[key]));
    case "ArrayBuffer":
    case "DataView":
      return toBytes(a).toHex() === toBytes(b).toHex();
    case "Set":
      return a.size === b.size && pairUp([...a.difference(b)], [...b.difference(a)], equal);
    case "Map": {
      const differing = [...a].filter(([key, value]) => !(b.has(key) && equal(value, b.get(key))));
      const keys = new Set(differing.map(([key]) => key));
      return (
        a.size === b.size &&
        pairUp(
          differing,
          [...b].filter(([key]) => keys.has(key) || !a.has(key)),
          equal,
        )
      );
    }
    case "WeakMap":
    case "WeakSet":
    case "Promise":
      return false;
    default:
      return !(a instanceof URL) || `${a}` === `${b}`;
  }
}

/** @type {(items: unknown[], others: unknown[], equal: Equal) => boolean} */
function pairUp(items, others, equal) {
  return items.every((item) => {
    const index = others.findIndex((other) => equal(item, other));
    return index >= 0 && others.splice(index, 1);
  });
}
