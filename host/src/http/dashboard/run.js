// One run in full: its cost, code, output and calls.

import { download } from "./api.js";
import { bar, h, problem, stat } from "./dom.js";
import { compact, count, duration, percent, size, source, when } from "./format.js";

/**
 * @typedef {object} Summary
 * @property {string} id
 * @property {string} at
 * @property {string} language
 * @property {string} outcome `ok`, or the kind of error.
 * @property {string} headline
 * @property {number} duration_ms
 * @property {number} call_count
 * @property {number} tokens_saved
 * @property {boolean} recorded
 *
 * @typedef {object} Call
 * @property {string} server
 * @property {string} tool
 * @property {boolean} ok
 * @property {string} [error]
 * @property {boolean} [reused]
 * @property {number} start_us
 * @property {number} end_us
 *
 * @typedef {object} Report
 * @property {string} stdout
 * @property {string} stderr
 * @property {{kind: string, message: string, line: number | null} | null} error
 * @property {Call[]} calls
 * @property {{type: string, mimeType?: string, data?: string, text?: string}[]} [content]
 * @property {string[]} [notes]
 * @property {{fuel: number, peak_memory_bytes: number, sandbox_bytes: number, model_bytes: number}} usage
 *
 * @typedef {Summary & {code: string, report: Report, shown_value: string | null,
 *   arguments: string[], has_trace: boolean}} Run
 */

const MAX_CALLS_SHOWN = 300;
const OUTCOMES = new Map([
  ...["syntax", "tool", "host"].map((kind) => /** @type {const} */ ([kind, `${kind} error`])),
  ...["fuel", "memory", "stack", "calls"].map((kind) => /** @type {const} */ ([kind, `${kind} limit`])),
]);

/** @param {Run} run */
export function runDetail(run) {
  const { usage, error } = run.report;
  const heading = h("div", "heading", h("h2", {}, outcomeBadge(run), "Run ", h("code", {}, run.id)));
  if (run.has_trace) {
    const path = `runs/${encodeURIComponent(run.id)}/trace`;
    const onclick = () => download(path, `${run.id}.jsonl`).catch((cause) => heading.after(problem(cause)));
    heading.append(h("button", { onclick, title: "For wasm-exec replay" }, "Download trace"));
  }
  return [
    heading,
    h(
      "p",
      "muted",
      [run.language, when(run.at), ...(run.recorded ? ["from the record folder"] : [])].join(" · "),
    ),
    h(
      "div",
      "stats inset",
      stat("Time", `${run.recorded ? "≈ " : ""}${duration(run.duration_ms)}`),
      stat("Fuel", compact(usage.fuel)),
      stat("Memory", run.recorded ? "not recorded" : size(usage.peak_memory_bytes)),
      stat("Tokens saved", run.tokens_saved ? `≈ ${compact(run.tokens_saved)}` : "none"),
    ),
    ...(usage.sandbox_bytes ? [savings(usage)] : []),
    h("h3", {}, "Code"),
    source(run.code, run.language, { numbered: true, failedLine: error?.line ?? null }),
    h("h3", {}, "Output"),
    output(run),
    ...(run.report.calls.length ? [h("h3", {}, count(run.call_count, "tool call")), timeline(run)] : []),
  ];
}

/** @param {Summary} run */
export function outcomeBadge({ outcome }) {
  return h("span", outcome === "ok" ? "badge good" : "badge bad", OUTCOMES.get(outcome) ?? outcome);
}

/** @param {Report["usage"]} usage */
function savings({ sandbox_bytes: kept, model_bytes: sent }) {
  const most = Math.max(kept, sent);
  const row = (/** @type {string} */ label, /** @type {string} */ kind, /** @type {number} */ bytes) =>
    h(
      "div",
      "row",
      h("span", {}, label),
      h("span", "track", bar(kind, bytes / most)),
      h("span", "figure", size(bytes)),
    );
  return h(
    "div",
    { className: "chart", title: kept > sent ? `${percent(1 - sent / kept)} never reached the model` : "" },
    row("Tool data in the sandbox", "direct", kept),
    row("Reply to the model", "script", sent),
  );
}

/** @param {Run} run */
export function output({ report: { stdout, stderr, error, content = [], notes = [] }, shown_value: value }) {
  const block = (/** @type {string} */ kind, /** @type {string | null | undefined} */ text) =>
    text ? h("pre", { className: `text ${kind}`, tabIndex: 0 }, text.trimEnd()) : null;
  const blocks = content.map(({ type, mimeType = "", data, text }) =>
    type === "image" && /^image\/(png|jpeg|gif|webp)$/.test(mimeType)
      ? h("img", { src: `data:${mimeType};base64,${data}`, alt: "An image that the script emitted" })
      : block("", text ?? `[${type}]`),
  );
  const element = h(
    "div",
    "output",
    block("", stdout),
    block("warn", stderr),
    block("", value),
    blocks,
    block("bad", error && `${error.line ? `Line ${error.line}: ` : ""}${error.message}`),
    notes.map((note) => block("muted", note)),
  );
  if (!element.hasChildNodes()) element.append(h("p", "muted", "The script printed nothing."));
  return element;
}

/** @param {Run} run */
export function timeline({ report: { calls }, arguments: args }) {
  const shown = calls.slice(0, MAX_CALLS_SHOWN);
  const first = Math.min(...shown.map((call) => call.start_us));
  const span = Math.max(...shown.map((call) => call.end_us), first + 1) - first;
  const rows = shown.map((call, index) => {
    const length = Math.max(0, call.end_us - call.start_us);
    const name = `${call.server}.${call.tool}`;
    return h(
      "div",
      { className: "row", title: `${name}(${args[index] ?? ""})` },
      h("code", {}, name, h("span", "muted", ` ${args[index] ?? ""}`)),
      h("span", "track", bar(call.ok ? "script" : "failed", length / span, (call.start_us - first) / span)),
      h(
        "span",
        call.ok ? "figure" : "figure bad",
        call.error ?? (call.reused ? "reused" : duration(length / 1000)),
      ),
    );
  });
  const rest =
    calls.length > shown.length && h("p", "muted", `and ${count(calls.length - shown.length, "more call")}`);
  return h("div", "chart timeline", rows, rest);
}
