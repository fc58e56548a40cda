// `node:diagnostics_channel`.

import { unsupported } from "../runtime/absent.js";

/** @typedef {(message: unknown, name: string | symbol) => void} Subscriber */

class Channel {
  /** @type {Subscriber[]} */
  #subscribers = [];

  /** @param {string | symbol} name */
  constructor(name) {
    this.name = name;
  }

  get hasSubscribers() {
    return this.#subscribers.length > 0;
  }

  /** @param {Subscriber} subscriber */
  subscribe(subscriber) {
    this.#subscribers = [...this.#subscribers, subscriber];
  }

  /** @param {Subscriber} subscriber */
  unsubscribe(subscriber) {
    const index = this.#subscribers.indexOf(subscriber);
    if (index >= 0) this.#subscribers = this.#subscribers.toSpliced(index, 1);
    return index >= 0;
  }

  /** @param {unknown} message */
  publish(message) {
    for (const subscriber of this.#subscribers) subscriber(message, this.name);
  }
}

/** @type {Map<string | symbol, Channel>} */
const channels = new Map();

/** @param {string | symbol} name */
function channel(name) {
  if (!channels.has(name)) channels.set(name, new Channel(name));
  return /** @type {Channel} */ (channels.get(name));
}

/** @param {string} name */
function tracingChannel(name) {
  const events = ["start", "end", "asyncStart", "asyncEnd", "error"];
  const parts = Object.fromEntries(events.map((event) => [event, channel(`tracing:${name}:${event}`)]));
  /** @type {(action: Function, self: unknown, args: unknown[]) => unknown} */
  const untraced = (action, self, args) =>
    tracing.hasSubscribers ? unsupported("Tracing a channel")() : action.apply(self, args);
  /** @type {(action: Function, context: unknown, self: unknown, ...args: unknown[]) => unknown} */
  const trace = (action, _context, self, ...args) => untraced(action, self, args);
  const tracing = {
    ...parts,
    get hasSubscribers() {
      return Object.values(parts).some((part) => part.hasSubscribers);
    },
    traceSync: trace,
    tracePromise: trace,
  };
  return tracing;
}

export const diagnosticsChannel = {
  Channel,
  channel,
  tracingChannel,
  /** @type {(name: string) => boolean} */
  hasSubscribers: (name) => channel(name).hasSubscribers,
  /** @type {(name: string, subscriber: Subscriber) => void} */
  subscribe: (name, subscriber) => channel(name).subscribe(subscriber),
  /** @type {(name: string, subscriber: Subscriber) => boolean} */
  unsubscribe: (name, subscriber) => channel(name).unsubscribe(subscriber),
};
