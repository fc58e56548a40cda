// Values to JSON. What `JSON.stringify` would change is converted without loss, or refused.

import { types } from "node:util";

class Unfit extends Error {
  path = "";
}

/**
 * @param {unknown} value
 * @param {string} name Starts the path in an error.
 */
export function encode(value, name = "") {
  try {
    return write(value ?? null, []);
  } catch (error) {
    if (!(error instanceof Unfit)) throw error;
    const path = (name + error.path).replace(/^\./, "");
    throw new TypeError(`\`${path}\` is ${error.message}, which JSON cannot hold`);
  }
}

/**
 * @param {unknown} value
 * @param {object[]} parents
 * @returns {string}
 */
function write(value, parents) {
  switch (typeof value) {
    case "string":
      return JSON.stringify(value.toWellFormed());
    case "number":
      if (!Number.isFinite(value)) throw new Unfit(String(value));
      // As plain digits it would pass for an exact integer.
      return Math.abs(value) > Number.MAX_SAFE_INTEGER ? value.toExponential() : String(value);
    case "bigint":
    case "boolean":
      return String(value);
    case "object": {
      if (value === null) return "null";
      if (parents.includes(value)) throw new Unfit("a circular reference");
      parents.push(value);
      const json = writeObject(value, parents);
      parents.pop();
      return json;
    }
    default:
      throw new Unfit(value === undefined ? "undefined" : `a ${typeof value}`);
  }
}

/**
 * @param {any} value
 * @param {object[]} parents
 */
function writeObject(value, parents) {
  if (Array.isArray(value)) return writeItems(value, parents);
  const prototype = Object.getPrototypeOf(value);
  if (prototype === Object.prototype && !value.toJSON) return writeEntries(Object.entries(value), parents);

  if (types.isAnyArrayBuffer(value)) return `"${Buffer.from(value).toString("base64")}"`;
  if (types.isUint8Array(value) || types.isDataView(value)) {
    return `"${Buffer.from(value.buffer, value.byteOffset, value.byteLength).toString("base64")}"`;
  }
  if (types.isTypedArray(value) || types.isSet(value)) return writeItems([...value], parents);
  if (types.isMap(value)) return writeEntries(entriesOfMap(value), parents);
  if (types.isDate(value) && Number.isNaN(value.getTime())) throw new Unfit("an invalid Date");
  if (typeof value.toJSON === "function") return write(value.toJSON(), parents);

  const entries = Object.entries(value);
  const isInstance = prototype !== null && Object.getPrototypeOf(prototype) !== null;
  const keepsItsDataElsewhere =
    Object.prototype.toString.call(value) !== "[object Object]" ||
    Symbol.iterator in value ||
    Symbol.asyncIterator in value ||
    (isInstance && entries.length === 0);
  if (keepsItsDataElsewhere) {
    throw new Unfit(`an instance of ${value[Symbol.toStringTag] ?? value.constructor?.name}`);
  }
  return writeEntries(entries, parents);
}

/**
 * @param {Map<unknown, unknown>} map
 * @returns {[string, unknown][]}
 */
function entriesOfMap(map) {
  const keys = new Set();
  return Array.from(map, ([key, value]) => {
    if (!["string", "number", "bigint", "boolean"].includes(typeof key)) {
      throw new Unfit("a Map with a key that is not a string or a number");
    }
    if (keys.has(String(key))) throw new Unfit(`a Map with two keys that read "${key}"`);
    keys.add(String(key));
    return [String(key), value];
  });
}

/**
 * @param {unknown[]} items
 * @param {object[]} parents
 */
function writeItems(items, parents) {
  let json = "";
  for (let index = 0; index < items.length; index++) {
    json += `${index ? "," : ""}${writeChild(index, items[index], parents)}`;
  }
  return `[${json}]`;
}

/**
 * @param {[string, unknown][]} entries
 * @param {object[]} parents
 */
function writeEntries(entries, parents) {
  let json = "";
  for (const [key, value] of entries) {
    if (value !== undefined)
      json += `${json && ","}${write(key, parents)}:${writeChild(key, value, parents)}`;
  }
  return `{${json}}`;
}

/**
 * @param {string | number} key
 * @param {unknown} value
 * @param {object[]} parents
 */
function writeChild(key, value, parents) {
  try {
    return write(value, parents);
  } catch (error) {
    if (error instanceof Unfit) error.path = (typeof key === "number" ? `[${key}]` : `.${key}`) + error.path;
    throw error;
  }
}
