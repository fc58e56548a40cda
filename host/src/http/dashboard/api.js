// Talks to the server, with this tab's token. Paths are relative, for proxies.

import { find, h } from "./dom.js";

/** @typedef {{method?: string, body?: unknown, signal?: AbortSignal | undefined}} Options A body makes it a POST. */

const TOKEN_KEY = "wasm-exec-token";

export const session = {
  token: () => sessionStorage.getItem(TOKEN_KEY),
  /** @param {string} token */
  begin: (token) => sessionStorage.setItem(TOKEN_KEY, token),
  end: () => sessionStorage.removeItem(TOKEN_KEY),
  /**
   * A request that was refused is sent again once this has settled.
   * @type {(reason: Error) => Promise<void>}
   */
  renew: (reason) => Promise.reject(reason),
};

/**
 * @param {string} path
 * @param {Options} [options]
 * @returns {Promise<any>}
 */
export async function request(path, options = {}) {
  const answer = await (await sendSignedIn(path, options)).json();
  options.signal?.throwIfAborted();
  return answer;
}

/**
 * A plain link would not carry the token.
 * @param {string} path
 * @param {string} name
 */
export async function download(path, name) {
  const href = URL.createObjectURL(await (await sendSignedIn(path, {})).blob());
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** The server's answer to a request that it did not carry out. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * @param {string} path
 * @param {Options} options
 * @returns {Promise<Response>}
 */
async function sendSignedIn(path, options) {
  const token = session.token();
  try {
    return await send(path, token, options);
  } catch (error) {
    if (!(error instanceof Refusal && error.status === 401)) throw error;
    if (token === session.token()) await session.renew(error);
    return sendSignedIn(path, options);
  }
}

/**
 * @param {string} path
 * @param {string | null} token
 * @param {Options} [options]
 */
export async function send(path, token, { body, method = body ? "POST" : "GET", signal } = {}) {
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  const sending = fetch(path, { method, headers, body: body ? JSON.stringify(body) : null, signal });
  const response = await sending.catch(() => undefined);
  signal?.throwIfAborted();
  find("#offline").hidden = response !== undefined;
  if (!response) throw new Error("The server did not answer.");
  if (response.ok) return response;
  const reply = await response.json().catch(() => undefined);
  throw new Refusal(response.status, reply?.error?.message ?? `The server answered ${response.status}.`);
}
