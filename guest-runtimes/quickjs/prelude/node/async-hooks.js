// `node:async_hooks`.

import { unsupported } from "../runtime/absent.js";
import { captureContext, currentContext, enterContext } from "../runtime/async-context.js";

class AsyncResource {
  #apply = captureContext();

  /** @type {(action: Function, type?: string, self?: unknown) => Function} */
  static bind(action, _type, self) {
    return new AsyncResource().bind(action, self);
  }

  /** @type {(action: Function, self?: unknown) => Function} */
  bind(action, self) {
    const apply = this.#apply;
    /** @this {unknown} */
    return function (/** @type {unknown[]} */ ...args) {
      return apply(action, self ?? this, args);
    };
  }

  /** @type {(action: Function, self?: unknown, ...args: unknown[]) => unknown} */
  runInAsyncScope(action, self, ...args) {
    return this.#apply(action, self, args);
  }

  /** There are no hooks to tell. */
  emitDestroy() {
    return this;
  }
}

class AsyncLocalStorage {
  #defaultValue;
  /** Its place in each context. A new one forgets all that was stored. */
  #key = {};

  /** @param {{ defaultValue?: unknown, name?: string }} options */
  constructor({ defaultValue, name = "" } = {}) {
    this.#defaultValue = defaultValue;
    this.name = name;
  }

  static bind = AsyncResource.bind;

  static snapshot() {
    return AsyncResource.bind((/** @type {Function} */ action, /** @type {unknown[]} */ ...args) =>
      action(...args),
    );
  }

  getStore() {
    return currentContext().has(this.#key) ? currentContext().get(this.#key) : this.#defaultValue;
  }

  /** @param {unknown} store */
  enterWith(store) {
    enterContext(this.#key, store);
  }

  /** @type {(store: unknown, action: Function, ...args: unknown[]) => unknown} */
  run(store, action, ...args) {
    const enter = () => {
      this.enterWith(store);
      return action(...args);
    };
    return captureContext()(enter, undefined, []);
  }

  /** @type {(action: Function, ...args: unknown[]) => unknown} */
  exit(action, ...args) {
    return this.run(undefined, action, ...args);
  }

  disable() {
    this.#key = {};
  }
}

export const asyncHooks = {
  AsyncResource,
  AsyncLocalStorage,
  createHook: unsupported("async_hooks.createHook"),
  executionAsyncId: unsupported("async_hooks.executionAsyncId"),
};
