// `structuredClone`.

import { kindOf } from "../inspect/kinds.js";

const ERROR_TYPES = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];

/** @type {(value: unknown, options?: { transfer?: ArrayBuffer[] }) => unknown} */
export function structuredClone(value, { transfer = [] } = {}) {
  return clone(value, new Map(transfer.map((buffer) => [buffer, buffer.transfer()])));
}

/** @type {(value: any, copies: Map<unknown, unknown>) => any} */
function clone(value, copies) {
  if (Object(value) !== value && typeof value !== "symbol") return value;
  if (copies.has(value)) return copies.get(value);
  const kind = typeof value === "symbol" ? "Symbol" : kindOf(value);
  const copy = emptyCopy(value, kind, copies);
  copies.set(value, copy);
  if (kind === "Map") for (const [key, item] of value) copy.set(clone(key, copies), clone(item, copies));
  else if (kind === "Set") for (const item of value) copy.add(clone(item, copies));
  else if (kind === "Error") {
    copy.stack = value.stack;
    if ("cause" in value)
      Object.defineProperty(copy, "cause", { value: clone(value.cause, copies), writable: true });
  } else if (kind === "Object" || kind === "Array") {
    for (const key of Object.keys(value)) {
      const item = clone(value[key], copies);
      if (key !== "__proto__") copy[key] = item;
      else
        Object.defineProperty(copy, key, {
          value: item,
          writable: true,
          enumerable: true,
          configurable: true,
        });
    }
  }
  return copy;
}

/** @type {(value: any, kind: string, copies: Map<unknown, unknown>) => any} */
function emptyCopy(value, kind, copies) {
  switch (kind) {
    case "Object":
      return {};
    case "Array":
      return Array(value.length);
    case "Map":
      return new Map();
    case "Set":
      return new Set();
    case "Date":
      return new Date(value.getTime());
    case "RegExp":
      return new RegExp(value.source, value.flags);
    case "Boxed":
      return Object(value.valueOf());
    case "ArrayBuffer":
      return value.slice(0);
    case "DataView":
    case "TypedArray": {
      const View = Reflect.get(globalThis, value[Symbol.toStringTag]);
      return new View(clone(value.buffer, copies), value.byteOffset, value.length ?? value.byteLength);
    }
    case "Error":
      return new (ERROR_TYPES.find((Type) => Type.name === value.name) ?? Error)(value.message);
    default: {
      const shown = kind === "Function" || kind === "Symbol" ? String(value) : `#<${kind}>`;
      throw new DOMException(`${shown} could not be cloned.`, "DataCloneError");
    }
  }
}
