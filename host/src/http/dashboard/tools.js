// The Tools view: upstream servers, search with signatures, and a box in which to try a script.

import { queryOf } from "./address.js";
import { request } from "./api.js";
import { afterPause, empty, fill, h, patch, problem, searchBox } from "./dom.js";
import { count } from "./format.js";
import { playground } from "./playground.js";
import { loginOffer, serverCard } from "./servers.js";
import { source } from "./source.js";

/**
 * @typedef {import("./dom.js").Part} Part
 * @typedef {import("./servers.js").Server} Server
 * @typedef {{server: string, tool: string, description?: string, signature?: string}} Match
 * @typedef {{matches: Match[], total: number}} Found
 */

const MAX_MATCHES = 30;

/** @returns {import("./main.js").View} */
export function toolsView() {
  const cards = h("div", "servers", h("p", "muted working", "Asking the servers"));
  const query = searchBox("Search tools", "Search tools, as a model would");
  const results = h("div", "matches");
  const box = playground();
  /** @type {Server[]} */
  let servers = [];
  let [onlyServer, wantedLogin, searched, latestSearch] = ["", "", "", 0];
  query.oninput = afterPause(search);
  box.language.addEventListener("change", search);

  /** @type {import("./main.js").View["refresh"]} */
  async function refresh({ options }, signal) {
    [{ servers }] = await Promise.all([request("servers", { signal }), box.refresh()]);
    wantedLogin = options.login ?? "";
    drawServers();
    const offered = JSON.stringify(servers.map((server) => [server.name, server.tools]));
    if (offered !== searched) void search();
    searched = offered;
  }

  function drawServers() {
    const card = (/** @type {Server} */ server) => {
      const isChosen = server.name === onlyServer;
      const onChoose = () => {
        onlyServer = isChosen ? "" : server.name;
        drawServers();
        void search();
      };
      return /** @type {Part} */ ([[server, isChosen], () => serverCard(server, { isChosen, onChoose })]);
    };
    const wanted = servers.find(({ name }) => name === wantedLogin);
    const none = () =>
      h("p", "notice", "No servers are configured. ", h("code", {}, "wasm-exec init"), " finds yours.");
    patch(cards, [
      wantedLogin !== "" && [{ wantedLogin }, () => loginOffer(wantedLogin, wanted)],
      ...servers.map(card),
      !servers.length && ["none", none],
    ]);
  }

  /**
   * @param {Record<string, string>} options
   * @returns {Promise<Found>}
   */
  const ask = (options) => request(`tools/search${queryOf({ ...options, language: box.language.value })}`);

  async function search() {
    const thisSearch = ++latestSearch;
    // A search of all servers waits for any that is starting, so the others are then asked one by one.
    const asked = servers.filter(({ name }) => !onlyServer || name === onlyServer);
    const isHeldUp = asked.some(({ tools, status }) => !tools && status.state === "starting");
    const names = isHeldUp ? asked.filter(({ tools }) => tools).map(({ name }) => name) : [onlyServer];
    try {
      const found = await Promise.all(
        names.map((server) => ask({ query: query.value, server, limit: String(MAX_MATCHES) })),
      );
      if (thisSearch === latestSearch) drawMatches(found);
    } catch (error) {
      if (thisSearch === latestSearch) fill(results, problem(error));
    }
  }

  /** @param {Found[]} found */
  function drawMatches(found) {
    const ranked = found.flatMap(({ matches }) => matches.map((match, rank) => ({ match, rank })));
    const best = ranked.sort((one, other) => one.rank - other.rank).slice(0, MAX_MATCHES);
    const total = found.reduce((sum, part) => sum + part.total, 0);
    const tally = `${best.length} of ${count(total, "tool")}`;
    patch(results, [
      [tally, () => (total ? h("p", "muted", tally) : empty("No tool matches"))],
      ...best.map(({ match }) => /** @type {Part} */ ([[match, box.language.value], () => matchRow(match)])),
    ]);
  }

  /** @param {Match} match */
  function matchRow({ server, tool, description }) {
    const body = h("div", "signature stack");
    const name = h("code", {}, h("span", "muted", `${server}.`), tool);
    const row = h("details", {}, h("summary", {}, name, h("span", "muted", description)), body);
    const show = (/** @type {Found} */ { matches }) => {
      // A signature starts with a call to copy.
      const [call = "", ...rest] = (matches[0]?.signature ?? "").split("\n");
      return [
        source(call, box.language.value),
        h("pre", "text", rest.join("\n")),
        h("button", { className: "small", onclick: () => box.insert(call) }, "Add to script"),
      ];
    };
    const load = async () =>
      fill(body, await ask({ query: tool, server, detail: "full", limit: "1" }).then(show, problem));
    row.addEventListener("toggle", load, { once: true });
    return row;
  }

  const element = h("div", {}, cards, h("div", "halves", h("section", "card", query, results), box.element));
  return { element, refresh };
}
