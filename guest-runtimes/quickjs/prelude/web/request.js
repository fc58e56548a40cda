// `Request`.

import { inspect } from "../inspect/inspect.js";
import { customInspect } from "../inspect/kinds.js";
import { unsupported } from "../runtime/absent.js";
import { Body, copyContent, takeContent, toContent } from "./body.js";
import { AbortSignal } from "./events.js";
import { Headers } from "./headers.js";
import { ReadableStream } from "./readable-stream.js";
import { URL } from "./url.js";

/** The options that are only kept. */
const DEFAULTS = {
  cache: "default",
  credentials: "same-origin",
  integrity: "",
  keepalive: false,
  mode: "cors",
  redirect: "follow",
  referrer: "about:client",
  referrerPolicy: "",
};

export class Request extends Body {
  #url;
  #method;
  /** @type {AbortSignal | undefined} */
  #signal;
  /** @type {Record<string, any>} */
  #options = {};

  static {
    for (const name of Object.keys(DEFAULTS)) {
      /** @this {Request} */
      function get() {
        return this.#options[name];
      }
      Object.defineProperty(Request.prototype, name, { get, configurable: true });
    }
  }

  /**
   * @param {unknown} input
   * @param {Record<string, any> | null} [init]
   */
  constructor(input, init) {
    init ??= {};
    const base = input instanceof Request ? input : undefined;
    /** @type {string} */
    const url = base?.url ?? parseUrl(input);
    /** @type {string} */
    const method = normalised(`${init.method ?? base?.method ?? "GET"}`);
    const headers = new Headers(init.headers ?? base?.headers);
    const given = toContent(init.body, headers);
    if (given instanceof ReadableStream && !init.duplex)
      throw new TypeError("RequestInit: duplex option is required when sending a body.");
    const content = given ?? (base ? takeContent(base) : null);
    if (content !== null && (method === "GET" || method === "HEAD"))
      throw new TypeError("Request with GET/HEAD method cannot have body.");
    super(content, headers);
    this.#url = url;
    this.#method = method;
    this.#signal = init.signal === undefined && base ? base.#signal : (init.signal ?? undefined);
    for (const [name, value] of Object.entries(base ? base.#options : DEFAULTS))
      this.#options[name] = init[name] ?? value;

    if (this.#signal && typeof this.#signal.aborted !== "boolean")
      throw new TypeError("RequestInit: Expected signal to be an instance of AbortSignal.");
    if (!["follow", "manual", "error"].includes(this.#options.redirect))
      throw new TypeError("RequestInit: Expected redirect to be one of follow, manual, error.");
    if (init.dispatcher) unsupported("The option `dispatcher`", "the host makes the connections")();
  }

  get url() {
    return this.#url;
  }

  get method() {
    return this.#method;
  }

  get signal() {
    this.#signal ??= new AbortSignal();
    return this.#signal;
  }

  get duplex() {
    return "half";
  }

  clone() {
    const { method, headers, signal, duplex } = this;
    const body = copyContent(this);
    const copy = new Request(this.#url, { ...this.#options, method, headers, signal, duplex, body });
    if (!headers.has("content-type")) copy.headers.delete("content-type");
    return copy;
  }

  get [Symbol.toStringTag]() {
    return "Request";
  }

  [customInspect]() {
    const { method, url, headers, signal } = this;
    return `Request ${inspect({ method, url, headers, ...this.#options, signal })}`;
  }
}

/** @param {unknown} input */
function parseUrl(input) {
  let url;
  try {
    url = new URL(`${input}`);
  } catch (cause) {
    throw new TypeError(`Failed to parse URL from ${input}`, { cause });
  }
  const { href, username, password } = /** @type {any} */ (url);
  if (username || password)
    throw new TypeError(`Request cannot be constructed from a URL that includes credentials: ${input}`);
  return href;
}

/** @param {string} method */
function normalised(method) {
  if (!/^[\w!#$%&'*+.^`|~-]+$/.test(method)) throw new TypeError(`'${method}' is not a valid HTTP method.`);
  return /^(?:delete|get|head|options|post|put)$/i.test(method) ? method.toUpperCase() : method;
}
