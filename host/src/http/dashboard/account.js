// Who is at the browser: signing in with a token or through the identity provider, and signing out.

import { link, rewrite } from "./address.js";
import { request, send, session } from "./api.js";
import { action, fill, find, h, problem } from "./dom.js";

/** @typedef {{user: string | null, admin: boolean, has_users: boolean}} Me */

const BEGUN_KEY = "wasm-exec-sign-in";
const RETRY_MS = 2000;

const dialog = /** @type {HTMLDialogElement} */ (find("#sign-in"));
/** @type {Me | undefined} */
let me;
/** @type {Promise<void> | undefined} */
let asking;

session.renew = (reason) => {
  asking ??= askToSignIn(reason).finally(() => {
    asking = undefined;
  });
  return asking;
};

/** Takes the token from a sign-in link, and out of the address bar. Gives whether there was one. */
export function signInFromLink() {
  const token = /^#token=([\w-]+)$/.exec(location.hash)?.[1];
  if (!token) return false;
  session.begin(token);
  rewrite(link("runs"));
  return true;
}

/** Settles once someone is signed in, and names them at the top of the page. */
export async function identify() {
  while (!me) {
    me = await request("me").catch((error) => {
      fill(find("main"), problem(error));
      return new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    });
  }
  fill(
    find("#account"),
    me.user && h("strong", { title: me.user }, me.user),
    me.user && me.admin && h("span", "badge muted", "admin"),
    session.token() ? action("Sign out", signOut, "small") : null,
  );
  return me;
}

/**
 * Gives false if the answer is not to a sign-in that this tab began.
 * @param {Record<string, string>} answer The query with which a provider sent the browser back.
 */
export async function finishSignIn({ state, code, error, error_description: reason = error }) {
  const begun = JSON.parse(sessionStorage.getItem(BEGUN_KEY) ?? "null");
  if (!begun || begun.state !== state) return false;
  sessionStorage.removeItem(BEGUN_KEY);
  rewrite(begun.address);
  try {
    if (!code) throw new Error(`The identity provider refused: ${reason ?? "it gave no reason"}`);
    session.begin((await request("sign-in", { body: { code, code_verifier: begun.verifier } })).token);
  } catch (failure) {
    complain(failure);
  }
  return true;
}

/** Loading the page again leaves nothing of this user's in it. */
function signOut() {
  session.end();
  rewrite(link("runs"));
  location.reload();
}

/**
 * @param {Error} reason
 * @returns {Promise<void>}
 */
function askToSignIn(reason) {
  if (session.token()) complain(reason);
  session.end();
  offerProvider().catch(complain);
  dialog.showModal();
  const input = /** @type {HTMLInputElement} */ (find("#token"));
  return new Promise((resolve) => {
    const tryToken = async (/** @type {string} */ token) => {
      /** @type {Me} */
      const holder = await (await send("me", token)).json();
      session.begin(token);
      // What one user asked for must not be sent again as another.
      if (me && me.user !== holder.user) return location.reload();
      input.value = "";
      fill(find("#sign-in-problem"));
      dialog.close();
      resolve();
    };
    find("#sign-in form").onsubmit = (event) => {
      event.preventDefault();
      tryToken(input.value.trim()).catch(complain);
    };
    dialog.onclose = () => session.token() || dialog.showModal();
  });
}

async function offerProvider() {
  const { authorize_url: page } = await request("sign-in");
  find("#provider").hidden = !page;
  find("#sign-in form button").className = page ? "" : "primary";
  find("#provider button").onclick = () => visitProvider(new URL(page)).catch(complain);
}

/**
 * The authorization code flow, with PKCE.
 * @param {URL} page
 */
async function visitProvider(page) {
  if (!isSecureContext) throw new Error("Signing in this way needs the dashboard to be served over HTTPS.");
  const random = () => base64url(crypto.getRandomValues(new Uint8Array(32)));
  const [state, verifier] = [random(), random()];
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(verifier));
  sessionStorage.setItem(BEGUN_KEY, JSON.stringify({ state, verifier, address: location.hash || "#/" }));
  page.searchParams.set("state", state);
  page.searchParams.set("code_challenge", base64url(new Uint8Array(digest)));
  page.searchParams.set("code_challenge_method", "S256");
  location.assign(page);
}

/** @param {Uint8Array} bytes */
function base64url(bytes) {
  const base64 = btoa(String.fromCharCode(...bytes));
  return base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

/** @param {unknown} error */
function complain(error) {
  fill(find("#sign-in-problem"), problem(error));
}
