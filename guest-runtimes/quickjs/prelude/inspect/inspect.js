// `util.inspect`, which gives `console.log` its look.

import { native } from "../native.js";
import { notePrinted } from "../runtime/forgotten-await.js";
import { customInspect, enumerableKeys, kindOf } from "./kinds.js";
import { layOut } from "./layout.js";
import { counted, formatScalar, quote } from "./text.js";

/** @import { Shape } from "./layout.js" */
/** @typedef {Omit<Shape, "entries"> & { contents?: () => string[] }} Outline */

const defaultOptions = {
  depth: 2,
  breakLength: 80,
  /** @type {number | boolean} */
  compact: 3,
  maxArrayLength: 100,
  maxStringLength: 10_000,
  /** @type {boolean | ((a: string, b: string) => number)} */
  sorted: false,
  showHidden: false,
  getters: false,
  customInspect: true,
  numericSeparator: false,
  stylize: (/** @type {string} */ text) => text,
};

/**
 * @param {unknown} value
 * @param {any} [options] Or, in the old form, `showHidden`.
 * @param {number | null} [depth]
 * @returns {string}
 */
export function inspect(value, options, depth) {
  if (options === undefined) return new Inspector(defaultOptions).value(value, 0);
  const merged = { ...defaultOptions };
  const given = typeof options === "object" ? options : { showHidden: options, depth };
  for (const [name, setting] of Object.entries(given ?? {})) {
    if (setting !== undefined) Reflect.set(merged, name, setting ?? Infinity);
  }
  return new Inspector(merged).value(value, 0);
}
inspect.custom = customInspect;
inspect.defaultOptions = defaultOptions;

class Inspector {
  indentation = 0;
  /** The depth of the object that was opened last. */
  latestDepth = 0;
  /** @type {object[]} */
  ancestors = [];
  /** Objects that contain themselves, in the order they were found. @type {object[]} */
  cycles = [];

  /** @param {typeof defaultOptions} options */
  constructor(options) {
    this.options = options;
  }

  /**
   * @param {any} value
   * @param {number} depth
   * @returns {string}
   */
  value(value, depth) {
    if (typeof value === "string") return this.string(value);
    if (Object(value) !== value) return formatScalar(value, this.options.numericSeparator);
    const custom = this.options.customInspect && value[customInspect];
    if (typeof custom === "function" && value.constructor?.prototype !== value) {
      const remaining = this.options.depth - depth;
      const shown = custom.call(value, remaining, { ...this.options, depth: remaining }, inspect);
      if (typeof shown === "string") return this.indent(shown);
      if (shown !== value) return this.value(shown, depth);
    }
    if (!this.ancestors.includes(value)) return this.object(value, depth);
    if (!this.cycles.includes(value)) this.cycles.push(value);
    return `[Circular *${this.cycles.indexOf(value) + 1}]`;
  }

  /** @type {(value: unknown, depth: number) => string} */
  nested(value, depth) {
    this.indentation += 2;
    const text = this.value(value, depth + 1);
    this.indentation -= 2;
    return text;
  }

  /** @param {string} text */
  indent(text) {
    return text.replaceAll("\n", `\n${" ".repeat(this.indentation)}`);
  }

  /** @param {string} whole */
  string(whole) {
    const { maxStringLength, breakLength, compact } = this.options;
    const text = whole.slice(0, maxStringLength);
    const rest =
      whole.length > text.length ? `... ${counted(whole.length - text.length, "more character")}` : "";
    const fits = compact === true || text.length <= Math.max(16, breakLength - this.indentation - 4);
    const lines = fits ? [text] : (text.match(/[^\n]*\n|[^\n]+/g) ?? []);
    return lines.map(quote).join(` +\n${" ".repeat(this.indentation + 2)}`) + rest;
  }

  /** @type {(value: any, depth: number) => string} */
  object(value, depth) {
    const kind = kindOf(value);
    const name = className(value);
    const keys = this.keysOf(value, kind);
    const { contents, ...outline } = this.outline(value, kind, name, depth);
    if (keys.length === 0 && !contents) return outline.base ?? outline.open + outline.close;
    if (depth > this.options.depth) {
      const label = prefix(value, name, kind === "Array" ? "Array" : "Object").trimEnd();
      return name === null ? label : `[${label}]`;
    }

    this.ancestors.push(value);
    this.latestDepth = depth;
    const items = contents?.() ?? [];
    const properties = keys.map((key) => this.property(value, key, depth));
    this.ancestors.pop();

