// Comparing the two ways, with a scripted model whose behaviour the question chooses.

import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, MARKUP, mockServer, serve } from "./site.mjs";
import { openTab } from "./tab.mjs";

/** It calls one tool and then answers: in 1000 tokens directly, and in 800 with scripts. */
const endpoint = await mockServer(async (_url, body) => {
  const { messages, tools } = JSON.parse(body);
  const [question, isFirst] = [messages[1].content, messages.length === 2];
  const hasScripts = tools.some((tool) => tool.function.name === "execute_code");
  if (question.includes("crowded") && !hasScripts) {
    return { status: 400, json: { error: { message: "at most 128 tools are allowed" } } };
  }
  if (question.includes("slow") && !isFirst) await new Promise(() => {});
  const called = hasScripts
    ? { name: "execute_code", arguments: '{"code": "6 * 7"}' }
    : { name: "up__echo", arguments: "{}" };
  const message = isFirst
    ? { tool_calls: [{ id: "1", function: called }] }
    : { content: `About ${question}: 42.` };
  const tokens = isFirst ? 300 : hasScripts ? 500 : 700;
  const usage = { prompt_tokens: question.includes("uncounted") ? 0 : tokens - 20, completion_tokens: 20 };
  return { json: { choices: [{ message: { role: "assistant", ...message } }], usage } };
});
const site = await serve({ env: { OPENAI_BASE_URL: endpoint, OPENAI_MODEL: "scripted" } });
const history = async () => (await site.ask("compare/history")).comparisons;

async function ask(t, question, choice = "Run both") {
  const tab = await openTab(t, site, "#/compare");
  await tab.field("Question").fill(question);
  await tab.button(choice).dblclick();
  return { ...tab, totals: () => tab.field("Total tokens").locator(".figure").allTextContents() };
}

test("a saving of exactly 20% shows as 20%, with the totals", async (t) => {
  const tab = await ask(t, "last year's revenue");
  await tab.sees(".verdict", "Winner: code execution, with 20% fewer tokens");
  await tab.sees(".badge", "scripted model");
  assert.deepEqual(await tab.totals(), ["1,000", "800"]);
  assert.equal((await history()).length, 1);
  await tab.inspect("compare");
});

test("another's attempt neither replaces the result on screen nor joins its pair", async (t) => {
  const question = `=1+1 ${MARKUP}`;
  const tab = await ask(t, question, "Direct calls only");
  await tab.sees(".verdict", "Only one way");
  const onlooker = await openTab(t, site, "#/compare");
  await onlooker.sees(".question", question);
  await site.ask("code-execution-mcp", { body: { query: question, comparison: "theirs" } });
  for (const each of [tab, onlooker]) {
    await each.refresh();
    await each.sees("a[href$=theirs]");
    assert.equal(await each.find(".answer", "not run").getAttribute("aria-label"), "Code execution");
  }
  await tab.button("Code execution only").click();
  await tab.sees(".verdict", "Winner");
  assert.equal((await history()).find(({ id }) => id === "theirs").traditional_mcp, null);
  assert.match(await tab.download(tab.button("Export CSV")), /,'=1\+1 </);
});

test("an attempt shows its elapsed time, and can be stopped without losing what it cost", async (t) => {
  const tab = await ask(t, "a slow question");
  await tab.sees("[role=timer]", /^[1-9]\d* s$/);
  await tab.refresh();
  await tab.sees(".answer", /working.*1 model call/);
  await tab.inspect("working");
  const onlooker = await openTab(t, site, "#/compare");
  await onlooker.sees(".answer", /unfinished.*still going/);
  await tab.button("Stop").click();
  await eventually(async () => (await history())[0].traditional_mcp.result.stopped);
  await tab.refresh();
  await tab.sees(".answer .badge", "stopped");
  await tab.sees(".comparison .notice", "was not run to its end");
  assert.deepEqual(await tab.totals(), ["≥ 300", "not run"]);
});

test("usage that the provider does not count is unknown", async (t) => {
  const tab = await ask(t, "an uncounted question");
  await tab.sees(".verdict", "No winner: usage is unknown");
  assert.deepEqual(await tab.totals(), ["unknown", "unknown"]);
});

test("code execution does not win when the direct way could not be tried", async (t) => {
  const tab = await ask(t, "a crowded question");
  await tab.sees(".answer", "About a crowded question");
  await tab.sees(".comparison .notice", /The direct way could not be tried: .*128 tools/);
  assert.equal(await tab.find(".verdict").textContent(), "No winner");
  await tab.inspect("not-tried");
});
