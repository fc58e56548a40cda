// `node:vm`, for the script's own context. QuickJS is given no other.

import { unsupported } from "../runtime/absent.js";

/** Called by another name, it runs code at the top level. @type {(code: string) => unknown} */
const runInThisContext = Reflect.get(globalThis, "eval");

const refuseContext = unsupported("A new `vm` context", "use `new Function(...names, code)`");

class Script {
  #code;
  runInContext = refuseContext;
  runInNewContext = refuseContext;

  /** @param {unknown} code */
  constructor(code) {
    this.#code = `${code}`;
    // A syntax error is thrown here, as in Node.
    new Function(this.#code);
  }

  runInThisContext() {
    return runInThisContext(this.#code);
  }
}

export const vm = {
  Script,
  runInThisContext: (/** @type {unknown} */ code) => runInThisContext(`${code}`),
  /** @type {(code: string, parameters?: string[]) => Function} */
  compileFunction: (code, parameters = []) => new Function(...parameters, code),
  isContext: () => false,
  createContext: refuseContext,
  runInContext: refuseContext,
  runInNewContext: refuseContext,
};