    const { sorted } = this.options;
    const entries = [...items, ...properties];
    if (sorted && !outline.list) entries.sort(sorted === true ? undefined : sorted);
    if (this.cycles.includes(value)) {
      outline.base = `<ref *${this.cycles.indexOf(value) + 1}>${outline.base ? ` ${outline.base}` : ""}`;
    }
    return layOut({ ...outline, entries }, this.options, this.indentation, this.latestDepth - depth);
  }

  /** @type {(value: any, kind: string) => (string | symbol)[]} */
  keysOf(value, kind) {
    const isIndexed = kind === "Array" || kind === "TypedArray" || value instanceof String;
    // Listing every index of a long array would cost more than printing its start.
    if (isIndexed && value.length > 10_000) return [];
    const keys = this.options.showHidden ? Reflect.ownKeys(value) : enumerableKeys(value);
    if (isIndexed) return keys.filter((key) => typeof key !== "string" || !/^(?:0|[1-9]\d*)$/.test(key));
    if (kind !== "Error") return keys;
    const heading = this.error(value, className(value));
    const shown = keys.filter(
      (key) => !(/^(?:name|message|stack)$/.test(String(key)) && heading.includes(value[key])),
    );
    return [
      ...shown,
      ...["cause", "errors"].filter((key) => Object.hasOwn(value, key) && !keys.includes(key)),
    ];
  }

  /** @type {(value: any, kind: string, name: string | null, depth: number) => Outline} */
  outline(value, kind, name, depth) {
    const nested = (/** @type {unknown} */ item) => this.nested(item, depth);
    /** @type {(size?: number, contents?: () => string[]) => Outline} */
    const braces = (size, contents) => ({
      open: `${prefix(value, name, kind, size)}{`,
      close: "}",
      contents,
    });
    const based = (/** @type {string} */ base) => ({ base, open: "{", close: "}" });
    switch (kind) {
      case "Array":
      case "TypedArray": {
        const label = prefix(value, name, kind, value.length);
        const contents = value.length > 0 ? () => this.elements(value, depth) : undefined;
        return { open: label.startsWith("Array(") ? "[" : `${label}[`, close: "]", list: value, contents };
      }
      case "Set":
      case "Map": {
        const entry = kind === "Set" ? nested : (/** @type {any} */ pair) => pair.map(nested).join(" => ");
        const items = () => (kind === "Set" ? Set.prototype.values : Map.prototype.entries).call(value);
        return braces(
          value.size,
          value.size > 0 ? () => this.limited(items(), value.size, entry) : undefined,
        );
      }
      case "MapIterator":
      case "SetIterator": {
        const items = peek(value);
        const arePairs = items.length > 0 && items.every((item) => Array.isArray(item) && item.length === 2);
        const open = `[${kind.slice(0, 3)} ${arePairs ? "Entries" : "Iterator"}] {`;
        return { open, close: "}", contents: () => this.limited(items, items.length, nested) };
      }
      case "WeakMap":
      case "WeakSet":
        return braces(undefined, () => ["<items unknown>"]);
      case "WeakRef":
        return braces(undefined, () => [nested(value.deref())]);
      case "Promise": {
        const [state, result] = native.promiseState(value);
        notePrinted(value, state === 0);
        return braces(undefined, () => [
          state ? `${state === 2 ? "<rejected> " : ""}${nested(result)}` : "<pending>",
        ]);
      }
      case "ArrayBuffer":
        return braces(undefined, () => [
          `[Uint8Contents]: <${hexBytes(new Uint8Array(value), this.options.maxArrayLength)}>`,
          `[byteLength]: ${value.byteLength}`,
        ]);
      case "DataView":
        return braces(undefined, () =>
          ["byteLength", "byteOffset", "buffer"].map((key) => `[${key}]: ${nested(value[key])}`),
        );
      case "Function":
        return based(describeFunction(value, name));
      case "Error":
        return based(this.error(value, name));
      case "RegExp":
        return based(RegExp.prototype.toString.call(value));
      case "Date": {
        const text = Number.isNaN(value.getTime()) ? "Invalid Date" : value.toISOString();
        return based(name === "Date" ? text : prefix(value, name, kind) + text);
      }
      case "Boxed":
        return based(`[${name}: ${this.value(value.valueOf(), depth)}]`);
      default: {
        const label = prefix(value, name, "Object");
        return { open: label === "Object " ? "{" : `${label}{`, close: "}" };
      }
    }
  }

  /** @type {(items: Iterable<any>, size: number, format: (item: any) => string) => string[]} */
  limited(items, size, format) {
    const entries = [];
    for (const item of items) {
      if (entries.length >= this.options.maxArrayLength) break;
      entries.push(format(item));
    }
    return size > entries.length
      ? [...entries, `... ${counted(size - entries.length, "more item")}`]
      : entries;
  }

