// Shows the view that the address names, and keeps it fresh while the tab is in sight.

import { finishSignIn, identify, signInFromLink } from "./account.js";
import { here, link, rewrite } from "./address.js";
import { approvalsView, fetchApprovals } from "./approvals.js";
import { compareView } from "./compare.js";
import { announce, fill, find, problem } from "./dom.js";
import { runsView } from "./runs.js";
import { finishLogin } from "./servers.js";
import { toolsView } from "./tools.js";

/**
 * @typedef {object} View
 * @property {HTMLElement} element Kept while another view is shown, so that nothing typed is lost.
 * @property {(place: import("./address.js").Place, signal: AbortSignal) => Promise<void>} refresh
 *   The signal fires when a later refresh begins, so that a slow answer is never drawn over a newer one.
 */

const REFRESH_MS = 2000;
const APPROVAL_COUNT_REFRESH_MS = 15_000;

const main = find("main");
/** @type {Map<string, View>} */
const views = new Map();
let [refreshing, timer] = [new AbortController(), 0];

async function start() {
  signInFromLink();
  addEventListener("hashchange", () => {
    fill(find("#toast"));
    if (signInFromLink()) location.reload();
  });
  const { view, options: answer } = here();
  if (view === "callback") rewrite(link("tools"));
  const isLogin = view === "callback" && !(await finishSignIn(answer));
  const me = await identify();
  if (isLogin) await finishLogin(answer).catch(announce);

  views.set("runs", runsView(me)).set("approvals", approvalsView(me));
  views.set("tools", toolsView()).set("compare", compareView());
  for (const event of ["hashchange", "refresh", "visibilitychange"]) addEventListener(event, show);
  void show();
  const countApprovals = () => document.hidden || fetchApprovals().catch(() => {});
  countApprovals();
  setInterval(countApprovals, APPROVAL_COUNT_REFRESH_MS);
}

async function show() {
  refreshing.abort();
  clearTimeout(timer);
  refreshing = new AbortController();
  const [{ signal }, place] = [refreshing, here()];
  const name = views.has(place.view) ? place.view : "runs";
  const view = /** @type {View} */ (views.get(name));
  if (!main.contains(view.element)) fill(main, view.element);
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = tab.getAttribute("href") === link(name) ? "page" : null;
  }
  document.title = `${find("nav [aria-current]").firstChild?.textContent} · wasm-exec`;
  const failure = await view.refresh(place, signal).then(() => undefined, problem);
  if (signal.aborted) return;
  main.querySelector(":scope > .notice")?.remove();
  if (failure && find("#offline").hidden) main.prepend(failure);
  if (!document.hidden) timer = setTimeout(show, REFRESH_MS);
}

void start();
