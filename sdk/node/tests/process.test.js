import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Worker } from "node:worker_threads";
import { SandboxDied } from "wasm-exec";
import { application, hanging, isWindows, open, scratch, until, valueFrom } from "./helpers.js";

function hasEnded(pid) {
  try {
    process.kill(pid, 0);
  } catch {
    return true;
  }
  // In a container, nobody may be there to collect an orphan.
  return !isWindows && String(spawnSync("ps", ["-o", "stat=", "-p", pid]).stdout).startsWith("Z");
}

test("a death rejects the runs under way, and the next run has its session back", async (t) => {
  const { tool, called } = hanging();
  const box = await open(t, { pay: tool });
  await box.run("const kept = 7", { session: "main" });
  const running = box.run("await servers.app.pay({id: 1})");
  const signal = await called;
  process.kill(box.pid, "SIGKILL");
  await assert.rejects(running, SandboxDied);
  assert.equal(signal.aborted, true);

  assert.equal(await valueFrom(box.run("kept", { session: "main" })), 7);
  const [{ resume, unsettled }] = await box.interrupted();
  await valueFrom(box.run("await servers.app.pay({id: 1})", { resume, done: [unsettled[0].number] }));
});

test("a restart that fails says why, and is tried again", async (t) => {
  const config = join(scratch(t), "mcp.json");
  writeFileSync(config, '{"mcpServers": {}}');
  const box = await open(t, {}, { config });
  rmSync(config);
  process.kill(box.pid, "SIGKILL");
  await until(() => box.pid === undefined);
  await assert.rejects(box.run("1"), /mcp\.json/);
  writeFileSync(config, '{"mcpServers": {}}');
  assert.equal(await valueFrom(box.run("1")), 1);
});

test("closing stops the runs and the child, for good", async (t) => {
  const { tool, called } = hanging();
  const box = await open(t, { hang: tool });
  const { pid } = box;
  const outcome = box.run("await servers.app.hang()").then(({ error }) => error.kind, String);
  const signal = await called;
  await Promise.all([box.close(), box[Symbol.asyncDispose]()]);
  assert.match(await outcome, /cancelled|closed/);
  assert.deepEqual([hasEnded(pid), signal.aborted], [true, true]);
  await assert.rejects(box.run("1"), /closed/);
});

test("a run keeps the application alive, and an idle sandbox does not", async () => {
  const { ended } = application(`
    const box = await Sandbox.start();
    box.run("await new Promise((done) => setTimeout(done, 300)); 7").then(({ value }) => console.log(box.pid, value))`);
  const { code, stdout, stderr } = await ended;
  const [pid, value] = stdout.split(" ").map(Number);
  assert.deepEqual([code, value, stderr], [0, 7, ""]);
  await until(() => hasEnded(pid));
});

test("the child dies with its parent, even in a busy script", async () => {
  const { child, firstLine } = application(`
    const box = await Sandbox.start();
    await box.run("console.log(1); for (;;);", { onOutput: () => console.log(String(box.pid)) })`);
  const pid = Number(await firstLine);
  child.kill("SIGKILL");
  await until(() => hasEnded(pid));
});

test("Ctrl-C is for the application to handle", { skip: isWindows }, async () => {
  const body = `
    const pressed = new Promise((done) => process.on("SIGINT", () => setTimeout(done, 300)));
    const box = await Sandbox.start({ tools: { app: { wait: { run: () => (console.log("ready"), pressed) } } } });
    console.log((await box.run("await servers.app.wait(); 'finished'")).value)`;
  const { child, firstLine, ended } = application(body, { detached: true });
  await firstLine;
  process.kill(-child.pid, "SIGINT");
  assert.equal((await ended).stdout, "ready\nfinished\n");
});

test("a worker thread has a sandbox of its own, which ends with it", async () => {
  const worker = new Worker(
    `import(${JSON.stringify(import.meta.resolve("wasm-exec"))}).then(async ({ Sandbox }) => {
      const box = await Sandbox.start({ tools: { app: { one: { run: () => 1 } } } });
      const { value } = await box.run("await servers.app.one()");
      require("node:worker_threads").parentPort.postMessage([value, box.pid]);
      await box.run("for (;;);");
    })`,
    { eval: true },
  );
  const [[value, pid]] = await once(worker, "message");
  assert.equal(value, 1);
  await worker.terminate();
  await until(() => hasEnded(pid));
});
