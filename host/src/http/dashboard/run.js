// One run in full, followed until it ends: what went wrong, its cost, code, output, files and calls.

import { link, refreshNow } from "./address.js";
import { download, Refusal, request } from "./api.js";
import { approvalCard, fetchApprovals } from "./approvals.js";
import { callList } from "./calls.js";
import { contentBlock, textBlock } from "./content.js";
import { action, bar, chartRow, empty, fill, h, patch, stat } from "./dom.js";
import { compact, count, duration, facts, percent, size, when } from "./format.js";
import { source } from "./source.js";

/**
 * @typedef {import("./calls.js").Call} Call
 *
 * @typedef {object} Summary
 * @property {string} id
 * @property {string | null} user
 * @property {string} at
 * @property {string} language
 * @property {"running" | "waiting" | "done"} status
 * @property {string | null} outcome Once it is done: `ok`, `interrupted`, or the kind of error.
 * @property {{approval: string | null, until: string} | null} waiting
 * @property {boolean} background
 * @property {string} headline
 * @property {number} duration_ms
 * @property {number} call_count
 * @property {string[]} tools
 * @property {number} tokens_saved
 *
 * @typedef {object} Report
 * @property {string} stdout
 * @property {string} stderr
 * @property {{kind: string, message: string, line: number | null, excerpt?: string} | null} error
 * @property {(Omit<Call, "state"> & {error?: string, outcome_unknown?: true, reused?: true})[]} calls
 * @property {import("./content.js").Block[]} [content]
 * @property {{name: string, size: number}[]} [files]
 * @property {string[]} [notes]
 * @property {{fuel: number, peak_memory_bytes: number, sandbox_bytes: number, model_bytes: number}} usage
 *
 * @typedef {Summary & {code: string, report?: Report, shown_value: string | null, has_trace: boolean,
 *   calls: Call[] | null, approval: import("./approvals.js").Approval | null}} Run
 */

const MAX_UNKNOWN_NAMED = 5;
const OUTCOMES = new Map([
  ...["syntax", "tool", "host"].map((kind) => /** @type {const} */ ([kind, `${kind} error`])),
  ...["fuel", "memory", "stack", "calls"].map((kind) => /** @type {const} */ ([kind, `${kind} limit`])),
]);

/**
 * @param {string} id
 * @param {{isBrief?: boolean}} [options] Brief is for beside the editor, which has the code.
 */
export function runPanel(id, { isBrief = false } = {}) {
  const path = `runs/${encodeURIComponent(id)}`;
  const [element, calls] = [h("div", "run"), callList(path)];
  let [isOver, latestLook] = [false, 0];

  /** @param {{waits?: boolean}} [options] Whether to give it a moment to end, or to need a person. */
  async function refresh({ waits = false } = {}) {
    if (isOver) return;
    const look = ++latestLook;
    try {
      const run = await request(waits ? `${path}?wait=1s` : path);
      if (look === latestLook) draw(run);
    } catch (error) {
      if (!(error instanceof Refusal && error.status === 404)) throw error;
      fill(element, empty("No such run", "It is too old to be kept, or it is another user's."));
    }
  }

  async function follow() {
    await Promise.all([refresh({ waits: true }), fetchApprovals()]);
    refreshNow();
  }

  async function stop() {
    await request(path, { method: "DELETE" });
    await follow();
  }

  /** @param {Run} run */
  function draw(run) {
    const { report, approval, status, waiting } = run;
    // A server that was only slow to give a sign of life may yet finish it.
    isOver = status === "done" && run.outcome !== "interrupted";
    const listed = run.calls ?? report?.calls.map(fromReport) ?? [];
    const unknown = listed.flatMap((call, index) =>
      call.state === "unknown" ? `${call.server}.${call.tool} (call ${index + 1})` : [],
    );
    const buttons = () => [
      status !== "done" && action("Stop", stop, "danger"),
      isBrief
        ? h("a", { href: link("runs", id) }, "Open the run")
        : run.has_trace && action("Download trace", () => download(`${path}/trace`, `${id}.jsonl`)),
    ];
    const [error, files] = [report?.error, report?.files];
    calls.update(listed);
    patch(element, [
      [["heading", status, run.outcome, !approval], () => heading(run, buttons())],
      !!error && [error, () => failure(error)],
      unknown.length > 0 && [unknown, () => unknownOutcomes(unknown)],
      !!approval && [["approval", approval.call], () => approvalCard(approval, { onAnswer: follow })],
      status === "waiting" && !!waiting && !approval && [waiting, () => asleep(waiting.until)],
      !isBrief && [["cost", status, status !== "done" && Date.now()], () => cost(run)],
      !isBrief && [
        ["code", error?.line],
        () => section("Code", source(run.code, run.language, { numbered: true, failedLine: error?.line })),
      ],
      !!report && run.outcome !== "interrupted" && ["output", () => output(report, run.shown_value)],
      !!files && ["files", () => fileList(path, files)],
      listed.length > 0 && ["calls", () => calls.element],
    ]);
  }

  return { id, element, refresh };
}

