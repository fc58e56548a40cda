// One comparison: the verdict, what each way cost, and each way's answer.

import { bar, chartRow, h } from "./dom.js";
import { count, duration, percent, whole } from "./format.js";

/**
 * @typedef {{prompt_tokens: number, completion_tokens: number, total_tokens: number}} Tokens
 * @typedef {{call_number: number, latency: number, tokens: Tokens | null, tool_calls: string[]}} ModelCall
 * @typedef {{final_output: string | null, error: string | null, time: number, llm_calls: ModelCall[],
 *   total_tokens: Tokens, usage_complete: boolean, tools_loaded: number, warnings: string[],
 *   stopped: boolean}} Outcome
 * @typedef {{success: boolean, unfinished: boolean, model: string, scripted: boolean, finished_at: string,
 *   result: Outcome}} Attempt
 * @typedef {"traditional_mcp" | "code_execution_mcp"} Approach
 * @typedef {Record<Approach, Attempt | null> & {id: string | null, query: string, winner: Approach | null,
 *   note: string | null}} Comparison
 * @typedef {{value: number, text: string}} Figure
 */

/** @type {{key: Approach, path: string, label: string, colour: string}[]} */
export const APPROACHES = [
  { key: "traditional_mcp", path: "traditional-mcp", label: "Direct calls", colour: "direct" },
  { key: "code_execution_mcp", path: "code-execution-mcp", label: "Code execution", colour: "script" },
];

/** @type {[title: string, measure: (attempt: Attempt) => Figure][]} */
const MEASURES = [
  ["Total tokens", (attempt) => tokensOf(attempt, "total_tokens")],
  [
    "Time",
    ({ unfinished, result: { time } }) => ({
      value: time,
      text: `${unfinished ? "≥ " : ""}${duration(time * 1000)}`,
    }),
  ],
  ["Prompt tokens", (attempt) => tokensOf(attempt, "prompt_tokens")],
  ["Completion tokens", (attempt) => tokensOf(attempt, "completion_tokens")],
];

/** @param {Comparison} comparison It has at least one. */
export const firstAttempt = (comparison) =>
  /** @type {Attempt} */ (comparison.traditional_mcp ?? comparison.code_execution_mcp);

/**
 * @param {Attempt} attempt
 * @param {keyof Tokens} part
 * @returns {Figure}
 */
export function tokensOf({ result }, part) {
  const value = result.total_tokens[part];
  if (result.usage_complete) return { value, text: whole(value) };
  return { value, text: value ? `≥ ${whole(value)}` : "unknown" };
}

/**
 * Why it has no answer, if it has none.
 * @param {Attempt} attempt
 */
export function shortfall({ success, unfinished, result }) {
  if (success) return undefined;
  if (unfinished) return "unfinished";
  if (result.stopped) return "stopped";
  return result.llm_calls.length ? "failed" : "not tried";
}

/**
 * @param {Comparison} comparison
 * @param {Approach} [working] The way at which this tab's attempt is under way.
 */
export function sideBySide(comparison, working) {
  const { scripted, model } = firstAttempt(comparison);
  const label = scripted
    ? h("span", "badge warn", "scripted model: not a real model's figures")
    : h("span", "badge", model);
  const charts = MEASURES.map(([title, measure]) => {
    const ways = APPROACHES.map((way) => {
      const attempt = comparison[way.key];
      if (attempt && shortfall(attempt) !== "not tried") return { ...way, ...measure(attempt) };
      return { ...way, value: 0, text: attempt ? "not tried" : "not run" };
    });
    const most = Math.max(...ways.map(({ value }) => value));
    const rows = ways.map((way) =>
      chartRow(way.label, way.value > 0 && bar(way.colour, way.value / most), way.text),
    );
    return h("div", { role: "group", ariaLabel: title }, h("h3", {}, title), rows);
  });
  const calls = APPROACHES.flatMap(({ key }) => comparison[key]?.result.llm_calls ?? []);
  const largestCall = Math.max(...calls.map((call) => call.tokens?.total_tokens ?? 0));
  const summary = h(
    "section",
    "card stack",
    h("div", "heading", h("h2", "verdict", working ? "Under way" : verdict(comparison)), label),
    h("p", "muted question", comparison.query),
    !working && comparison.note && h("p", "notice warn", comparison.note),
    h("div", "halves charts", charts),
  );
  const answers = APPROACHES.map((way) => answer(comparison, way, largestCall, way.key === working));
  return h("div", "comparison", summary, h("div", "halves", answers));
}

/** @param {Comparison} comparison */
function verdict(comparison) {
  const winner = APPROACHES.find(({ key }) => key === comparison.winner)?.label.toLowerCase();
  const attempts = APPROACHES.flatMap(({ key }) => comparison[key] ?? []);
  const answered = attempts.filter((attempt) => attempt.success).map(({ result }) => result);
  if (comparison.note) return "No winner";
  if (attempts.length < 2) return "Only one way has been run";
  if (!answered.length) return "No winner: both failed";
  if (!winner)
    return `No winner: ${answered.every((result) => result.usage_complete) ? "a tie" : "usage is unknown"}`;
  if (answered.length < 2) return `Winner: ${winner}, as the other failed`;
  const totals = answered.map((result) => result.total_tokens.total_tokens);
  const most = Math.max(...totals);
  return `Winner: ${winner}, with ${percent(most - Math.min(...totals), most)} fewer tokens`;
}

/**
 * @param {Comparison} comparison
 * @param {(typeof APPROACHES)[number]} approach
 * @param {number} largestCall Both answers' charts share this scale.
 * @param {boolean} isWorking
 */
function answer(comparison, { key, label, colour }, largestCall, isWorking) {
  const attempt = comparison[key];
  const card = h("section", { className: "card answer stack", ariaLabel: label });
  const heading = card.appendChild(h("div", "heading", h("h2", {}, h("span", `dot ${colour}`), label)));
  const lack = attempt ? shortfall(attempt) : "not run";
  const isPending = isWorking && (!attempt || attempt.unfinished);
  if (isPending) heading.append(h("span", "badge script working", "working"));
  else if (lack) heading.append(h("span", lack === "failed" ? "badge bad" : "badge muted", lack));
  else if (comparison.winner === key) heading.append(h("span", "badge good", "winner"));
  if (!attempt) return card;

  const { final_output: output, error, warnings, llm_calls: calls, tools_loaded: tools } = attempt.result;
  const turns = calls.map(({ call_number: number, tool_calls: asked, tokens }) =>
    chartRow(
      h("code", {}, `${number}. ${asked.join(", ") || "answer"}`),
      tokens && bar(colour, tokens.total_tokens / largestCall),
      tokens ? whole(tokens.total_tokens) : "unknown",
    ),
  );
  const reason = attempt.unfinished ? "It is still going, or its server was killed." : error;
  if (!isPending) card.append(h("pre", attempt.success ? "text prose" : "text prose bad", output ?? reason));
  card.append(...warnings.map((warning) => h("pre", "text warn", warning)));
  const title = `Tokens in ${count(calls.length, "model call")}, with ${count(tools, "tool")} loaded`;
  if (calls.length) card.append(h("div", {}, h("h3", {}, title), turns));
  return card;
}
