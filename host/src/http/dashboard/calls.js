// A run's calls on a timeline. Each opens to show all that was sent and received.

import { request } from "./api.js";
import { contentBlock, textBlock } from "./content.js";
import { afterPause, bar, checkbox, fill, h, patch, problem, searchBox } from "./dom.js";
import { count, duration, whole } from "./format.js";

/**
 * @typedef {import("./dom.js").Part} Part
 *
 * @typedef {object} Call
 * @property {string} server
 * @property {string} tool
 * @property {string} state `ok`, `reused`, `pending`, `unknown`, or the kind of error.
 * @property {number} start_us
 * @property {number} end_us
 * @property {string} [arguments_start]
 * @property {string | null} [message]
 *
 * @typedef {Call & {arguments_text: string, result_text: string | null,
 *   result: {content?: unknown, structuredContent?: unknown} | null}} WholeCall
 */

const MIN_CALLS_TO_FILTER = 8;
/** A run may have many thousands of calls, so `views.css` lays out only the blocks that are in sight. */
const ROWS_IN_BLOCK = 50;
const UNKNOWN_OUTCOME = "It may or may not have taken effect.";
/** @type {Map<string, {label?: string, colour: string}>} */
const STATES = new Map([
  ["ok", { colour: "script" }],
  ["reused", { label: "reused", colour: "muted" }],
  ["pending", { label: "no answer yet", colour: "muted" }],
  ["unknown", { label: "unknown outcome", colour: "warn" }],
]);

/** @param {Call} call */
const wentWrong = ({ state }) => state === "unknown" || !STATES.has(state);

/** @param {string} runPath */
export function callList(runPath) {
  const title = h("h3");
  const words = searchBox("Filter calls");
  const onlyProblems = checkbox("Only problems");
  const filters = h("div", "actions", onlyProblems.element, words);
  const rows = h("div", "calls");
  /** @type {Set<number>} */
  const opened = new Set();
  /** @type {Call[]} */
  let calls = [];
  words.oninput = afterPause(draw);
  onlyProblems.box.onchange = draw;

  function draw() {
    const problems = calls.filter(wentWrong).length;
    fill(
      title,
      count(calls.length, "tool call"),
      problems > 0 && h("span", "bad", ` · ${count(problems, "problem")}`),
    );
    filters.hidden = calls.length < MIN_CALLS_TO_FILTER;
    const first = calls[0]?.start_us ?? 0;
    const last = calls.reduce((latest, call) => Math.max(latest, call.end_us), first + 1);
    rows.style.setProperty("--scale", String(last - first));
    const wanted = words.value.trim().toLowerCase();
    const matches = (/** @type {Call} */ call) =>
      (!onlyProblems.box.checked || wentWrong(call)) &&
      `${call.server}.${call.tool} ${call.arguments_start} ${call.message ?? ""}`
        .toLowerCase()
        .includes(wanted);
    const shown = calls.flatMap((call, index) => (matches(call) ? [row(call, index + 1, first)] : []));
    const blocks = Array.from({ length: Math.ceil(shown.length / ROWS_IN_BLOCK) }, (_, index) =>
      shown.slice(index * ROWS_IN_BLOCK, (index + 1) * ROWS_IN_BLOCK),
    );
    patch(rows, [
      ...blocks.map((_, index) => /** @type {Part} */ ([index, () => h("div")])),
      !shown.length && [
        "none",
        () => h("p", "muted", "No call matches, by its name or the start of its arguments or error."),
      ],
    ]);
    for (const [index, block] of blocks.entries()) patch(rows.children[index], block);
  }

  /**
   * @param {Call} call
   * @param {number} number
   * @param {number} firstStart
   * @returns {Part}
   */
  function row(call, number, firstStart) {
    const build = () => {
      const element = h(
        "details",
        { className: "call", open: opened.has(number) },
        line(call, number, firstStart),
      );
      element.ontoggle = async () => {
        element.querySelector(".whole")?.remove();
        if (!element.open) return opened.delete(number);
        opened.add(number);
        const body = element.appendChild(h("div", "whole stack", h("p", "muted working", "Loading")));
        fill(body, await request(`${runPath}/calls/${number}`).then(wholeCall).catch(problem));
      };
      return element;
    };
    return [[number, call.state], build];
  }

  return {
    element: h("section", {}, h("div", "heading", title, filters), rows),
    /** @param {Call[]} latest */
    update(latest) {
      calls = latest;
      draw();
    },
  };
}

/**
 * @param {Call} call
 * @param {number} number
 * @param {number} firstStart
 */
function line(call, number, firstStart) {
  const { label, colour } = STATES.get(call.state) ?? {
    label: call.state.replaceAll("_", " "),
    colour: "bad",
  };
  const length = Math.max(0, call.end_us - call.start_us);
  // Its own message may say only that it was cancelled, which would read as "nothing happened".
  const message = call.state === "unknown" ? UNKNOWN_OUTCOME : call.message;
  return h(
    "summary",
    {},
    h("span", "muted figure", whole(number)),
    h("code", {}, `${call.server}.${call.tool} `, h("span", "muted", call.arguments_start)),
    h("span", "track", bar(colour, length, call.start_us - firstStart)),
    h("span", label ? `figure ${colour}` : "figure", label ?? duration(length / 1000)),
    message && h("span", `message ${colour}`, message),
  );
}

/**
 * JSON is shown from the server's text of it, since parsing would round large numbers.
 * @param {WholeCall} call
 */
function wholeCall({ state, message, arguments_text: sent, result, result_text: received }) {
  const isFailure = typeof message === "string" && state !== "pending";
  const blocks = !isFailure && Array.isArray(result?.content) ? result.content : [];
  const isAllThereIs = !isFailure && !blocks.length;
  return [
    state === "unknown" &&
      h("p", "notice warn", `${UNKNOWN_OUTCOME} Check at its server before you repeat it.`),
    h("h4", {}, "Arguments"),
    textBlock(sent),
    isFailure && h("h4", {}, state === "unknown" ? "What ended the wait" : "Error"),
    isFailure && textBlock(message, "bad"),
    blocks.length > 0 && h("h4", {}, "Result"),
    ...blocks.map(contentBlock),
    received &&
      h("details", { open: isAllThereIs }, h("summary", {}, "The whole MCP result"), textBlock(received)),
  ];
}
