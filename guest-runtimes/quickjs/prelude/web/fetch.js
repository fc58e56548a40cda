// `fetch`. Each request, and each redirect, is a call to the server whose grant covers its URL.
//
// Invariant: nothing is allowed or refused here. The host checks every call.

import { ask, ToolError, unwrap } from "../mcp.js";
import { native } from "../native.js";
import { codec, toBytes } from "../node/encodings.js";
import { unsupported } from "../runtime/absent.js";
import { stringify } from "../runtime/json.js";
import { requests } from "../runtime/loop.js";
import { activity } from "../runtime/output.js";
import { captureSites, withSites } from "../runtime/sources.js";
import { drain, takeContent } from "./body.js";
import { Headers } from "./headers.js";
import { ReadableStream } from "./readable-stream.js";
import { Request } from "./request.js";
import { BODILESS_STATUSES, makeResponse, REDIRECT_STATUSES } from "./response.js";
import { URL } from "./url.js";

/** @import { Whole } from "./body.js" */
/** @import { Response } from "./response.js" */
/** @typedef {{ url: string, method: string, headers: Headers, body: Whole | null, redirects: number }} Hop */
/** @typedef {{ status: number, statusText: string, headers: object, content: any[] }} Result */

const MAX_REDIRECTS = 20;
const BODY_HEADERS = ["content-encoding", "content-language", "content-location", "content-type"];
const CREDENTIAL_HEADERS = ["authorization", "cookie", "proxy-authorization"];
/** A write that a resume was told is done has no response of its own. */
const SKIPPED = { status: 204, statusText: "No Content", headers: {} };
/** Node's `code` for the reasons that scripts test for. @type {[reason: RegExp, code: string][]} */
const CODES = [
  [/refused/i, "ECONNREFUSED"],
  [/failed to lookup|no such host/i, "ENOTFOUND"],
  [/did not answer|broke off/, "UND_ERR_SOCKET"],
];

/** @type {(input: unknown, init?: Record<string, any>) => Promise<Response>} */
export function fetch(input, init) {
  try {
    return new Fetch(new Request(input, init)).outcome.promise;
  } catch (error) {
    return Promise.reject(error);
  }
}

/** Not an async function, because a forgotten `await` is known by the promise that `requests` holds. */
class Fetch {
  /** @type {PromiseWithResolvers<Response>} */
  outcome = Promise.withResolvers();
  #sites = captureSites();
  /** @type {Request & Record<string, any>} */
  #request;
  /** @type {number | undefined} */
  #call;

