// `Headers`.

import { inspect } from "../inspect/inspect.js";
import { customInspect } from "../inspect/kinds.js";

/** @param {unknown} name */
function headerKey(name) {
  if (!/^[\w!#$%&'*+.^`|~-]+$/.test(`${name}`))
    throw new TypeError(`Headers: "${name}" is an invalid header name.`);
  return `${name}`.toLowerCase();
}

/** @param {unknown} value */
function headerValue(value) {
  const text = `${value}`.replace(/^[\t\n\r ]+|[\t\n\r ]+$/g, "");
  if (/[\0\n\r\u0100-\uffff]/.test(text))
    throw new TypeError(`Headers: "${text}" is an invalid header value.`);
  return text;
}

export class Headers {
  /** @type {Map<string, string[]>} */
  #fields = new Map();

  /** @param {any} init */
  constructor(init = {}) {
    for (const [name, value] of init[Symbol.iterator] ? init : Object.entries(init)) this.append(name, value);
  }

  /** @type {(name: unknown, value: unknown) => void} */
  append(name, value) {
    this.#fields.set(headerKey(name), [...(this.#fields.get(headerKey(name)) ?? []), headerValue(value)]);
  }

  /** @type {(name: unknown, value: unknown) => void} */
  set(name, value) {
    this.#fields.set(headerKey(name), [headerValue(value)]);
  }

  /** @param {unknown} name */
  get(name) {
    return this.#fields.get(headerKey(name))?.join(", ") ?? null;
  }

  /** @param {unknown} name */
  has(name) {
    return this.#fields.has(headerKey(name));
  }

  /** @param {unknown} name */
  delete(name) {
    this.#fields.delete(headerKey(name));
  }

  getSetCookie() {
    return [...(this.#fields.get("set-cookie") ?? [])];
  }

  /** @returns {Generator<[name: string, value: string]>} */
  *entries() {
    for (const name of [...this.#fields.keys()].sort()) {
      for (const value of name === "set-cookie" ? this.getSetCookie() : [`${this.get(name)}`])
        yield [name, value];
    }
  }

  keys() {
    return this.entries().map(([name]) => name);
  }

  values() {
    return this.entries().map(([, value]) => value);
  }

  /** @param {(value: unknown, name: unknown, headers: this) => void} visit */
  forEach(visit) {
    for (const [name, value] of this) visit(value, name, this);
  }

  [Symbol.iterator]() {
    return this.entries();
  }

  get [Symbol.toStringTag]() {
    return "Headers";
  }

  [customInspect]() {
    return `Headers ${inspect(Object.fromEntries(this.#fields.keys().map((name) => [name, this.get(name)])))}`;
  }
}
