// `setTimeout` and its kin, `node:timers` and `node:timers/promises`.

import { inContext } from "../runtime/async-context.js";
import { abortError, requireFunction } from "../runtime/errors.js";
import { assertRunning, immediates, timers } from "../runtime/loop.js";

/** @import { Entry } from "../runtime/timer-queue.js" */
/** @import { AbortSignal } from "../web/events.js" */
/** @typedef {{ signal?: AbortSignal, ref?: boolean }} Options */

const MAX_DELAY_MS = 2 ** 31 - 1;

/** Timers that the script has turned into numbers. @type {Map<number, Timeout>} */
const numbered = new Map();
let lastNumber = 0;

export class Timeout {
  #callback;
  #delay;
  #repeats;
  #held = true;
  #number = 0;
  /** Absent once the timer is cleared. @type {Entry | undefined} */
  #entry;

  /**
   * @param {unknown} callback
   * @param {unknown} delay
   * @param {unknown[]} args
   * @param {boolean} repeats
   */
  constructor(callback, delay, args, repeats) {
    requireFunction("callback", callback);
    const milliseconds = Math.trunc(Number(delay));
    this.#callback = inContext(() => callback.apply(this, args));
    this.#delay = milliseconds >= 1 && milliseconds <= MAX_DELAY_MS ? milliseconds : 1;
    this.#repeats = repeats;
    this.#schedule();
  }

  #schedule() {
    assertRunning();
    if (this.#entry) timers.cancel(this.#entry);
    this.#entry = timers.add(this.#delay, () => {
      if (this.#repeats) this.#schedule();
      else numbered.delete(this.#number);
      this.#callback();
    });
    if (!this.#held) this.unref();
  }

  /** @param {boolean} held */
  #hold(held) {
    this.#held = held;
    if (this.#entry) timers.hold(this.#entry, held);
    return this;
  }

  ref() {
    return this.#hold(true);
  }

  unref() {
    return this.#hold(false);
  }

  hasRef() {
    return this.#held;
  }

  refresh() {
    if (this.#entry) this.#schedule();
    return this;
  }

  close() {
    if (this.#entry) timers.cancel(this.#entry);
    this.#entry = undefined;
    numbered.delete(this.#number);
    return this;
  }

  [Symbol.toPrimitive]() {
    this.#number ||= ++lastNumber;
    numbered.set(this.#number, this);
    return this.#number;
  }
}

export class Immediate {
  #task;

  /**
   * @param {unknown} callback
   * @param {unknown[]} args
   */
  constructor(callback, args) {
    requireFunction("callback", callback);
    assertRunning();
    this.#task = inContext(() => callback.apply(this, args));
    immediates.add(this.#task);
  }

  close() {
    immediates.delete(this.#task);
  }
}

/** @type {(callback: Function, delay?: unknown, ...args: unknown[]) => Timeout} */
export const setTimeout = (callback, delay, ...args) => new Timeout(callback, delay, args, false);
/** @type {(callback: Function, delay?: unknown, ...args: unknown[]) => Timeout} */
const setInterval = (callback, delay, ...args) => new Timeout(callback, delay, args, true);
/** @type {(callback: Function, ...args: unknown[]) => Immediate} */
export const setImmediate = (callback, ...args) => new Immediate(callback, args);

/** @param {unknown} timer */
function clear(timer) {
  if (timer instanceof Timeout || timer instanceof Immediate) timer.close();
  else numbered.get(Number(timer))?.close();
}

/**
 * @param {(done: () => void) => Timeout | Immediate} start
 * @param {unknown} value
 * @param {Options} options
 */
function settleLater(start, value, { signal, ref = true } = {}) {
  return new Promise((resolve, reject) => {
    if (signal?.aborted) throw abortError(signal);
    const abort = () => {
      timer.close();
      reject(abortError(/** @type {AbortSignal} */ (signal)));
    };
    const timer = start(() => {
      signal?.removeEventListener("abort", abort);
      resolve(value);
    });
    if (!ref && timer instanceof Timeout) timer.unref();
    signal?.addEventListener("abort", abort);
  });
}

/** @type {(delay?: number, value?: unknown, options?: Options) => Promise<unknown>} */
const sleep = (delay, value, options) => settleLater((done) => setTimeout(done, delay), value, options);

export const timerPromises = {
  setTimeout: sleep,
  /** @type {(value?: unknown, options?: Options) => Promise<unknown>} */
  setImmediate: (value, options) => settleLater(setImmediate, value, options),
  /** @type {(delay?: number, value?: unknown, options?: Options) => AsyncGenerator<unknown>} */
  setInterval: async function* (delay, value, options) {
    for (;;) yield await sleep(delay, value, options);
  },
  scheduler: {
    /** @type {(delay?: number, options?: Options) => Promise<unknown>} */
    wait: (delay, options) => sleep(delay, undefined, options),
    yield: () => settleLater(setImmediate, undefined),
  },
};

export const customPromisify = Symbol.for("nodejs.util.promisify.custom");
Object.defineProperty(setTimeout, customPromisify, { value: timerPromises.setTimeout });
Object.defineProperty(setImmediate, customPromisify, { value: timerPromises.setImmediate });

export const timersModule = {
  setTimeout,
  setInterval,
  setImmediate,
  clearTimeout: clear,
  clearInterval: clear,
  clearImmediate: clear,
  promises: timerPromises,
};
