// The Runs view: a page of the runs that pass the filter, beside the one that is chosen.

import { here, link, queryOf, refreshNow, rewrite } from "./address.js";
import { request } from "./api.js";
import { afterPause, empty, fill, h, patch, searchBox, select } from "./dom.js";
import { compact, count, duration, facts, when } from "./format.js";
import { runPanel, statusBadge } from "./run.js";

/**
 * @typedef {import("./run.js").Summary} Summary
 * @typedef {import("./dom.js").Part} Part
 * @typedef {Record<string, string>} Filter
 */

/** Where `views.css` has room for only one of the two panes. */
const NARROW = matchMedia("(width < 900px)");

/**
 * @param {import("./account.js").Me} me
 * @returns {import("./main.js").View}
 */
export function runsView(me) {
  const showsUsers = me.admin && me.has_users;
  const fields = Object.entries({
    query: searchBox("Search runs", "Search by first line, id or tool"),
    status: select("Status", [
      ["", "Any status"],
      ["failed", "Failed"],
      ["ok", "Succeeded"],
      ["running", "Running"],
      ["waiting", "Waiting"],
      ["cancelled", "Cancelled"],
      ["interrupted", "Interrupted"],
    ]),
    tool: searchBox("Tool"),
    ...(showsUsers && { user: searchBox("User") }),
  });
  const filters = h("div", "filters", ...fields.map(([, field]) => field));
  const [list, pager] = [h("div", "list"), h("div")];
  const back = h("a", "back", "← All runs");
  const detail = h("section", { className: "card detail", ariaLabel: "Run" });
  const element = h("div", "panes", h("section", "card side", filters, list, pager), detail);
  /** @type {ReturnType<typeof runPanel> | undefined} */
  let panel;
  /** @type {Map<string, string>} Where the page before each began, since the server only leads onwards. */
  const newerPages = new Map();
  let listedQuery = "";

  const refreshAfterPause = afterPause(refreshNow);
  filters.oninput = () => {
    const filter = Object.fromEntries(fields.map(([name, field]) => [name, field.value]));
    rewrite(link("runs", here().item, filter));
    newerPages.clear();
    refreshAfterPause();
  };

  /** @type {import("./main.js").View["refresh"]} */
  async function refresh({ item, options }, signal) {
    /** @type {Filter} */
    const filter = { before: options.before ?? "" };
    for (const [name, field] of fields) {
      filter[name] = options[name]?.trim() ?? "";
      if (field.value.trim() !== filter[name]) field.value = filter[name];
    }
    back.href = link("runs", "", filter);
    const listing = request(`runs${queryOf(filter)}`, { signal }).then(({ runs, next }) => {
      drawList(runs, next, filter);
      // The address names the run from now on, so that a newer one cannot take its place.
      if (!item && runs.length && !NARROW.matches) {
        rewrite(link("runs", runs[0].id, here().options));
        return choose(runs[0].id);
      }
    });
    await Promise.all([listing, choose(item)]);
  }

  /** @param {string} id */
  async function choose(id) {
    element.classList.toggle("has-choice", id !== "");
    if (id !== panel?.id) {
      panel = id ? runPanel(id) : undefined;
      fill(detail, panel && [back, panel.element]);
      if (panel) scrollTo({ top: 0 });
    }
    markChoice();
    await panel?.refresh();
  }

  function markChoice() {
    for (const entry of list.querySelectorAll("a")) {
      entry.ariaCurrent = panel && entry.dataset.id === panel.id ? "true" : null;
    }
    for (const step of pager.querySelectorAll("a")) {
      step.href = link("runs", panel?.id, { ...here().options, before: step.dataset.before ?? "" });
    }
  }

  /**
   * @param {Summary[]} runs
   * @param {string | null} next
   * @param {Filter} filter
   */
  function drawList(runs, next, filter) {
    const query = queryOf(filter);
    element.classList.toggle("is-empty", !runs.length && !query);
    if (next) newerPages.set(next, filter.before ?? "");
    patch(list, [
      ...runs.map(
        (run) =>
          /** @type {Part} */ ([
            [run.id, run.status, run.waiting, run.outcome, run.call_count, query],
            () => entry(run, filter, showsUsers),
          ]),
      ),
      !runs.length && [query, () => (query ? empty("No run matches") : welcome())],
    ]);
    const newer = filter.before ? (newerPages.get(filter.before) ?? "") : null;
    const saved = runs.reduce((total, run) => total + run.tokens_saved, 0);
    const sum = facts(count(runs.length, "run"), saved > 0 && `≈ ${compact(saved)} tokens saved`);
    const footer = () =>
      h(
        "div",
        "pager",
        step(newer ? "← Newer" : "← Newest", newer),
        h("span", "muted", sum),
        step("Older →", next),
      );
    patch(pager, [(runs.length > 0 || newer !== null) && [[newer, sum, next], footer]]);
    if (query !== listedQuery) list.scrollTop = 0;
    listedQuery = query;
    markChoice();
  }

  return { element, refresh };
}

/**
 * @param {string} label
 * @param {string | null} before Where that page begins, if there is one.
 */
function step(label, before) {
  if (before === null) return h("span");
  const element = h("a", {}, label);
  element.dataset.before = before;
  return element;
}

function welcome() {
  return empty(
    "No runs yet",
    h("a", { href: link("tools") }, "Try a script"),
    ", or point an MCP client at ",
    h("code", {}, new URL("mcp", location.href).href),
    ". To see the runs of a stdio server, give both servers the same ",
    h("code", {}, "--record"),
    " folder.",
  );
}

/**
 * @param {Summary} run
 * @param {Filter} filter
 * @param {boolean} showsUser
 */
function entry(run, filter, showsUser) {
  const about = facts(
    showsUser && run.user,
    run.language,
    run.status === "done" && duration(run.duration_ms),
    run.call_count > 0 && count(run.call_count, "call"),
  );
  const element = h(
    "a",
    { className: "entry", href: link("runs", run.id, filter) },
    h("code", {}, run.headline || "(empty script)"),
    statusBadge(run),
    h("span", "muted", about),
    h("time", { className: "muted", dateTime: run.at }, when(run.at)),
  );
  element.dataset.id = run.id;
  return element;
}