  /** @param {Request} request */
  constructor(request) {
    this.#request = request;
    const { url, method, signal } = request;
    if (signal.aborted) throw signal.reason;
    const headers = headersToSend(request);
    /** @param {Whole | null} body */
    const start = (body) =>
      this.#attempt(() => this.#send({ url: withoutFragment(url), method, headers, body, redirects: 0 }));
    signal.addEventListener("abort", this.#abort);
    const content = takeContent(request);
    if (content instanceof ReadableStream) drain(content).then(start, (error) => this.#fail(error));
    else start(content);
  }

  #abort = () => {
    if (this.#call !== undefined && requests.delete(this.#call)) native.cancel(this.#call);
    this.outcome.reject(this.#request.signal.reason);
  };

  /** @param {() => void} step */
  #attempt(step) {
    try {
      if (!this.#request.signal.aborted) step();
    } catch (error) {
      this.#fail(error);
    }
  }

  /** @param {any} cause */
  #fail(cause) {
    this.#request.signal.removeEventListener("abort", this.#abort);
    if (cause instanceof ToolError && cause.kind === "unavailable")
      Object.assign(cause, { code: CODES.find(([reason]) => reason.test(cause.message))?.[1] });
    const error = new TypeError(`fetch failed: ${cause?.message ?? cause}`, { cause });
    this.outcome.reject(withSites(error, this.#sites));
  }

  /** @param {Hop} hop */
  #send(hop) {
    const { url, method, headers, body } = hop;
    if (url.startsWith("data:") && hop.redirects === 0) return this.#receive(hop, dataResult(url));
    const [server] = /** @type {string[]} */ (ask("list-servers", { url, method }));
    const args = { url, headers: Object.fromEntries(headers), ...bodyArgument(body), redirect: "manual" };
    activity.called = true;
    const call = native.callTool(server, method.toLowerCase(), `${stringify(args)}`, "raw");
    this.#call = call;
    requests.set(call, {
      promise: this.outcome.promise,
      label: "fetch",
      settle: (answer) => {
        requests.delete(call);
        this.#attempt(() => this.#receive(hop, { ...SKIPPED, .../** @type {Result} */ (unwrap(answer)) }));
      },
    });
  }

  /** @type {(hop: Hop, result: Result) => void} */
  #receive(hop, { status, statusText, headers: fields, content: [block] }) {
    const { redirect, signal } = this.#request;
    const headers = receivedHeaders(fields);
    if (REDIRECT_STATUSES.includes(status) && redirect !== "manual") {
      if (redirect === "error") throw new Error("unexpected redirect");
      const location = Reflect.get(fields, "location");
      if (location !== undefined) return this.#send(redirected(hop, status, location));
    }
    const isBodiless = hop.method === "HEAD" || BODILESS_STATUSES.includes(status);
    const content = block?.resource ? toBytes(block.resource.blob, "base64") : (block?.text ?? "");
    const facts = { status, statusText, type: "basic", url: hop.url, redirected: hop.redirects > 0 };
    signal.removeEventListener("abort", this.#abort);
    this.outcome.resolve(makeResponse(isBodiless ? null : content, headers, facts));
  }
}

/** @param {Request & Record<string, any>} request */
function headersToSend({ url, headers, cache, integrity, referrer }) {
  if (integrity) unsupported("The option `integrity`", "hash the body with `node:crypto`")();
  if (referrer && referrer !== "about:client")
    unsupported("The option `referrer`", "set the header `Referer`")();
  if (["no-store", "reload", "no-cache"].includes(cache) && !headers.has("cache-control"))
    headers.set("cache-control", cache === "no-cache" ? "max-age=0" : "no-cache");
  if (headers.has("host") && headers.get("host") === partOf(url, "host")) headers.delete("host");
  return headers;
}

/** @param {Whole | null} body */
function bodyArgument(body) {
  if (!body?.length) return {};
  const text = typeof body === "string" ? body : native.decode(body, "utf-8", true);
  return text === undefined ? { base64: codec("base64").decode(toBytes(body)) } : { body: text };
}

/**
 * Node shows each byte of a value as a character.
 * @param {object} fields
 */
function receivedHeaders(fields) {
  const headers = new Headers();
  for (const [name, values] of Object.entries(fields)) {
    for (const value of [values].flat()) headers.append(name, codec("latin1").decode(toBytes(value)));
  }
  return headers;
}

/** @type {(hop: Hop, status: number, location: string) => Hop} */
function redirected({ url: from, method, headers, body, redirects }, status, location) {
  if (redirects === MAX_REDIRECTS) throw new Error("redirect count exceeded");
  const url = withoutFragment(`${new URL(location, from)}`);
  if (partOf(url, "origin") !== partOf(from, "origin"))
    for (const name of CREDENTIAL_HEADERS) headers.delete(name);
  const becomesGet = status === 303 ? method !== "HEAD" : status < 303 && method === "POST";
  if (!becomesGet) return { url, method, headers, body, redirects: redirects + 1 };
  for (const name of BODY_HEADERS) headers.delete(name);
  return { url, method: "GET", headers, body: null, redirects: redirects + 1 };
}

/** @type {(url: string) => Result} */
function dataResult(url) {
  const [, type, isBase64, escaped] = /^data:([^,]*?)(;\s*base64)?,(.*)$/i.exec(url) ?? [];
  if (escaped === undefined) throw new Error("a `data:` URL needs a comma before its data");
  const data = escaped.replace(/%([\da-f]{2})/gi, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));
  const headers = { "content-type": type.replace(/^;/, "text/plain;") || "text/plain;charset=US-ASCII" };
  const blob = isBase64 ? data : codec("base64").decode(toBytes(data, "latin1"));
  return { status: 200, statusText: "OK", headers, content: [{ resource: { blob } }] };
}

/** @param {string} url */
const withoutFragment = (url) => url.split("#", 1)[0];

/** @type {(url: string, part: "host" | "origin") => string} */
const partOf = (url, part) => Reflect.get(new URL(url), part);
