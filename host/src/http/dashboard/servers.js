// The upstream servers: how each is doing, and logging in to it and out.

import { refreshNow } from "./address.js";
import { request } from "./api.js";
import { action, announce, h } from "./dom.js";
import { count, facts } from "./format.js";

/**
 * @typedef {object} Server
 * @property {string} name
 * @property {number} tools
 * @property {string | null} problem
 * @property {{state: string, error?: string | null, stderr: string, skipped_tools: string[]}} status
 * @property {boolean} per_user
 * @property {boolean} can_log_in
 */

/**
 * @param {Server} server
 * @param {{isChosen: boolean, onChoose: () => void}} filter
 */
export function serverCard({ name, tools, problem, status, per_user, can_log_in }, { isChosen, onChoose }) {
  const isStarting = status.state === "starting";
  const colour = isStarting ? "warn" : problem ? "bad" : status.state === "ready" ? "good" : "muted";
  const chooser = h(
    "button",
    { title: "Show only this server's tools", ariaPressed: String(isChosen), onclick: onChoose },
    h("strong", {}, h("span", `dot ${colour}`), name),
    h("span", "muted", facts(count(tools, "tool"), status.state, per_user && "your own")),
  );
  const trouble = problem ?? status.error;
  const lastWords = trouble && !trouble.includes(status.stderr.trim()) && status.stderr.trim();
  // A model is told where to send its user, who is here already.
  const reason = can_log_in ? trouble?.replace(/; ask the user to .*/, "") : trouble;
  const reasons = [reason, lastWords, ...status.skipped_tools].filter(Boolean).join("\n");
  return h(
    "section",
    { className: "server", ariaLabel: `Server ${name}` },
    chooser,
    reasons && h("p", { className: `reason ${problem ? colour : "warn"}`, tabIndex: 0 }, reasons),
    can_log_in &&
      h(
        "div",
        "actions",
        action("Log in", () => logIn(name), "small"),
        action("Log out", () => logOut(name), "small"),
      ),
  );
}

/**
 * For the link that a client shows when a call needs a login. Following a link alone begins nothing.
 * @param {string} name
 * @param {Server | undefined} server
 */
export function loginOffer(name, server) {
  if (!server?.can_log_in) return h("p", "notice bad", "That link names no server to which you can log in.");
  const account = server.per_user ? " with your own account." : ", for all who use this server.";
  return h(
    "section",
    "notice warn heading",
    h("span", {}, "To go on, log in to ", h("strong", {}, name), account),
    action(`Log in to ${name}`, () => logIn(name), "primary"),
  );
}

/** @param {Record<string, string>} answer The query with which the provider sent the browser back. */
export async function finishLogin(answer) {
  const { server, tools } = await request("logins", { body: answer });
  announce(`You are logged in to ${server}, which has ${count(tools, "tool")}.`);
}

/** @param {string} name */
const loginPath = (name) => `servers/${encodeURIComponent(name)}/login`;

/** @param {string} name */
async function logIn(name) {
  const { url } = await request(loginPath(name), { method: "POST" });
  if (!url) return announce(`${name} needs no login.`);
  if (!/^https?:\/\//i.test(url)) throw new Error(`The login page that ${name} names is not a web address.`);
  location.assign(url);
}

/**
 * @param {string} name
 */
async function logOut(name) {
  const { had_login: hadLogin } = await request(loginPath(name), { method: "DELETE" });
  announce(hadLogin ? `You are logged out of ${name}.` : `There was no login to ${name}.`);
  refreshNow();
}
