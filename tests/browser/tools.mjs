// The servers, the search, logins, and the box in which to try a script.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { eventually, MARKUP, remoteUpstream, scratch, serve, upstream } from "./site.mjs";
import { openTab } from "./tab.mjs";

const catalog = join(scratch(), "catalog.json");
const hostile = { name: "hostile", description: MARKUP, inputSchema: { type: "object" } };
writeFileSync(catalog, JSON.stringify({ tools: [hostile] }));
const site = await serve({ servers: { up: upstream(), odd: upstream("--catalog", catalog) } });

async function openWith(t, code) {
  const tab = await openTab(t, site, "#/tools");
  await tab.field("Script").fill(code);
  return tab;
}

test("a search gives signatures, as text, to put into a script", async (t) => {
  const tab = await openTab(t, site, "#/tools");
  await tab.field("Search tools").fill("hostile");
  await tab.counts(".matches details", 1);
  await tab.find(".matches summary", MARKUP).click();
  await tab.sees(".signature", MARKUP);
  await tab.button("Add to script").click();
  assert.match(await tab.field("Script").inputValue(), /^[^\n]*servers\.odd\.hostile\(.*\n$/);
  await tab.field("Script").press("Control+Enter");
  await tab.sees(".result .call", "odd.hostile");
  await tab.follow("Open the run");
  await tab.sees(".detail .code", "odd.hostile");
});

test("a double click runs a script once", async (t) => {
  const tab = await openWith(t, "await servers.up.count({})");
  await tab.slowDoubleClick("Run", () => tab.sees(".result .output", /"count": ?1/));
  await tab.button("Run").click();
  await tab.sees(".result .output", /"count": ?2/);
  assert.equal((await site.ask("runs?tool=up.count")).runs.length, 2);
});

for (const isInBackground of [false, true]) {
  test(`a script can be stopped${isInBackground ? " in the background" : ""}`, async (t) => {
    const tab = await openWith(t, "await servers.up.hang({})");
    await tab.field("In the background").setChecked(isInBackground);
    await tab.button("Run").click();
    const { id, background } = await eventually(
      async () => (await site.ask("runs?status=running&tool=hang")).runs[0],
    );
    assert.equal(background, isInBackground);
    await tab.sees(".result .danger");
    await tab.button("Stop").click();
    await tab.sees(".result .notice", "may have taken effect");
    assert.equal((await site.ask(`runs/${id}?wait=1m`)).outcome, "cancelled");
  });
}

test("a server that hangs hides no other, and one that worked and then failed says why", async (t) => {
  const mark = join(scratch(), "started");
  const { command, args } = upstream();
  const onlyOnce = 'if [ -e "$0" ]; then echo "the disk is full" >&2; exit 3; fi; touch "$0"; exec "$@"';
  const fragile = { command: "sh", args: ["-c", onlyOnce, mark, command, ...args] };
  const troubled = await serve({ servers: { up: upstream(), stuck: upstream("--hang-at-start"), fragile } });
  const tab = await openTab(t, troubled, "#/tools");
  const searches = [];
  tab.page.on("request", (request) => request.url().includes("/search") && searches.push(request.url()));
  await tab.sees(".server", /stuck.*still starting/);
  await tab.sees(".server", /fragile.*ready/);
  await tab.sees(".matches summary", "up.echo");
  assert.deepEqual(
    searches.filter((url) => !/server=(up|fragile)/.test(url)),
    [],
    "these wait for `stuck`",
  );
  await tab.field("Script").fill("await servers.fragile.die({}).catch(() => 'gone');");
  await tab.button("Run").click();
  await tab.sees(".result", "gone");
  await tab.refresh();
  await tab.sees(".server", /fragile.*exited or hung up/);
  await tab.field("Script").fill("await servers.fragile.echo({});");
  await tab.button("Run").click();
  await tab.sees(".result .failure");
  await tab.refresh();
  await tab.sees(".server .reason", "the disk is full");
  await tab.inspect("tools");
});

test("a user logs in to an upstream from the link that a client shows, and out again", async (t) => {
  const crm = { url: await remoteUpstream("--oauth", "3600"), perUser: true };
  const team = await serve({ servers: { crm }, users: { ann: {}, bo: {} } });
  const works = async (user) =>
    (await team.ask("execute", { body: { code: "await servers.crm.echo({})" }, user })).ok;
  const tab = await openTab(t, team, "#/tools?login=crm", { user: "ann" });
  await tab.sees(".notice", "with your own account");
  await tab.inspect("login");
  await tab.button("Log in to crm").click();
  await tab.sees("#toast", "You are logged in to crm");
  await tab.sees(".matches summary", "crm.echo");
  assert.equal(tab.page.url(), `${team.url}#/tools`);
  assert.deepEqual([await works("ann"), await works("bo")], [true, false]);
  await tab.button("Log out").click();
  await tab.sees("#toast", "You are logged out of crm");
  assert.equal(await works("ann"), false);

  await tab.page.goto(`${team.url}oauth/callback?code=stale&state=stale`);
  await tab.sees("#toast", "you have begun no such login");
  await tab.inspect("toast");
});
