// `Response`.

import { inspect } from "../inspect/inspect.js";
import { customInspect } from "../inspect/kinds.js";
import { stringify } from "../runtime/json.js";
import { Body, copyContent, toContent } from "./body.js";
import { Headers } from "./headers.js";
import { URL } from "./url.js";

/** @import { Content } from "./body.js" */
/** @typedef {{ status: number, statusText: string, type: string, url: string, redirected: boolean }} Facts */
/** @typedef {{ status?: number, statusText?: string, headers?: unknown }} Init */

export const BODILESS_STATUSES = [204, 205, 304];
export const REDIRECT_STATUSES = [301, 302, 303, 307, 308];

/** Makes one that a script could not. @type {(content: Content, headers: Headers, facts: Partial<Facts>) => Response} */
export let makeResponse;

export class Response extends Body {
  /** @type {Facts} */
  #facts;

  static {
    makeResponse = (content, headers, facts) => {
      const response = new Response(content, { headers });
      if (!headers.has("content-type")) response.headers.delete("content-type");
      Object.assign(response.#facts, facts);
      return response;
    };
  }

  /**
   * @param {unknown} body
   * @param {Init | null} [init]
   */
  constructor(body = null, init = null) {
    const status = Number(init?.status ?? 200);
    if (!(status >= 200 && status <= 599))
      throw new RangeError('init["status"] must be in the range of 200 to 599, inclusive.');
    if (body !== null && BODILESS_STATUSES.includes(status))
      throw new TypeError(`Response constructor: Invalid response status code ${status}`);
    const headers = new Headers(init?.headers);
    super(toContent(body, headers), headers);
    this.#facts = {
      status,
      statusText: `${init?.statusText ?? ""}`,
      type: "default",
      url: "",
      redirected: false,
    };
  }

  /** @type {(value: unknown, init?: Init) => Response} */
  static json(value, init = {}) {
    const [headers, text] = [new Headers(init.headers), stringify(value)];
    if (text === undefined) throw new TypeError("Value is not JSON serializable");
    if (!headers.has("content-type")) headers.set("content-type", "application/json");
    return new Response(text, { ...init, headers });
  }

  /** @param {unknown} url */
  static redirect(url, status = 302) {
    if (!REDIRECT_STATUSES.includes(status)) throw new RangeError(`Invalid status code ${status}`);
    return new Response(null, { status, headers: { location: new URL(`${url}`) } });
  }

  static error() {
    return makeResponse(null, new Headers(), { status: 0, type: "error" });
  }

  get status() {
    return this.#facts.status;
  }

  get statusText() {
    return this.#facts.statusText;
  }

  get ok() {
    return this.status >= 200 && this.status < 300;
  }

  get type() {
    return this.#facts.type;
  }

  get url() {
    return this.#facts.url;
  }

  get redirected() {
    return this.#facts.redirected;
  }

  clone() {
    return makeResponse(copyContent(this), this.headers, this.#facts);
  }

  get [Symbol.toStringTag]() {
    return "Response";
  }

  [customInspect]() {
    const { status, statusText, headers, body, bodyUsed, ok, redirected, type, url } = this;
    return `Response ${inspect({ status, statusText, headers, body, bodyUsed, ok, redirected, type, url })}`;
  }
}
