// `EventTarget`, and the abort signals built on it.

import { customInspect } from "../inspect/kinds.js";
import { setTimeout } from "../node/timers.js";
import { ticks } from "../runtime/loop.js";

/** @typedef {((event: Event) => unknown) | { handleEvent(event: Event): unknown }} Listener */

/** @type {WeakSet<Event>} */
const stopped = new WeakSet();

export class Event {
  /** @type {EventTarget | null} */
  target = null;
  /** @type {EventTarget | null} */
  currentTarget = null;
  defaultPrevented = false;

  /** @param {string} type */
  constructor(type, { cancelable = false, bubbles = false } = {}) {
    this.type = `${type}`;
    this.cancelable = cancelable;
    this.bubbles = bubbles;
  }

  preventDefault() {
    this.defaultPrevented = this.cancelable;
  }

  /** An event has only one target here, so there is nowhere else for it to go. */
  stopPropagation() {}

  stopImmediatePropagation() {
    stopped.add(this);
  }
}

export class CustomEvent extends Event {
  /**
   * @param {string} type
   * @param {{ detail?: unknown, cancelable?: boolean }} options
   */
  constructor(type, options = {}) {
    super(type, options);
    this.detail = options.detail ?? null;
  }
}

export class EventTarget {
  /** For each type, its listeners and whether they listen only once. @type {Map<string, Map<Listener, boolean>>} */
  #listeners = new Map();

  /** @type {(type: string, listener: Listener, options?: { once?: boolean, signal?: AbortSignal }) => void} */
  addEventListener(type, listener, options) {
    if (!listener || options?.signal?.aborted) return;
    const listeners = this.#listeners.get(type) ?? new Map();
    if (!listeners.has(listener)) this.#listeners.set(type, listeners.set(listener, options?.once));
    options?.signal?.addEventListener("abort", () => this.removeEventListener(type, listener));
  }

  /** @type {(type: string, listener: Listener) => void} */
  removeEventListener(type, listener) {
    this.#listeners.get(type)?.delete(listener);
  }

  /** @param {Event} event */
  dispatchEvent(event) {
    const listeners = this.#listeners.get(event.type) ?? new Map();
    event.target = event.currentTarget = this;
    for (const [listener, once] of [...listeners]) {
      if (stopped.has(event) || !listeners.has(listener)) continue;
      if (once) listeners.delete(listener);
      try {
        if (typeof listener === "function") listener.call(this, event);
        else listener.handleEvent(event);
      } catch (error) {
        ticks.push(() => {
          throw error;
        });
      }
    }
    event.currentTarget = null;
    return !event.defaultPrevented;
  }
}

export class AbortSignal extends EventTarget {
  aborted = false;
  /** @type {unknown} */
  reason;
  /** @type {((event: Event) => void) | null} */
  onabort = null;

  constructor() {
    super();
    this.addEventListener("abort", (event) => this.onabort?.(event));
  }

  /** @param {unknown} [reason] */
  static abort(reason) {
    return abort(new AbortSignal(), reason);
  }

  /** @param {number} delay */
  static timeout(delay) {
    const signal = new AbortSignal();
    const reason = new DOMException("The operation was aborted due to timeout", "TimeoutError");
    setTimeout(() => abort(signal, reason), delay).unref();
    return signal;
  }

  /** @param {Iterable<AbortSignal>} sources */
  static any(sources) {
    const signal = new AbortSignal();
    for (const source of sources) {
      if (source.aborted) return abort(signal, source.reason);
      source.addEventListener("abort", () => abort(signal, source.reason));
    }
    return signal;
  }

  throwIfAborted() {
    if (this.aborted) throw this.reason;
  }

  [customInspect]() {
    return `AbortSignal { aborted: ${this.aborted} }`;
  }
}

export class AbortController {
  signal = new AbortSignal();

  /** @param {unknown} [reason] */
  abort(reason) {
    abort(this.signal, reason);
  }
}

/** @type {(signal: AbortSignal, reason: unknown) => AbortSignal} */
function abort(signal, reason = new DOMException("This operation was aborted", "AbortError")) {
  if (!signal.aborted) Object.assign(signal, { aborted: true, reason }).dispatchEvent(new Event("abort"));
  return signal;
}
