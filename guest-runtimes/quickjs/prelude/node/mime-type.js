// `util.MIMEType`, after the WHATWG's MIME Sniffing standard.

import { codedError } from "../runtime/errors.js";

const TOKEN = /^[!#$%&'*+.^`|~\w-]+$/;
const PARAMETER = /;[ \t\r\n]*([^;=]*)(?:=(?:"((?:[^"\\]|\\.)*)"?[^;]*|([^;]*)))?/gs;

export class MIMEParams {
  /** @type {Map<string, string>} */
  #values = new Map();

  /** @param {string} name */
  get(name) {
    return this.#values.get(name) ?? null;
  }

  /** @param {string} name */
  has(name) {
    return this.#values.has(name);
  }

  /** @type {(name: string, value: unknown) => void} */
  set(name, value) {
    this.#values.set(name, `${value}`);
  }

  /** @param {string} name */
  delete(name) {
    this.#values.delete(name);
  }

  keys() {
    return this.#values.keys();
  }

  values() {
    return this.#values.values();
  }

  entries() {
    return this.#values.entries();
  }

  [Symbol.iterator]() {
    return this.entries();
  }

  toString() {
    const quoted = (/** @type {string} */ value) =>
      TOKEN.test(value) ? value : `"${value.replace(/["\\]/g, "\\$&")}"`;
    return Array.from(this, ([name, value]) => `${name}=${quoted(value)}`).join(";");
  }

  toJSON() {
    return this.toString();
  }
}

export class MIMEType {
  params = new MIMEParams();

  /** @param {unknown} input */
  constructor(input) {
    const [, type = "", subtype = "", rest = ""] = /^([^/]*)\/([^;]*)(.*)$/s.exec(`${input}`.trim()) ?? [];
    this.type = type.toLowerCase();
    this.subtype = subtype.trimEnd().toLowerCase();
    if (!TOKEN.test(this.type) || !TOKEN.test(this.subtype))
      throw codedError(TypeError, "ERR_INVALID_MIME_SYNTAX", `The MIME syntax of "${input}" is invalid`);
    for (const [, written, quoted, bare] of rest.matchAll(PARAMETER)) {
      const [name, value] = [
        written.toLowerCase(),
        quoted?.replace(/\\(.)/gs, "$1") ?? (bare?.trimEnd() || undefined),
      ];
      if (value !== undefined && TOKEN.test(name) && !this.params.has(name)) this.params.set(name, value);
    }
  }

  get essence() {
    return `${this.type}/${this.subtype}`;
  }

  toString() {
    return [this.essence, `${this.params}`].filter(Boolean).join(";");
  }

  toJSON() {
    return this.toString();
  }
}