  /** @type {(list: ArrayLike<unknown>, depth: number) => string[]} */
  elements(list, depth) {
    const entries = [];
    let index = 0;
    while (index < list.length && entries.length < this.options.maxArrayLength) {
      if (index in list) {
        entries.push(this.nested(list[index++], depth));
        continue;
      }
      const hole = index;
      index = Number(Object.keys(list).find((key) => Number(key) > hole) ?? list.length);
      entries.push(`<${counted(index - hole, "empty item")}>`);
    }
    if (index < list.length) entries.push(`... ${counted(list.length - index, "more item")}`);
    return entries;
  }

  /** @type {(owner: any, key: string | symbol, depth: number) => string} */
  property(owner, key, depth) {
    const { value, get, set, enumerable } = Object.getOwnPropertyDescriptor(owner, key) ?? {};
    let label = String(key);
    if (!enumerable) label = `[${label}]`;
    else if (key === "__proto__") label = "['__proto__']";
    else if (typeof key === "string" && !/^[a-zA-Z_]\w*$/.test(key)) label = quote(key);

    if (!get && !set) return `${label}: ${this.nested(value, depth)}`;
    if (owner[Symbol.toStringTag] === "Module") return `${label}: ${this.nested(owner[key], depth)}`;
    const accessor = get && set ? "Getter/Setter" : get ? "Getter" : "Setter";
    if (!get || !this.options.getters) return `${label}: [${accessor}]`;
    const shown = this.nested(owner[key], depth);
    return `${label}: ${Object(owner[key]) === owner[key] ? `[${accessor}] ${shown}` : `[${accessor}: ${shown}]`}`;
  }

  /** @type {(error: any, name: string | null) => string} */
  error(error, name) {
    let stack =
      typeof error.stack === "string" && error.stack ? error.stack : Error.prototype.toString.call(error);
    // A subclass that has set no name of its own is shown under the name of its class.
    const inherited = `${error.name}`;
    if (name && inherited.endsWith("Error") && stack.startsWith(inherited) && !inherited.includes(name)) {
      stack = (name.includes(inherited) ? name : `${name} [${inherited}]`) + stack.slice(inherited.length);
    }
    return this.indent(stack.includes("\n    at ") ? stack : `[${stack}]`);
  }
}

/**
 * Reads what an iterator has left, and gives it the same items to yield again.
 * @param {IterableIterator<unknown>} iterator
 */
function peek(iterator) {
  const items = Array.from(iterator);
  const again = items.values();
  Object.defineProperty(iterator, "next", { value: () => again.next(), configurable: true });
  return items;
}

/**
 * The name of the nearest constructor, or null if there is no prototype.
 * @param {object} value
 */
function className(value) {
  for (let owner = Object.getPrototypeOf(value); owner; owner = Object.getPrototypeOf(owner)) {
    const type = Object.getOwnPropertyDescriptor(owner, "constructor")?.value;
    if (typeof type === "function" && type.name)
      return kindOf(value) === "Generator" ? "Object" : `${type.name}`;
  }
  return Object.getPrototypeOf(value) ? "Object" : null;
}

/**
 * Such as `Map(2) ` or `Object [Generator] `.
 * @param {any} value
 * @param {string | null} name
 * @param {string} fallback
 * @param {number} [size]
 */
function prefix(value, name, fallback, size) {
  const count = size === undefined ? "" : `(${size})`;
  const tag = value[Symbol.toStringTag];
  if (name === null && tag === "Module") return "[Module: null prototype] ";
  const label = name === null ? `[${fallback}${count}: null prototype]` : name + count;
  return typeof tag === "string" &&
    !name?.includes(tag) &&
    !Object.prototype.propertyIsEnumerable.call(value, Symbol.toStringTag)
    ? `${label} [${tag}] `
    : `${label} `;
}

/**
 * @param {Function} value
 * @param {string | null} type
 */
function describeFunction(value, type) {
  if (!/^class\b[^(]*?(?:\{|\bextends\b)/.test(Function.prototype.toString.call(value))) {
    return `[${type ?? "Function"}${value.name ? `: ${value.name}` : " (anonymous)"}]`;
  }
  const parent = Object.getPrototypeOf(value)?.name;
  return `[class ${value.name || "(anonymous)"}${parent ? ` extends ${parent}` : ""}]`;
}

/**
 * @param {Uint8Array} bytes
 * @param {number} limit
 */
export function hexBytes(bytes, limit) {
  const shown = Array.from(bytes.subarray(0, limit), (byte) => byte.toString(16).padStart(2, "0")).join(" ");
  return bytes.length > limit ? `${shown} ... ${counted(bytes.length - limit, "more byte")}` : shown;
}
