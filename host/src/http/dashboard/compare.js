// The Compare view: one question answered both ways, side by side, and the history.

import { download, request } from "./api.js";
import { bar, empty, fill, h, problem, submitByKey } from "./dom.js";
import { duration, percent, when, whole } from "./format.js";

/**
 * @typedef {{prompt_tokens: number, completion_tokens: number, total_tokens: number}} Tokens
 * @typedef {{call_number: number, latency: number, tokens: Tokens | null, tool_calls: string[]}} ModelCall
 * @typedef {{final_output: string | null, error: string | null, time: number, llm_calls: ModelCall[],
 *   total_tokens: Tokens, usage_complete: boolean, tools_loaded: number, warnings: string[]}} Outcome
 * @typedef {{success: boolean, model: string, scripted: boolean, finished_at: string, result: Outcome}} Attempt
 * @typedef {"traditional_mcp" | "code_execution_mcp"} Approach
 * @typedef {Record<Approach, Attempt | null> & {query: string, winner: Approach | null}} Comparison
 */

/** @type {{key: Approach, path: string, label: string, colour: string}[]} */
const APPROACHES = [
  { key: "traditional_mcp", path: "traditional-mcp", label: "Direct calls", colour: "direct" },
  { key: "code_execution_mcp", path: "code-execution-mcp", label: "Code execution", colour: "script" },
];

/** @param {keyof Tokens} part */
const tokens = (part) => (/** @type {Outcome} */ result) =>
  result.usage_complete ? result.total_tokens[part] : null;

/** @type {[title: string, measure: (result: Outcome) => number | null, show: (value: number) => string][]} */
const MEASURES = [
  ["Prompt tokens", tokens("prompt_tokens"), whole],
  ["Completion tokens", tokens("completion_tokens"), whole],
  ["Model calls", (result) => result.llm_calls.length, whole],
  ["Time", (result) => result.time * 1000, duration],
];

/** @returns {import("./main.js").View} */
export function compareView() {
  const question = h("textarea", {
    ariaLabel: "Question",
    rows: 2,
    placeholder: "Ask something that your tools can answer",
  });
  const setup = h("p", "muted");
  const status = h("div", { ariaLive: "polite" });
  const both = h("button", { className: "primary", onclick: () => run(APPROACHES) }, "Run both");
  const singles = APPROACHES.map((approach) =>
    h("button", { onclick: () => run([approach]) }, `${approach.label} only`),
  );
  const buttons = h("fieldset", "actions", both, singles);
  const shown = h("div", "comparison");
  const past = h("div");
  let [drawn, isRunning] = ["", false];
  submitByKey(question, both);

  /** @param {typeof APPROACHES} approaches One after the other, so that neither slows the other. */
  async function run(approaches) {
    const query = question.value.trim();
    if (!query) return question.focus();
    isRunning = buttons.disabled = true;
    try {
      for (const { path, label } of approaches) {
        fill(status, h("p", "muted working", `${label}: the model is working`));
        await request(path, { query });
        if (location.hash.startsWith("#compare/")) location.hash = "#compare";
        await refresh("");
      }
      fill(status);
    } catch (error) {
      fill(status, problem(error));
    }
    isRunning = buttons.disabled = false;
  }

  /** @param {string} item */
  async function refresh(item) {
    /** @type {{model: string | null, problem: string | null, allow_writes: boolean, comparisons: Comparison[]}} */
    const history = await request("compare/history");
    const state = JSON.stringify([item, history]);
    if (state === drawn) return;
    drawn = state;
    buttons.disabled = isRunning || !history.model;
    const policy = history.allow_writes
      ? "Both ways make real calls, writes included."
      : "Only read-only tools are called.";
    fill(
      setup,
      history.model
        ? ["Model ", h("code", {}, history.model), `. ${policy}`]
        : `Cannot run: ${history.problem}.`,
    );
    const chosen = history.comparisons.find((other) => keyOf(other) === item) ?? history.comparisons[0];
    const hint = "A model answers twice: with every tool loaded, and by writing scripts.";
    fill(shown, chosen ? sideBySide(chosen) : h("section", "card", empty("Nothing compared yet", hint)));
    fill(past, chosen && historyTable(history.comparisons, chosen));
  }

  return {
    element: h(
      "div",
      {},
      h("section", "card ask", question, h("div", "heading", setup, buttons), status),
      shown,
      past,
    ),
    refresh,
  };
}

/** @param {Comparison} comparison It has at least one. */
const firstAttempt = (comparison) =>
  /** @type {Attempt} */ (comparison.traditional_mcp ?? comparison.code_execution_mcp);

/** @param {Comparison} comparison */
const keyOf = (comparison) => firstAttempt(comparison).finished_at;

