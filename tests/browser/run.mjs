// Reading one run: its error, output, files and calls.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { eventually, MARKUP, plan, scratch, serve, upstream } from "./site.mjs";
import { openTab } from "./tab.mjs";

const [record, data] = [scratch(), scratch()];
const regions = ["north", "east", "south", "west"];
const sales = Array.from({ length: 10_000 }, (_, row) => `${row},${regions[row % 4]},${row}\n`);
writeFileSync(join(data, "sales.csv"), `id,region,revenue\n${sales.join("")}`);
const fs = { command: process.execPath, args: [join(plan.tools, ".bin/mcp-server-filesystem"), data] };
const site = await serve({ servers: { up: upstream(), fs }, settings: { record } });
const open = async (t, code, options) => openTab(t, site, `#/runs/${await site.run(code, options)}`);

const REPORT = `// Revenue by region, from a file too large for a model
const csv = await servers.fs.read_text_file({ path: "sales.csv" });
const totals: Record<string, number> = {};
for (const row of csv.trim().split("\\n").slice(1)) {
  const [, region, revenue] = row.split(",");
  totals[region] = (totals[region] ?? 0) + Number(revenue);
}
console.log(JSON.stringify(totals));
await servers.fs.write_file({ path: "totals.json", content: totals });`;

test("every call opens whole, and large numbers stay exact", async (t) => {
  const tab = await open(
    t,
    `# Fetch an account by its id
await servers.up.echo(id=9007199254740993, note="x" * 5000 + "END")
await servers.up.reply(result={"content": [], "structuredContent": {"id": 9007199254740995}})
await servers.up.big(bytes=150_000)
await servers.up.fail(message="y" * 1000 + " the real reason")`,
    { language: "python" },
  );
  const opened = async (tool) => {
    await tab.find(".call > summary", tool).click();
    await tab.find(".call", tool).getByText("Arguments").waitFor();
    return tab.find(".call", tool).locator("pre:visible");
  };
  const [sent, received] = await (await opened("up.echo")).allTextContents();
  assert.match(sent, /"id": 9007199254740993,\s+"note": "x{5000}END"/);
  assert.match(received, /9007199254740993.*END/);
  assert.match(await (await opened("up.reply")).last().textContent(), /"id": 9007199254740995/);
  assert.match(await (await opened("up.fail")).last().textContent(), /y{1000} the real reason/);
  const big = await opened("up.big");
  await tab.button("Show all 150,000 characters").click();
  assert.equal((await big.last().textContent()).length, 150_000);
});

test("the timeline has every call, and finds the one that failed", async (t) => {
  const tab = await open(
    t,
    `// Look up 400 orders at once
await Promise.all(Array.from({length: 400}, (_, n) => servers.up.echo({n})));
await servers.up.fail({message: "the last straw"})`,
  );
  await tab.counts(".call", 401);
  await tab.field("Filter calls").fill('"n":399');
  await tab.counts(".call", 1);
  await tab.field("Filter calls").fill("");
  await tab.field("Only problems").check();
  await tab.find(".call > summary", /401.*the last straw/).click();
  await tab.sees(".whole .bad", "the last straw");
  await tab.counts(".call", 1);
});

test("a write that was never answered has an unknown outcome, and a read has not", async (t) => {
  const tab = await open(
    t,
    `// Give up on two slow calls
const slow = [servers.up.hang({}), servers.up.sleep({ ms: 60000 })];
await servers.up.echo({});
throw new Error("gave up");`,
  );
  await tab.sees(".notice", /1 call with an unknown outcome.*up\.hang \(call 1\)/);
  const states = await tab.page.locator(".call .track + .figure").allTextContents();
  assert.deepEqual(states.slice(0, 2), ["unknown outcome", "cancelled"]);
  assert.doesNotMatch(await tab.find(".call", "up.hang").innerText(), /cancelled/);
  await tab.find(".call > summary", "up.hang").click();
  await tab.sees(".whole", "may or may not have taken effect");
  await tab.inspect("unknown");
});

test("another server's recorded runs keep their values and images, and cannot be stopped from here", async (t) => {
  const id = await site.run("mcp.emit(await servers.up.image({})); return {answer: 42}");
  const tab = await openTab(t, await serve({ settings: { record } }), `#/runs/${id}`);
  await tab.sees(".output", /"answer": ?42/);
  await eventually(() => tab.page.$eval(".output img", (image) => image.naturalWidth === 1));
  await tab.sees(".stat", "not recorded");
  assert.match(await tab.download(tab.button("Download trace")), /"image"/);

  const busy = await serve({ settings: { record } });
  const running = busy.run("await servers.up.hang({})");
  await eventually(async () => (await busy.ask("runs?status=running")).runs[0]?.call_count);
  await tab.refresh();
  await tab.find(".entry", "running").click();
  await tab.button("Stop").click();
  await tab.sees("#toast", "another server's");
  await Promise.all([assert.rejects(running), busy.kill()]);
  await tab.refresh();
  await tab.sees(".detail h2", "interrupted");
});

test("a run's files can be downloaded", async (t) => {
  const tab = await open(
    t,
    `# Export a table\nimport os\nos.mkdir("out")\nopen("out/50% #1?.csv", "w").write("a,b")`,
    {
      language: "python",
    },
  );
  assert.equal(await tab.download(tab.find(".file", "out/50% #1?.csv")), "a,b");
  await tab.inspect("files");
});

test("a failed run shows its error, its line and the call behind it", async (t) => {
  const tab = await open(t, REPORT);
  await tab.sees(".failure", /Line 9: .*fs.write_file/);
  await tab.sees(".line.failed", "totals.json");
  await tab.sees(".output", '"north":12495000');
  await tab.sees(".call .message", "content");
  await tab.inspect("run");
});

test("markup in a script, its output, its files and its calls stays text", async (t) => {
  const quoted = JSON.stringify(MARKUP);
  const tab = await open(
    t,
    `console.log(${quoted}); require("fs").writeFileSync(${quoted}, "");
await servers.up.reply({result: {content: [null, {type: "text", text: ${quoted}}]}}).catch(() => {});
await servers.up.fail({message: ${quoted}});`,
  );
  for (const tool of ["up.reply", "up.fail"]) await tab.find(".call > summary", tool).click();
  for (const place of [".entry", ".failure", ".line.failed", ".output", ".file", ".whole .bad"]) {
    await tab.sees(place, MARKUP);
  }
  await tab.counts(".whole:has(h4)", 2);
  await tab.inspect("markup");
});
