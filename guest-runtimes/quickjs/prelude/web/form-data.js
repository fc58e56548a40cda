// `FormData`.

import { inspect } from "../inspect/inspect.js";
import { customInspect } from "../inspect/kinds.js";
import { Blob, File } from "./blob.js";

/** @typedef {[name: string, value: string | File]} Field */

/** @param {unknown} value */
const text = (value) => `${value}`.toWellFormed();

/** @type {(name: unknown, value: unknown, fileName?: string) => Field} */
function toField(name, value, fileName) {
  if (!(value instanceof Blob)) {
    if (fileName !== undefined) throw new TypeError("FormData: only a Blob can have a file name");
    return [text(name), text(value)];
  }
  if (value instanceof File && fileName === undefined) return [text(name), value];
  const lastModified = value instanceof File ? value.lastModified : undefined;
  return [text(name), new File([value], fileName ?? "blob", { type: value.type, lastModified })];
}

export class FormData {
  /** @type {Field[]} */
  #fields = [];

  /** @param {unknown} [form] */
  constructor(form) {
    if (form !== undefined) throw new TypeError("FormData takes no argument: add fields with `append`");
  }

  /** @type {(name: unknown, value: unknown, fileName?: string) => void} */
  append(name, value, fileName) {
    this.#fields.push(toField(name, value, fileName));
  }

  /** @type {(name: unknown, value: unknown, fileName?: string) => void} */
  set(name, value, fileName) {
    const field = toField(name, value, fileName);
    const first = this.#fields.findIndex(([each]) => each === field[0]);
    this.delete(name);
    this.#fields.splice(first < 0 ? this.#fields.length : first, 0, field);
  }

  /** @param {unknown} name */
  delete(name) {
    this.#fields = this.#fields.filter(([each]) => each !== text(name));
  }

  /** @param {unknown} name */
  getAll(name) {
    return this.#fields.filter(([each]) => each === text(name)).map(([, value]) => value);
  }

  /** @param {unknown} name */
  get(name) {
    return this.getAll(name)[0] ?? null;
  }

  /** @param {unknown} name */
  has(name) {
    return this.getAll(name).length > 0;
  }

  /** @returns {Generator<Field>} */
  *entries() {
    for (let at = 0; at < this.#fields.length; at++) yield [...this.#fields[at]];
  }

  keys() {
    return this.entries().map(([name]) => name);
  }

  values() {
    return this.entries().map(([, value]) => value);
  }

  /** @type {(visit: (value: unknown, name: string, form: this) => void, thisArg?: unknown) => void} */
  forEach(visit, thisArg) {
    for (const [name, value] of this) visit.call(thisArg, value, name, this);
  }

  [Symbol.iterator]() {
    return this.entries();
  }

  get [Symbol.toStringTag]() {
    return "FormData";
  }

  [customInspect]() {
    const named = this.keys().map((name) => {
      const values = this.getAll(name);
      return [name, values.length > 1 ? values : values[0]];
    });
    return `FormData ${inspect(Object.fromEntries(named))}`;
  }
}
