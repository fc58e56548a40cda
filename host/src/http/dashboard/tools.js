// The Tools view: upstream servers, search with signatures, and a box in which to try a script.

import { request } from "./api.js";
import { empty, fill, h, problem, select, submitByKey } from "./dom.js";
import { compact, count, duration, source } from "./format.js";
import { outcomeBadge, output, timeline } from "./run.js";

/**
 * @typedef {{name: string, tools: number, problem: string | null, status: {state?: string} | null}} Server
 * @typedef {{server: string, tool: string, description?: string, signature?: string}} Match
 */

const MAX_MATCHES = 30;
const TYPING_PAUSE_MS = 120;
const FIRST_SCRIPTS = {
  script: "for (const server of await mcp.listServers()) {\n  console.log(server);\n}\n",
  python: "for server in await mcp.list_servers():\n    print(server)\n",
};

/** @returns {import("./main.js").View} */
export function toolsView() {
  const servers = h("div", "servers");
  const query = h("input", {
    type: "search",
    placeholder: "Search tools, as a model would",
    ariaLabel: "Search tools",
  });
  const results = h("div", "matches");
  const language = select("Language", [
    ["typescript", "TypeScript"],
    ["javascript", "JavaScript"],
    ["python", "Python"],
  ]);
  const editor = h("textarea", {
    className: "editor",
    ariaLabel: "Script",
    spellcheck: false,
    value: FIRST_SCRIPTS.script,
  });
  const element = h(
    "div",
    {},
    servers,
    h("div", "halves", h("section", "card", query, results), playground(editor, language)),
  );
  let [drawn, onlyServer, latestSearch, pause] = ["", "", 0, 0];

  async function search() {
    const thisSearch = ++latestSearch;
    /** @param {string} detail */
    const ask = (detail, words = query.value, server = onlyServer, limit = String(MAX_MATCHES)) =>
      request(
        `tools/search?${new URLSearchParams({ query: words, server, detail, limit, language: language.value })}`,
      );
    /** @param {Match} match */
    const signature = async ({ server, tool }) => {
      const text = (await ask("full", tool, server, "1")).matches[0]?.signature ?? "";
      // A signature starts with a call to copy.
      const [call = "", ...rest] = text.split("\n");
      const onclick = () => {
        if (Object.values(FIRST_SCRIPTS).includes(editor.value)) editor.value = "";
        editor.setRangeText(`${call}\n`, editor.selectionStart, editor.selectionEnd, "end");
        editor.focus();
      };
      return [
        source(call, language.value),
        h("pre", "text", rest.join("\n")),
        h("button", { onclick }, "Add to script"),
      ];
    };
    const parts = await ask("description").then((found) => matches(found, signature), problem);
    if (thisSearch === latestSearch) fill(results, parts);
  }

  async function refresh() {
    /** @type {Server[]} */
    const listed = (await request("servers")).servers;
    const state = JSON.stringify(
      listed.map((server) => [server.name, server.tools, server.problem, server.status?.state]),
    );
    if (state === drawn) return;
    const chips = listed.map((server) => {
      const chip = serverChip(server);
      chip.ariaPressed = String(server.name === onlyServer);
      chip.onclick = () => {
        onlyServer = onlyServer === server.name ? "" : server.name;
        for (const other of servers.children) other.ariaPressed = String(other === chip && onlyServer !== "");
        void search();
      };
      return chip;
    });
    fill(
      servers,
      chips.length
        ? chips
        : h("p", "notice", "No servers are configured. ", h("code", {}, "wasm-exec init"), " finds yours."),
    );
    if (!drawn || !results.querySelector("details[open]")) await search();
    drawn = state;
  }

  query.oninput = () => {
    clearTimeout(pause);
    pause = setTimeout(search, TYPING_PAUSE_MS);
  };
  language.onchange = () => {
    if (Object.values(FIRST_SCRIPTS).includes(editor.value)) {
      editor.value = language.value === "python" ? FIRST_SCRIPTS.python : FIRST_SCRIPTS.script;
    }
    void search();
  };
  return { element, refresh };
}

/** @param {Server} server */
function serverChip({ name, tools, problem: trouble, status }) {
  const health = trouble ? "bad" : status?.state === "ready" ? "good" : "muted";
  return h(
    "button",
    { className: "server", title: "Show only this server's tools" },
    h("strong", {}, h("span", `dot ${health}`), name),
    h("span", "muted", [count(tools, "tool"), ...(status?.state ? [status.state] : [])].join(" · ")),
    trouble && h("span", { className: "bad reason", title: trouble }, trouble),
  );
}

/**
 * @param {{matches: Match[], total: number}} found
 * @param {(match: Match) => Promise<Node[]>} signature Fetched when a match is opened.
 */
function matches(found, signature) {
  if (!found.matches.length) return [empty("No tool matches")];
  const rows = found.matches.map((match) => {
    const body = h("div", "signature");
    const name = h("code", {}, h("span", "muted", `${match.server}.`), match.tool);
    const row = h("details", {}, h("summary", {}, name, h("span", "muted", match.description)), body);
    row.addEventListener("toggle", async () => fill(body, await signature(match).catch(problem)), {
      once: true,
    });
    return row;
  });
  return [h("p", "muted", `${found.matches.length} of ${count(found.total, "tool")}`), ...rows];
}

/**
 * @param {HTMLTextAreaElement} editor
 * @param {HTMLSelectElement} language
 */
function playground(editor, language) {
  const result = h("div", { className: "result", ariaLive: "polite" });
  const button = h("button", "primary", "Run");
  submitByKey(editor, button);
  button.onclick = async () => {
    button.disabled = true;
    fill(result, h("p", "muted working", "Running"));
    fill(result, await execute(editor.value, language.value).catch(problem));
    button.disabled = false;
  };
  const note = h("p", "muted", "Its tool calls are real, and follow this server's policy.");
  return h(
    "section",
    "card",
    h("div", "heading", h("h2", {}, "Try a script"), language, button),
    editor,
    note,
    result,
  );
}

/**
 * @param {string} code
 * @param {string} language
 */
async function execute(code, language) {
  const id = encodeURIComponent((await request("execute", { code, language })).id);
  /** @type {import("./run.js").Run} */
  const run = await request(`runs/${id}`);
  const cost = h(
    "span",
    "muted",
    ` ${duration(run.duration_ms)} · ${compact(run.report.usage.fuel)} fuel · `,
  );
  const heading = h("p", {}, outcomeBadge(run), cost, h("a", { href: `#runs/${id}` }, "Open the run"));
  return [heading, output(run), run.call_count > 0 && timeline(run)];
}
