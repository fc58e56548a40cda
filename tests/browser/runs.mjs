// Finding a run: the list, its filters and its pages.

import assert from "node:assert/strict";
import { readdirSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { eventually, serve } from "./site.mjs";
import { openTab, PHONE } from "./tab.mjs";

const site = await serve({ users: { ann: { admin: true }, bo: {} } });
const [ann, bo] = [{ user: "ann" }, { user: "bo" }];
const oldest = await site.run("throw new Error('the oldest')", ann);
await site.run("// Bo's write\nawait servers.up.write({record: 1})", bo);
for (let batch = 0; batch < 21; batch++) {
  await Promise.all(Array.from({ length: 10 }, () => site.run(`"filler"`, ann)));
}

test("a link outlives 200 runs, and pages lead to its run", async (t) => {
  const tab = await openTab(t, site, `#/runs/${oldest}`, ann);
  await tab.sees(".failure", "the oldest");
  const seen = new Set();
  for (const total of [50, 100, 150, 200, 212]) {
    if (seen.size) await tab.follow("Older");
    await eventually(async () => {
      for (const id of await tab.page.$$eval(".entry", (all) => all.map((one) => one.dataset.id)))
        seen.add(id);
      return seen.size === total;
    });
  }
  await tab.sees(".entry[aria-current]", "the oldest");
  assert.equal(await tab.find("a", "Older").count(), 0);
  await tab.follow("Newer");
  await tab.counts(".entry", 50);
  await tab.sees(".failure", "the oldest");
});

test("filters look through the whole store, and are part of the link", async (t) => {
  const tab = await openTab(t, site, "", ann);
  const cases = [
    ["Status", "failed", "the oldest"],
    ["Tool", "up.write", "Bo's write"],
    ["Search runs", "OLDEST", "the oldest"],
    ["User", "bo", "Bo's write"],
  ];
  for (const [label, value, headline] of cases) {
    await tab.counts(".entry", 50);
    const set = (text) => tab.field(label)[label === "Status" ? "selectOption" : "fill"](text);
    await set(value);
    await tab.counts(".entry", 1);
    if (label === "Status") await tab.page.reload();
    await tab.sees(".entry", headline);
    assert.equal(await tab.field(label).inputValue(), value);
    await set("");
  }
});

test("a user sees only their own runs", async (t) => {
  const tab = await openTab(t, site, `#/runs/${oldest}`, bo);
  await tab.sees(".detail", "No such run");
  await tab.counts(".entry", 1);
  assert.equal(await tab.field("User").count(), 0);
});

test("a new run does not replace the one being read", async (t) => {
  const id = await site.run("await servers.up.echo({being: 'read'})", ann);
  const tab = await openTab(t, site, "", ann);
  await tab.find(".call summary").click();
  await tab.sees(".whole", '"being": "read"');
  await site.run("'a newcomer'", ann);
  await tab.sees(".entry", "a newcomer");
  assert.equal(await tab.find(".detail h2", id).count(), 1);
  assert.equal(await tab.find(".whole", '"being": "read"').count(), 1);
});

test("a phone shows the list or the run", async (t) => {
  const tab = await openTab(t, site, "#/runs?status=failed", { ...ann, viewport: PHONE });
  await tab.sees(".entry");
  await tab.inspect("list");
  await tab.follow("the oldest");
  await tab.sees(".failure");
  assert.equal(await tab.find(".entry").count(), 0);
  await tab.follow("All runs");
  await tab.sees(".entry", "the oldest");
});

test("runs under way are listed, and can be stopped", async (t) => {
  await site.run("await new Promise((wake) => setTimeout(wake, 3.6e6))", { ...ann, background: true });
  const running = site.run("await servers.up.hang({})", ann);
  const tab = await openTab(t, site, "", ann);
  await tab.find(".entry", "up.hang").filter({ hasText: "running" }).click();
  await tab.sees(".call", "no answer yet");
  await tab.inspect("running");
  await tab.button("Stop").click();
  await tab.sees(".detail h2", `cancelledRun ${await running}`);
  await tab.find(".entry", "setTimeout").filter({ hasText: "waiting" }).click();
  await tab.sees(".detail .notice", "It sleeps until");
  await tab.button("Stop").click();
  await tab.sees(".detail h2", "cancelled");
});

test("a run whose server was killed is shown, with its unanswered write", async (t) => {
  const doomed = await serve();
  const tab = await openTab(t, doomed, "");
  await tab.sees(".empty", "No runs yet");
  const running = doomed.run("await servers.up.write({record: 1}); await servers.up.hang({})");
  await eventually(async () => (await doomed.ask("runs")).runs[0]?.call_count === 2);
  await Promise.all([assert.rejects(running), doomed.kill()]);
  await tab.refresh();
  await tab.sees("#offline");
  // A run counts as interrupted once its record has gone unchanged for a while.
  const earlier = new Date(Date.now() - 60_000);
  const store = join(doomed.home, "cache/owners");
  for (const name of readdirSync(store, { recursive: true })) utimesSync(join(store, name), earlier, earlier);
  await doomed.restart();
  await tab.refresh();
  await tab.sees(".entry", "interrupted");
  await tab.sees(".failure", "the server stopped during this run");
  await tab.sees(".call", /up\.hang.*unknown outcome/);
  assert.equal(await tab.find("#offline").count(), 0);
  await tab.inspect("interrupted");
});