/** @param {Comparison} comparison */
function verdict(comparison) {
  const winner = APPROACHES.find(({ key }) => key === comparison.winner);
  const attempts = APPROACHES.flatMap(({ key }) => comparison[key] ?? []);
  const answered = attempts.filter((attempt) => attempt.success);
  if (attempts.length < 2) return "Only one way has been run";
  if (!answered.length) return "No winner: both failed";
  if (!winner)
    return `No winner: ${answered.every(({ result }) => result.usage_complete) ? "a tie" : "usage was not reported"}`;
  if (answered.length < 2) return `Winner: ${winner.label.toLowerCase()}, as the other failed`;
  const totals = answered.map(({ result }) => result.total_tokens.total_tokens);
  return `Winner: ${winner.label.toLowerCase()}, with ${percent(1 - Math.min(...totals) / Math.max(...totals))} fewer tokens`;
}

/** @param {Comparison} comparison */
function sideBySide(comparison) {
  const { scripted, model } = firstAttempt(comparison);
  const label = scripted
    ? h("span", "badge warn", "scripted model: not a real model's figures")
    : h("span", "badge", model);
  const charts = MEASURES.map(([title, measure, show]) => {
    const values = APPROACHES.map(({ key }) => comparison[key] && measure(comparison[key].result));
    const most = Math.max(...values.map(Number));
    const rows = APPROACHES.map(({ key, label: name, colour }, index) => {
      const value = values[index] ?? null;
      const figure = value === null ? (comparison[key] ? "unknown" : "not run") : show(value);
      return h(
        "div",
        "row",
        h("span", {}, name),
        h("span", "track", value ? bar(colour, value / most) : null),
        h("span", "figure", figure),
      );
    });
    return h("div", "chart", h("h3", {}, title), rows);
  });
  const heading = h("div", "heading", h("h2", "verdict", verdict(comparison)), label);
  const calls = APPROACHES.flatMap(({ key }) => comparison[key]?.result.llm_calls ?? []);
  const largestCall = Math.max(...calls.map((call) => call.tokens?.total_tokens ?? 0));
  return [
    h(
      "section",
      "card",
      heading,
      h("p", "muted question", comparison.query),
      h("div", "halves charts", charts),
    ),
    h(
      "div",
      "halves",
      APPROACHES.map((approach) => answer(comparison, approach, largestCall)),
    ),
  ];
}

/**
 * @param {Comparison} comparison
 * @param {(typeof APPROACHES)[number]} approach
 * @param {number} largestCall Both answers' charts share this scale.
 */
function answer(comparison, { key, label, colour }, largestCall) {
  const attempt = comparison[key];
  const title = h("h2", {}, h("span", `dot ${colour}`), label);
  if (!attempt) return h("section", "card answer", title, h("p", "muted", "Not run."));
  const { result } = attempt;
  const turns = result.llm_calls.map((call) =>
    h(
      "div",
      { className: "row", title: duration(call.latency * 1000) },
      h("code", {}, `${call.call_number}. ${call.tool_calls.join(", ") || "answer"}`),
      h("span", "track", call.tokens && bar(colour, call.tokens.total_tokens / largestCall)),
      h("span", "figure", call.tokens ? whole(call.tokens.total_tokens) : "unknown"),
    ),
  );
  const badge = attempt.success
    ? comparison.winner === key && h("span", "badge good", "winner")
    : h("span", "badge bad", "failed");
  return h(
    "section",
    "card answer",
    h("div", "heading", title, badge),
    h("pre", attempt.success ? "text prose" : "text bad", result.final_output ?? result.error),
    result.warnings.map((warning) => h("pre", "text warn", warning)),
    h("h3", {}, `Tokens in each model call, with ${whole(result.tools_loaded)} tools loaded`),
    h("div", "chart", turns),
  );
}

/**
 * @param {Comparison[]} comparisons
 * @param {Comparison} chosen
 */
function historyTable(comparisons, chosen) {
  /** @param {Attempt | null} attempt */
  const total = (attempt) => {
    if (!attempt) return "not run";
    if (!attempt.success) return "failed";
    return attempt.result.usage_complete ? whole(attempt.result.total_tokens.total_tokens) : "unknown";
  };
  const rows = comparisons.map((comparison) =>
    h(
      "tr",
      { ariaCurrent: comparison === chosen ? "true" : null },
      h("td", "wide", h("a", { href: `#compare/${keyOf(comparison)}` }, comparison.query)),
      APPROACHES.map(({ key }) =>
        h("td", comparison.winner === key ? "figure good" : "figure", total(comparison[key])),
      ),
      h("td", "muted optional", firstAttempt(comparison).model),
      h("td", "muted optional", when(keyOf(comparison))),
    ),
  );
  const head = h(
    "tr",
    {},
    h("th", {}, "Question"),
    ["Direct", "Code"].map((name) => h("th", "figure", name)),
    ["Model", "When"].map((name) => h("th", "optional", name)),
  );
  const heading = h("div", "heading", h("h2", {}, "History, in total tokens"));
  const onclick = () =>
    download("compare/history.csv", "comparisons.csv").catch((cause) => heading.after(problem(cause)));
  heading.append(h("button", { onclick }, "Export CSV"));
  return h("section", "card", heading, h("table", {}, h("thead", {}, head), h("tbody", {}, rows)));
}
