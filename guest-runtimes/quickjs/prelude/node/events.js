// `node:events`.

import { inspect } from "../inspect/inspect.js";
import { abortError, codedError, requireFunction } from "../runtime/errors.js";

/** @import { AbortSignal } from "../web/events.js" */
/** @typedef {string | symbol} Name */
/** @typedef {(...args: any[]) => unknown} Listener */

export class EventEmitter {
  static EventEmitter = EventEmitter;
  static defaultMaxListeners = 10;

  /** Lists are replaced, never changed, so `emit` needs no copy. @type {Map<Name, { listener: Listener, once: boolean }[]>} */
  #events = new Map();
  #maxListeners = EventEmitter.defaultMaxListeners;

  /** @type {(name: Name, listener: Listener, once: boolean, first: boolean) => this} */
  #add(name, listener, once, first) {
    requireFunction("listener", listener);
    if (this.#events.has("newListener")) this.emit("newListener", name, listener);
    const others = this.#events.get(name) ?? [];
    this.#events.set(name, others.toSpliced(first ? 0 : others.length, 0, { listener, once }));
    return this;
  }

  /** @type {(name: Name, listener: Listener) => this} */
  on(name, listener) {
    return this.#add(name, listener, false, false);
  }

  /** @type {(name: Name, listener: Listener) => this} */
  addListener(name, listener) {
    return this.on(name, listener);
  }

  /** @type {(name: Name, listener: Listener) => this} */
  once(name, listener) {
    return this.#add(name, listener, true, false);
  }

  /** @type {(name: Name, listener: Listener) => this} */
  prependListener(name, listener) {
    return this.#add(name, listener, false, true);
  }

  /** @type {(name: Name, listener: Listener) => this} */
  prependOnceListener(name, listener) {
    return this.#add(name, listener, true, true);
  }

  /** @type {(name: Name, listener: Listener) => this} */
  off(name, listener) {
    const entries = this.#events.get(name) ?? [];
    const index = entries.findLastIndex((entry) => entry.listener === listener);
    if (index < 0) return this;
    if (entries.length === 1) this.#events.delete(name);
    else this.#events.set(name, entries.toSpliced(index, 1));
    if (this.#events.has("removeListener")) this.emit("removeListener", name, listener);
    return this;
  }

  /** @type {(name: Name, listener: Listener) => this} */
  removeListener(name, listener) {
    return this.off(name, listener);
  }

  /** @param {Name} [name] */
  removeAllListeners(name) {
    if (name === undefined) this.#events.clear();
    else this.#events.delete(name);
    return this;
  }

  /** @type {(name: Name, ...args: unknown[]) => boolean} */
  emit(name, ...args) {
    const entries = this.#events.get(name);
    if (!entries && name === "error") {
      const [error] = args;
      throw error instanceof Error
        ? error
        : codedError(Error, "ERR_UNHANDLED_ERROR", `Unhandled error. (${inspect(error)})`);
    }
    for (const { listener, once } of entries ?? []) {
      if (once) this.off(name, listener);
      listener.apply(this, args);
    }
    return entries !== undefined;
  }

  /** @param {Name} name */
  listeners(name) {
    return this.#events.get(name)?.map((entry) => entry.listener) ?? [];
  }

  /** @param {Name} name */
  rawListeners(name) {
    return this.listeners(name);
  }

  /** @param {Name} name */
  listenerCount(name) {
    return this.#events.get(name)?.length ?? 0;
  }

  eventNames() {
    return [...this.#events.keys()];
  }

  /** @param {number} count */
  setMaxListeners(count) {
    this.#maxListeners = count;
    return this;
  }

  getMaxListeners() {
    return this.#maxListeners;
  }

  /** @type {(source: any, name: Name, options?: { signal?: AbortSignal }) => Promise<unknown[]>} */
  static once(source, name, { signal } = {}) {
    return new Promise((resolve, reject) => {
      const stop = watch(source, name, signal, reject, (args) => {
        stop();
        resolve(args);
      });
    });
  }

  /** @type {(source: any, name: Name, options?: { signal?: AbortSignal, close?: Name[] }) => AsyncGenerator<unknown[]>} */
  static on(source, name, { signal, close = [] } = {}) {
    /** @type {unknown[][]} */
    const queue = [];
    /** @type {{ error?: unknown } | undefined} */
    let end;
    let wake = () => {};
    const finish = (/** @type {{ error?: unknown }} */ how) => {
      end ??= how;
      wake();
    };
    // Listens from now, not from the first `next()`.
    const stop = watch(
      source,
      name,
      signal,
      (error) => finish({ error }),
      (args) => {
        queue.push(args);
        wake();
      },
    );
    for (const closing of close) source.once(closing, () => finish({}));
    return (async function* () {
      try {
        while (queue.length > 0 || !end) {
          if (queue.length > 0) yield* queue.splice(0);
          else
            await new Promise((resolve) => {
              wake = () => resolve(undefined);
            });
        }
        if ("error" in end) throw end.error;
      } finally {
        stop();
      }
    })();
  }
}

/**
 * Listens to an emitter or an event target. Returns the function that stops listening.
 * @param {any} source
 * @param {Name} name
 * @param {AbortSignal | undefined} signal
 * @param {(error: unknown) => void} onError
 * @param {(args: unknown[]) => void} onEvent
 */
function watch(source, name, signal, onError, onEvent) {
  if (signal?.aborted) throw abortError(signal);
  const [add, remove] = source.on ? ["on", "off"] : ["addEventListener", "removeEventListener"];
  /** @type {Listener} */
  const heard = (...args) => onEvent(args);
  const failed = (/** @type {unknown} */ error) => {
    stop();
    onError(error);
  };
  const aborted = () => failed(abortError(/** @type {AbortSignal} */ (signal)));
  const stop = () => {
    source[remove](name, heard);
    source.off?.("error", failed);
    signal?.removeEventListener("abort", aborted);
  };
  source[add](name, heard);
  if (name !== "error") source.on?.("error", failed);
  signal?.addEventListener("abort", aborted);
  return stop;
}
