// Answering the calls that wait for a person.

import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { MARKUP, scratch, serve, upstream } from "./site.mjs";
import { openTab } from "./tab.mjs";

const log = join(scratch(), "writes");
const site = await serve({
  servers: { up: { ...upstream(), env: { WRITE_LOG: log } } },
  settings: { policy: { approve: ["up.write"], approvers: ["ann", "cy"] } },
  users: { ann: {}, bo: {}, cy: {} },
});
const writes = () => (existsSync(log) ? readFileSync(log, "utf8") : "");

async function waitingRun(user, code, language) {
  const id = await site.run(code, { user, language, background: true });
  assert.equal((await site.ask(`runs/${id}?wait=1m`, { user })).status, "waiting");
  return id;
}
const outcomeOf = async (id, user) => (await site.ask(`runs/${id}?wait=1m`, { user })).outcome;

test("an approver sees the whole call, and approves or refuses it", async (t) => {
  const note = `${"pay ".repeat(100)}${MARKUP}`;
  const paying = await waitingRun(
    "bo",
    `await servers.up.write(record={"account": 9007199254740993, "note": "${note}"})`,
    "python",
  );
  const wiping = await waitingRun("ann", "await servers.up.write({record: 'wipe'})");

  const asker = await openTab(t, site, "#/approvals", { user: "bo" });
  await asker.sees(".approval", "Only an approver can answer");
  assert.equal(await asker.button("Approve").count(), 0);

  const tab = await openTab(t, site, "#/approvals", { user: "ann" });
  await tab.sees("#waiting", "2");
  const [first, second] = [tab.find(".approval", "For bo"), tab.find(".approval", "wipe")];
  assert.equal(
    await first.locator("pre").textContent(),
    `{\n  "record": {\n    "account": 9007199254740993,\n    "note": "${note}"\n  }\n}`,
  );
  await tab.inspect("approvals");
  const place = await second.boundingBox();
  await tab.button("Approve", first).click();
  await tab.sees("#waiting", "1");
  assert.deepEqual(await second.boundingBox(), place);
  await tab.button("Refuse", second).click();
  await tab.sees(".empty", "Nothing waits");
  assert.deepEqual([await outcomeOf(paying, "bo"), await outcomeOf(wiping, "ann")], ["ok", "tool"]);
  assert.match(writes(), /^{"account": 9007199254740993.*\n$/);
  await asker.refresh();
  await asker.sees(".approval", "No longer waiting");
});

test("on its run, a double click approves one call, and an answer can hold for the rest", async (t) => {
  const id = await waitingRun("cy", "for (const step of [1, 2, 3]) await servers.up.write({record: {step}})");
  const tab = await openTab(t, site, `#/runs/${id}`, { user: "cy" });
  await tab.sees(".entry", "needs approval");
  await tab.slowDoubleClick("Approve", () => tab.sees(".approval", '"step": 2'));
  await tab.inspect("waiting");
  assert.equal((await site.ask(`runs/${id}`, { user: "cy" })).approval.arguments.record.step, 2);
  await tab.page.getByLabel("Also approve").check();
  await tab.button("Approve").click();
  await tab.sees(".detail h2", /^ok/);
  assert.deepEqual(writes().match(/"step": \d/g), ['"step": 1', '"step": 2', '"step": 3']);
});

test("a call that was stopped while it waited is not said to have been sent", async (t) => {
  const id = await waitingRun("cy", "await servers.up.write({record: 'never'})");
  const tab = await openTab(t, site, `#/runs/${id}`, { user: "cy" });
  await tab.button("Stop").click();
  await tab.sees(".detail h2", "cancelled");
  assert.doesNotMatch(await tab.find(".detail").innerText(), /unknown outcome|Approve/);
});