/** @param {Summary & Partial<Run>} run */
export function statusBadge({ status, outcome, waiting, approval }) {
  if (status === "running") return h("span", "badge script working", "running");
  if (!outcome) return h("span", "badge warn", approval || waiting?.approval ? "needs approval" : "waiting");
  const colour = outcome === "ok" ? "good" : outcome === "cancelled" ? "muted" : "bad";
  return h("span", `badge ${colour}`, OUTCOMES.get(outcome) ?? outcome);
}

/**
 * For a run whose trace was too large to keep.
 * @param {Report["calls"][number]} call
 * @returns {Call}
 */
function fromReport(call) {
  return {
    ...call,
    state: call.outcome_unknown ? "unknown" : (call.error ?? (call.reused ? "reused" : "ok")),
  };
}

/**
 * @param {string} title
 * @param {import("./dom.js").Child} body
 */
const section = (title, body) => h("section", {}, h("h3", {}, title), body);

/**
 * @param {Run} run
 * @param {import("./dom.js").Child[]} buttons
 */
function heading(run, buttons) {
  const title = h("h2", {}, statusBadge(run), "Run ", h("code", {}, run.id));
  const about = facts(run.language, when(run.at), run.user, run.background && "in the background");
  return h("div", "heading", h("div", {}, title, h("p", "muted", about)), buttons);
}

/** @param {NonNullable<Report["error"]>} error */
function failure({ line, message, excerpt }) {
  const [fact = "", ...advice] = message.split("\n\n");
  return h(
    "div",
    "stack",
    textBlock(line ? `Line ${line}: ${fact}` : fact, "notice bad failure"),
    advice.length > 0 && textBlock(advice.join("\n\n"), "muted"),
    excerpt && h("details", "frames", h("summary", {}, "Traceback"), textBlock(excerpt)),
  );
}

/** @param {string[]} names */
function unknownOutcomes(names) {
  const more = names.length > MAX_UNKNOWN_NAMED ? ", …" : "";
  return h(
    "p",
    "notice warn",
    h("strong", {}, `${count(names.length, "call")} with an unknown outcome`),
    ` may have taken effect: ${names.slice(0, MAX_UNKNOWN_NAMED).join(", ")}${more}. Check before you run this again.`,
  );
}

/** @param {string} until */
const asleep = (until) => h("p", "notice warn", `It sleeps until ${when(until)}.`);

/** @param {Run} run */
function cost({ report, at, duration_ms: lasted, tokens_saved: saved, outcome }) {
  if (!report) {
    const soFar = Math.max(lasted, Date.now() - Date.parse(at));
    return h("div", "stats", stat("Time so far", duration(soFar)));
  }
  if (outcome === "interrupted") return h("div", "stats", stat("Last seen after", duration(lasted)));
  const { fuel, peak_memory_bytes: memory, sandbox_bytes: kept, model_bytes: sent } = report.usage;
  const most = Math.max(kept, sent);
  const figures = h(
    "div",
    "stats",
    stat("Time", duration(lasted)),
    stat("Fuel", compact(fuel)),
    stat("Memory", memory ? size(memory) : "not recorded"),
    stat("Tokens saved", saved ? `≈ ${compact(saved)}` : "none"),
  );
  const savings = h(
    "div",
    { title: `${percent(kept - sent, kept)} never reached the model` },
    chartRow("Data in the sandbox", bar("direct", kept / most), size(kept)),
    chartRow("Reply to the model", bar("script", sent / most), size(sent)),
  );
  return h("div", "stack", figures, saved > 0 && savings);
}

/**
 * @param {Report} report
 * @param {string | null} value
 */
function output({ stdout, stderr, content = [], notes = [] }, value) {
  const blocks = [
    stdout && textBlock(stdout.trimEnd()),
    stderr && textBlock(stderr.trimEnd(), "warn"),
    value && h("h4", {}, "Value"),
    value && textBlock(value),
    ...content.map(contentBlock),
    ...notes.map((note) => textBlock(note, "muted")),
  ].filter(Boolean);
  return section("Output", h("div", "output stack", blocks.length ? blocks : h("p", "muted", "None.")));
}

/**
 * @param {string} runPath
 * @param {NonNullable<Report["files"]>} files
 */
function fileList(runPath, files) {
  const buttons = files.map(({ name, size: bytes }) => {
    const button = action(name, () => download(`${runPath}/files/${encodeURIComponent(name)}`, name), "file");
    button.append(h("span", "muted", size(bytes)));
    return button;
  });
  return section(count(files.length, "file"), h("div", "actions", buttons));
}
