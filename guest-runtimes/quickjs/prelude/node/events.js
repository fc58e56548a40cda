// `node:events`.

import { inspect } from "../inspect/inspect.js";
import { abortError, codedError, requireFunction } from "../runtime/errors.js";
import { ticks } from "../runtime/loop.js";
import { oldStyle } from "./old-style.js";

/** @import { AbortSignal } from "../web/events.js" */
/** @typedef {string | symbol} Name */
/** @typedef {((...args: any[]) => unknown) & { listener?: Listener }} Listener */

const CAPTURES = Symbol("captureRejections");

/** Packages reach into `_events`, so it is as Node's: a listener or a list for each name. */
class Emitter {
  static defaultMaxListeners = 10;
  static errorMonitor = Symbol("events.errorMonitor");

  /** @type {(name: Name, listener: Listener) => this} */
  on(name, listener) {
    return add(this, name, listener, false);
  }

  /** @type {(name: Name, listener: Listener) => this} */
  once(name, listener) {
    return this.on(name, onceOnly(this, name, listener));
  }

  /** @type {(name: Name, listener: Listener) => this} */
  prependListener(name, listener) {
    return add(this, name, listener, true);
  }

  /** @type {(name: Name, listener: Listener) => this} */
  prependOnceListener(name, listener) {
    return this.prependListener(name, onceOnly(this, name, listener));
  }

  /** @type {(name: Name, listener: Listener) => this} */
  removeListener(name, listener) {
    const listeners = listed(this, name);
    const index = listeners.findLastIndex((it) => it === listener || it.listener === listener);
    if (index < 0) return this;
    store(this, name, listeners.toSpliced(index, 1));
    if (listed(this, "removeListener").length > 0)
      this.emit("removeListener", name, listener.listener ?? listener);
    return this;
  }

  /** @param {Name} [name] */
  removeAllListeners(name) {
    for (const each of name === undefined ? this.eventNames() : [name])
      for (const listener of listed(this, each).toReversed()) this.removeListener(each, listener);
    return this;
  }

  /** @type {(name: Name, ...args: unknown[]) => boolean} */
  emit(name, ...args) {
    if (name === "error") this.emit(Emitter.errorMonitor, ...args);
    const listeners = listed(this, name);
    if (listeners.length === 0 && name === "error") {
      const [error] = args;
      throw error instanceof Error
        ? error
        : codedError(Error, "ERR_UNHANDLED_ERROR", `Unhandled error. (${inspect(error)})`);
    }
    for (const listener of listeners) {
      const result = listener.apply(this, args);
      if (result instanceof Promise && name !== "error" && Reflect.get(this, CAPTURES))
        result.catch((error) => ticks.push(() => this.emit("error", error)));
    }
    return listeners.length > 0;
  }

  /** @param {Name} name */
  listeners(name) {
    return listed(this, name).map((it) => it.listener ?? it);
  }

  /** @param {Name} name */
  rawListeners(name) {
    return [...listed(this, name)];
  }

  /** @type {(name: Name, listener?: Listener) => number} */
  listenerCount(name, listener) {
    return (listener ? this.listeners(name).filter((it) => it === listener) : listed(this, name)).length;
  }

  eventNames() {
    return Reflect.ownKeys(Reflect.get(this, "_events") ?? {});
  }

  /** @param {number} count */
  setMaxListeners(count) {
    return Object.assign(this, { _maxListeners: count });
  }

  /** @returns {number} */
  getMaxListeners() {
    return Object(this)._maxListeners ?? EventEmitter.defaultMaxListeners;
  }

  /** @type {(source: Emitter, name: Name) => number} */
  static listenerCount(source, name) {
    return source.listenerCount(name);
  }

  /** @type {(source: Emitter, name: Name) => Listener[]} */
  static getEventListeners(source, name) {
    return source.listeners(name);
  }

  /** @type {(source: Partial<Emitter>) => number} */
  static getMaxListeners(source) {
    return source.getMaxListeners?.() ?? EventEmitter.defaultMaxListeners;
  }

  /** @type {(count: number, ...sources: Partial<Emitter>[]) => void} */
  static setMaxListeners(count, ...sources) {
    if (sources.length === 0) EventEmitter.defaultMaxListeners = count;
    for (const source of sources) source.setMaxListeners?.(count);
  }

  /** @type {(signal: AbortSignal, listener: () => void) => Disposable} */
  static addAbortListener(signal, listener) {
    if (signal.aborted) queueMicrotask(listener);
    else signal.addEventListener("abort", listener, { once: true });
    return { [Symbol.dispose]: () => signal.removeEventListener("abort", listener) };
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

Object.defineProperty(Emitter, "name", { value: "EventEmitter" });
Object.assign(Emitter.prototype, {
  addListener: Emitter.prototype.on,
  off: Emitter.prototype.removeListener,
});

export const EventEmitter = oldStyle(Emitter, (self, options) => {
  // `Child.prototype = new EventEmitter()` must not make all children share their listeners.
  if (!Object.hasOwn(self, "_events")) Object.assign(self, { _events: Object.create(null), _eventsCount: 0 });
  self._maxListeners ??= undefined;
  if (options?.captureRejections) self[CAPTURES] = true;
});
Object.assign(EventEmitter, { EventEmitter });

/** @type {(emitter: any, name: Name) => Listener[]} */
function listed(emitter, name) {
  const found = emitter._events?.[name];
  return typeof found === "function" ? [found] : (found ?? []);
}

/**
 * Lists are replaced, never changed, so `emit` needs no copy.
 * @type {(emitter: any, name: Name, listeners: Listener[]) => void}
 */
function store(emitter, name, listeners) {
  emitter._events ??= Object.create(null);
  if (listeners.length === 0) delete emitter._events[name];
  else emitter._events[name] = listeners.length === 1 ? listeners[0] : listeners;
  emitter._eventsCount = Reflect.ownKeys(emitter._events).length;
}

/** @type {<E extends Emitter>(emitter: E, name: Name, listener: Listener, first: boolean) => E} */
function add(emitter, name, listener, first) {
  requireFunction("listener", listener);
  if (listed(emitter, "newListener").length > 0)
    emitter.emit("newListener", name, listener.listener ?? listener);
  const others = listed(emitter, name);
  store(emitter, name, first ? [listener, ...others] : [...others, listener]);
  return emitter;
}

/** @type {(emitter: Emitter, name: Name, listener: Listener) => Listener} */
function onceOnly(emitter, name, listener) {
  requireFunction("listener", listener);
  let hasFired = false;
  /** @type {Listener} */
  const wrapper = (...args) => {
    if (hasFired) return undefined;
    hasFired = true;
    emitter.removeListener(name, wrapper);
    return listener.apply(emitter, args);
  };
  return Object.assign(wrapper, { listener });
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
