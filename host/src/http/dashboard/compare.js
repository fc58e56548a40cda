// The Compare view: asking one question both ways, the comparison that is chosen, and the history.

import { link, refreshNow, rewrite } from "./address.js";
import { download, request } from "./api.js";
import { APPROACHES, firstAttempt, shortfall, sideBySide, tokensOf } from "./comparison.js";
import { action, empty, fill, h, patch, problem, stopwatch, submitByKey } from "./dom.js";
import { when, whole } from "./format.js";

/**
 * @typedef {import("./comparison.js").Comparison} Comparison
 * @typedef {{model: string | null, problem: string | null, allow_writes: boolean, total: number,
 *   comparisons: Comparison[]}} History
 */

/** @returns {import("./main.js").View} */
export function compareView() {
  const question = h("textarea", {
    ariaLabel: "Question",
    rows: 2,
    placeholder: "Ask something that your tools can answer",
  });
  const both = action("Run both", () => run(APPROACHES), "primary");
  const singles = APPROACHES.map((approach) => action(`${approach.label} only`, () => run([approach])));
  const buttons = h("fieldset", { className: "actions", disabled: true }, both, singles);
  const [setup, status, shown] = [h("div"), h("div", { ariaLive: "polite" }), h("div", "comparison")];
  /** @type {Comparison | undefined} */
  let chosen;
  /** @type {{id: string, approach: import("./comparison.js").Approach} | undefined} This tab's own attempt. */
  let working;
  let [chosenId, model] = ["", ""];
  submitByKey(question, both);

  /** @param {typeof APPROACHES} approaches One after the other, so that neither slows the other. */
  async function run(approaches) {
    const query = question.value.trim();
    if (!query) return question.focus();
    const isOtherHalf =
      chosen?.query === query &&
      firstAttempt(chosen).model === model &&
      approaches.every(({ key }) => !chosen?.[key]);
    const id = (isOtherHalf && chosen?.id) || crypto.getRandomValues(new BigUint64Array(1)).join();
    // The server stops the attempt of a client that hangs up.
    const asking = new AbortController();
    buttons.disabled = true;
    location.hash = link("compare", id);
    try {
      for (const { key, path, label } of approaches) {
        working = { id, approach: key };
        fill(status, stopwatch(`${label}: the model is working`, asking));
        refreshNow();
        await request(path, { body: { query, comparison: id }, signal: asking.signal });
      }
      fill(status);
    } catch (error) {
      fill(status, asking.signal.aborted ? h("p", "muted", "Stopped.") : problem(error));
    }
    working = undefined;
    refreshNow();
  }

  /** @type {import("./main.js").View["refresh"]} */
  async function refresh({ item }, signal) {
    /** @type {History} */
    const history = await request("compare/history", { signal });
    const [latest] = history.comparisons;
    // The address names the comparison from now on, so that another's attempt cannot take its place.
    chosenId = item || chosenId || (latest ? idOf(latest) : "");
    if (!item && chosenId) rewrite(link("compare", chosenId));
    chosen = [...history.comparisons, chosen].find((other) => other && idOf(other) === chosenId);
    model = history.model ?? "";
    buttons.disabled = !!working || !model;
    const [comparison, approach] = [chosen, working?.id === chosenId ? working.approach : undefined];
    patch(setup, [[[model, history.problem, history.allow_writes], () => describeSetup(history)]]);
    patch(shown, [
      comparison
        ? [[comparison, approach], () => sideBySide(comparison, approach)]
        : !approach && [chosenId, () => nothingToShow(chosenId !== "")],
      !!latest && [[history.comparisons, chosenId], () => historyTable(history, chosenId)],
    ]);
  }

  const ask = h("section", "card stack", question, h("div", "heading", setup, buttons), status);
  return { element: h("div", {}, ask, shown), refresh };
}

/** @param {Comparison} comparison One from the first release has no id. */
const idOf = (comparison) => comparison.id ?? firstAttempt(comparison).finished_at;

/** @param {Comparison} comparison */
const latestTime = (comparison) =>
  Math.max(...APPROACHES.map(({ key }) => Date.parse(comparison[key]?.finished_at ?? "") || 0));

/** @param {History} history */
function describeSetup({ model, problem: lack, allow_writes: allowsWrites }) {
  if (!model) return h("p", "warn", `Cannot run: ${lack}.`);
  const policy = allowsWrites
    ? "Both ways make real calls, writes included."
    : "Only read-only tools are called.";
  return h("p", "muted", "Model ", h("code", {}, model), `. ${policy}`);
}

/** @param {boolean} wasNamed */
function nothingToShow(wasNamed) {
  const notice = wasNamed
    ? empty("That comparison is not among your latest", "The CSV export has all of yours.")
    : empty("Nothing compared yet", "A model answers twice: with every tool loaded, and by writing scripts.");
  return h("section", "card", notice);
}

/**
 * @param {History} history
 * @param {string} chosenId
 */
function historyTable({ comparisons, total }, chosenId) {
  /** @param {import("./comparison.js").Attempt | null} attempt */
  const cost = (attempt) =>
    attempt ? (shortfall(attempt) ?? tokensOf(attempt, "total_tokens").text) : "not run";
  const rows = comparisons.map((comparison) =>
    h(
      "tr",
      { ariaCurrent: idOf(comparison) === chosenId ? "true" : null },
      h("td", "wide", h("a", { href: link("compare", idOf(comparison)) }, comparison.query)),
      APPROACHES.map(({ key }) =>
        h("td", comparison.winner === key ? "figure good" : "figure", cost(comparison[key])),
      ),
      h("td", "muted optional", firstAttempt(comparison).model),
      h("td", "muted optional", when(latestTime(comparison))),
    ),
  );
  const head = h(
    "tr",
    {},
    h("th", {}, "Question"),
    ["Direct", "Code"].map((name) => h("th", "figure", name)),
    ["Model", "When"].map((name) => h("th", "optional", name)),
  );
  return h(
    "section",
    "card stack",
    h(
      "div",
      "heading",
      h("h2", {}, "History, in total tokens"),
      total > rows.length && h("span", "muted", `The latest ${rows.length} of ${whole(total)}`),
      action("Export CSV", () => download("compare/history.csv", "comparisons.csv")),
    ),
    h("table", {}, h("thead", {}, head), h("tbody", {}, rows)),
  );
}
