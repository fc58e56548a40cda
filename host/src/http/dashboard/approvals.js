// The calls of background runs that wait for a person, and the Approvals view that lists them.

import { link, refreshNow } from "./address.js";
import { request } from "./api.js";
import { action, checkbox, empty, fill, find, h, patch } from "./dom.js";
import { facts, when, whole } from "./format.js";

/**
 * @typedef {object} Approval
 * @property {string} run
 * @property {number} call
 * @property {string | null} user
 * @property {string} tool
 * @property {string} arguments_text
 * @property {boolean} can_remember
 * @property {boolean} may_answer
 * @property {string} asked_at
 * @property {string} expires_at
 */

const MAX_SHOWN = 50;

/**
 * Oldest first. Their number goes into the navigation.
 * @param {AbortSignal} [signal]
 * @returns {Promise<Approval[]>}
 */
export async function fetchApprovals(signal) {
  const { approvals } = await request("approvals", { signal });
  fill(find("#waiting"), approvals.length > 0 && whole(approvals.length));
  return approvals;
}

/**
 * @param {import("./account.js").Me} me
 * @returns {import("./main.js").View}
 */
export function approvalsView(me) {
  const [cards, footer] = [h("div", "stack"), h("div")];
  /** @type {Map<string, HTMLElement>} A card keeps its place, so that no other slides under the pointer. */
  const shown = new Map();
  addEventListener("hashchange", () => {
    shown.clear();
    fill(cards);
  });

  /** @type {import("./main.js").View["refresh"]} */
  async function refresh(_place, signal) {
    const all = await fetchApprovals(signal);
    const waiting = new Map(all.map((approval) => [`${approval.run} ${approval.call}`, approval]));
    for (const [key, card] of shown) {
      if (!waiting.has(key) && !card.matches(".settled")) settle(card, "No longer waiting", "muted");
    }
    for (const [key, approval] of [...waiting].slice(0, MAX_SHOWN)) {
      if (shown.has(key)) continue;
      const linksToRun = me.admin || approval.user === me.user;
      shown.set(key, cards.appendChild(approvalCard(approval, { onAnswer: refreshNow, linksToRun })));
    }
    const rest = all.length - MAX_SHOWN;
    const hint =
      "When a background run makes a call that the policy wants a person to see first, it waits here.";
    patch(footer, [
      !all.length && ["none", () => h("section", "card", empty("Nothing waits for approval", hint))],
      rest > 0 && [rest, () => h("p", "muted", `${whole(rest)} more will appear as these are answered.`)],
    ]);
  }

  return { element: h("div", "approvals", cards, footer), refresh };
}

/**
 * The arguments are neither cut nor scrolled, and the buttons come after them.
 * @param {Approval} approval
 * @param {{onAnswer: () => unknown, linksToRun?: boolean}} options
 */
export function approvalCard(approval, { onAnswer, linksToRun = false }) {
  const { run, call, tool } = approval;
  const rest = checkbox("Also approve this run's later calls to this tool");
  const answer = (/** @type {boolean} */ approve) => async () => {
    const body = { call, approve, remember: approve && rest.box.checked };
    await request(`runs/${encodeURIComponent(run)}/approval`, { body });
    settle(card, approve ? "Approved" : "Refused", approve ? "good" : "bad");
    await onAnswer();
  };
  const choices = approval.may_answer
    ? [
        action("Approve", answer(true), "primary"),
        action("Refuse", answer(false), "danger"),
        approval.can_remember && rest.element,
      ]
    : h("span", "muted", "Only an approver can answer this (", h("code", {}, "policy.approvers"), ").");
  const about = facts(
    approval.user && `For ${approval.user}`,
    `Asked ${when(approval.asked_at)}`,
    `Expires ${when(approval.expires_at)}`,
  );
  const card = h(
    "section",
    { className: "card approval stack", ariaLabel: `Approval of ${tool}` },
    h(
      "div",
      "heading",
      h("div", {}, h("h2", {}, "Allow a call to ", h("code", {}, tool), "?"), h("p", "muted", about)),
      linksToRun && h("a", { href: link("runs", run) }, "Open the run"),
    ),
    h("pre", "text", approval.arguments_text),
    h("div", "actions", choices),
  );
  return card;
}

/**
 * @param {HTMLElement} card
 * @param {string} outcome
 * @param {string} colour
 */
function settle(card, outcome, colour) {
  const choices = /** @type {HTMLElement} */ (card.lastElementChild);
  choices.style.minHeight = `${choices.offsetHeight}px`;
  card.classList.add("settled");
  fill(choices, h("strong", colour, outcome));
}
