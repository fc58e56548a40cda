// The Runs view: totals, the latest runs, and the one that is chosen.

import { request } from "./api.js";
import { empty, fill, h, problem, stat } from "./dom.js";
import { compact, count, duration, when, whole } from "./format.js";
import { outcomeBadge, runDetail } from "./run.js";

/** @typedef {import("./run.js").Summary} Summary */

/** @returns {import("./main.js").View} */
export function runsView() {
  const totals = h("div", "stats");
  const filter = h("input", {
    type: "search",
    placeholder: "Filter runs",
    ariaLabel: "Filter runs",
    oninput: drawList,
  });
  const list = h("div", "list");
  const detail = h("section", { className: "card detail", ariaLabel: "Run" });
  const panes = h("div", "panes", h("section", "card side", filter, list), detail);
  const element = h("div");
  /** @type {Summary[]} */
  let runs = [];
  let [drawn, chosen] = ["", ""];

  function drawList() {
    const wanted = filter.value.toLowerCase();
    const matches = runs.filter((run) =>
      `${run.headline} ${run.language} ${run.outcome} ${run.id}`.toLowerCase().includes(wanted),
    );
    const hadFocus = list.contains(document.activeElement);
    fill(
      list,
      matches.length ? matches.map((run) => entry(run, run.id === chosen)) : empty("No run matches"),
    );
    if (hadFocus)
      /** @type {HTMLElement | null} */ (list.querySelector("[aria-current]"))?.focus({
        preventScroll: true,
      });
  }

  /** @param {string} item */
  async function refresh(item) {
    ({ runs } = await request("runs"));
    const id = decodeURIComponent(item) || runs[0]?.id || "";
    const state = JSON.stringify([id, runs.map((run) => run.id)]);
    if (state === drawn) return;
    drawn = state;
    if (!runs.length) return fill(element, welcome());
    if (!element.contains(panes)) fill(element, totals, panes);
    const isNew = id !== chosen;
    chosen = id;
    fill(totals, summarise(runs));
    drawList();
    if (!isNew) return;
    const parts = await request(`runs/${encodeURIComponent(id)}`).then(runDetail, problem);
    if (id === chosen) fill(detail, parts);
  }

  return { element, refresh };
}

function welcome() {
  return h(
    "section",
    "card",
    empty(
      "No runs yet",
      h("a", { href: "#tools" }, "Try a script"),
      ", or point an MCP client at ",
      h("code", {}, new URL("mcp", location.href).href),
      ". To see the runs of a stdio server, give both servers the same ",
      h("code", {}, "--record"),
      " folder.",
    ),
  );
}

/** @param {Summary[]} runs */
function summarise(runs) {
  const sum = (/** @type {"call_count" | "tokens_saved"} */ key) =>
    runs.reduce((total, run) => total + run[key], 0);
  const times = runs.map((run) => run.duration_ms).sort((a, b) => a - b);
  return [
    stat("Tokens saved", `≈ ${compact(sum("tokens_saved"))}`, "estimated at 4 bytes a token"),
    stat("Latest runs", whole(runs.length), `${runs.filter((run) => run.outcome !== "ok").length} failed`),
    stat("Tool calls", whole(sum("call_count")), "made from scripts"),
    stat("Median time", duration(times[times.length >> 1] ?? 0), `slowest ${duration(times.at(-1) ?? 0)}`),
  ];
}

/**
 * @param {Summary} run
 * @param {boolean} isChosen
 */
function entry(run, isChosen) {
  const facts = [
    run.language,
    duration(run.duration_ms),
    ...(run.call_count ? [count(run.call_count, "call")] : []),
  ];
  return h(
    "a",
    {
      className: "entry",
      href: `#runs/${encodeURIComponent(run.id)}`,
      ariaCurrent: isChosen ? "true" : null,
    },
    h("code", {}, run.headline || "(empty script)"),
    outcomeBadge(run),
    h("span", "muted", facts.join(" · ")),
    h("time", { className: "muted", dateTime: run.at }, when(run.at)),
  );
}
