// `URL` and `URLSearchParams`. The engine does the parsing.

import { inspect } from "../inspect/inspect.js";
import { customInspect } from "../inspect/kinds.js";
import { native } from "../native.js";
import { codec } from "../node/encodings.js";
import { codedError } from "../runtime/errors.js";

/** @typedef {[name: string, value: string]} Pair */

/** @param {unknown} value */
const text = (value) => `${value}`.toWellFormed();

/**
 * Unlike `decodeURIComponent`, it accepts anything.
 * @param {string} encoded
 */
export const percentDecode = (encoded) =>
  encoded.replace(/(?:%[\da-f]{2})+/gi, (run) => codec().decode(Uint8Array.fromHex(run.replaceAll("%", ""))));

/** @param {string} plain */
const formEncode = (plain) =>
  encodeURIComponent(plain).replace(/[!'()~]|%20/g, (match) =>
    match === "%20" ? "+" : `%${match.charCodeAt(0).toString(16).toUpperCase()}`,
  );

/** @type {(query: string) => Pair[]} */
const parseQuery = (query) =>
  query
    .replace(/^\?/, "")
    .split("&")
    .filter(Boolean)
    .map((field) => {
      const [name, value = ""] = field.replaceAll("+", " ").split(/=(.*)/s);
      return [percentDecode(name), percentDecode(value)];
    });

/** Loads a URL's query into its parameters, and has them report changes. @type {(params: URLSearchParams, query: string, changed: () => void) => void} */
let attach;

export class URLSearchParams {
  /** @type {Pair[]} */
  #pairs;
  #changed = () => {};

  static {
    attach = (params, query, changed) => {
      params.#pairs = parseQuery(query);
      params.#changed = changed;
    };
  }

  /** @param {any} [init] */
  constructor(init) {
    if (Object(init) !== init) this.#pairs = parseQuery(text(init ?? ""));
    else {
      this.#pairs = Array.from(
        init[Symbol.iterator] ? init : Object.entries(init),
        (/** @type {any} */ pair) => {
          if (typeof pair === "object" && pair?.length === 2) return [text(pair[0]), text(pair[1])];
          throw codedError(
            TypeError,
            "ERR_INVALID_TUPLE",
            "Each query pair must be an iterable [name, value] tuple",
          );
        },
      );
    }
  }

  get size() {
    return this.#pairs.length;
  }

  /** @type {(name: unknown, value: unknown) => void} */
  append(name, value) {
    this.#pairs.push([text(name), text(value)]);
    this.#changed();
  }

  /** @type {(name: unknown, value: unknown) => void} */
  set(name, value) {
    const named = matching(name);
    const first = this.#pairs.findIndex(named);
    this.#pairs = this.#pairs.filter((pair) => !named(pair));
    this.#pairs.splice(first < 0 ? this.size : first, 0, [text(name), text(value)]);
    this.#changed();
  }

  /** @type {(name: unknown, value?: unknown) => void} */
  delete(name, value) {
    const unwanted = matching(name, value);
    this.#pairs = this.#pairs.filter((pair) => !unwanted(pair));
    this.#changed();
  }

  sort() {
    this.#pairs.sort(([a], [b]) => (a < b ? -1 : Number(a > b)));
    this.#changed();
  }

  /** @param {unknown} name */
  get(name) {
    return this.#pairs.find(matching(name))?.[1] ?? null;
  }

  /** @param {unknown} name */
  getAll(name) {
    return this.#pairs.filter(matching(name)).map(([, value]) => value);
  }

  /** @type {(name: unknown, value?: unknown) => boolean} */
  has(name, value) {
    return this.#pairs.some(matching(name, value));
  }

  /** @type {(visit: (value: string, name: string, params: this) => void, self?: unknown) => void} */
  forEach(visit, self) {
    for (const [name, value] of this) visit.call(self, value, name, this);
  }

  *entries() {
    for (let at = 0; at < this.size; at++) yield [...this.#pairs[at]];
  }

  keys() {
    return this.entries().map(([name]) => name);
  }

  values() {
    return this.entries().map(([, value]) => value);
  }

  [Symbol.iterator]() {
    return this.entries();
  }

  toString() {
    return this.#pairs.map((pair) => pair.map(formEncode).join("=")).join("&");
  }

  get [Symbol.toStringTag]() {
    return "URLSearchParams";
  }

  [customInspect]() {
    const entries = this.#pairs.map((pair) => pair.map((it) => inspect(it)).join(" => "));
    if (entries.length === 0) return "URLSearchParams {}";
    const isLong = entries.join(", ").length > inspect.defaultOptions.breakLength;
    return isLong
      ? `URLSearchParams {\n  ${entries.join(",\n  ")} }`
      : `URLSearchParams { ${entries.join(", ")} }`;
  }
}

/** @type {(name: unknown, value?: unknown) => (pair: Pair) => boolean} */
function matching(name, value) {
  const [wantedName, wantedValue] = [text(name), value === undefined ? undefined : text(value)];
  return (pair) => pair[0] === wantedName && (wantedValue === undefined || pair[1] === wantedValue);
}

/** @type {(input: unknown, base?: unknown) => Record<string, string> | undefined} */
const tryParse = (input, base) => native.parseUrl(text(input), base === undefined ? undefined : text(base));

/** @type {(input: unknown, base?: unknown) => Record<string, string>} */
function parse(input, base) {
  const components = tryParse(input, base);
  if (!components)
    throw Object.assign(codedError(TypeError, "ERR_INVALID_URL", "Invalid URL"), { input: text(input) });
  return components;
}

export class URL {
  #components;
  /** @type {URLSearchParams | undefined} */
  #params;

  static {
    for (const name of Object.keys(parse("file:///"))) {
      Object.defineProperty(URL.prototype, name, {
        /** @this {URL} */
        get() {
          return this.#components[name];
        },
        /** @this {URL} */
        set(value) {
          if (name === "origin")
            throw new TypeError("Cannot set property origin of #<URL> which has only a getter");
          this.#components = name === "href" ? parse(value) : native.updateUrl(`${this}`, name, text(value));
          if (name === "href" || name === "search") this.#loadParams();
        },
        enumerable: true,
        configurable: true,
      });
    }
  }

  /**
   * @param {unknown} input
   * @param {unknown} [base]
   */
  constructor(input, base) {
    this.#components = parse(input, base);
  }

  /** @type {(input: unknown, base?: unknown) => boolean} */
  static canParse = (input, base) => tryParse(input, base) !== undefined;
  /** @type {(input: unknown, base?: unknown) => URL | null} */
  static parse = (input, base) => (URL.canParse(input, base) ? new URL(input, base) : null);

  get searchParams() {
    if (!this.#params) {
      this.#params = new URLSearchParams();
      this.#loadParams();
    }
    return this.#params;
  }

  #loadParams() {
    if (!this.#params) return;
    attach(this.#params, this.#components.search, () => {
      this.#components = native.updateUrl(`${this}`, "search", `${this.#params}`);
    });
  }

  toString() {
    return this.#components.href;
  }

  toJSON() {
    return this.#components.href;
  }

  /** @type {(depth: number, options: object) => string} */
  [customInspect](_, options) {
    const { hash, ...rest } = this.#components;
    return `URL ${inspect({ ...rest, searchParams: this.searchParams, hash }, options)}`;
  }
}
