import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Sandbox } from "wasm-exec";

export const isWindows = process.platform === "win32";

/** A sandbox with `tools` as the server `app`, which ends with the test. */
export async function open(t, tools = {}, options = {}) {
  const box = await Sandbox.start({ tools: { app: tools }, ...options });
  t.after(() => box.close());
  return box;
}

export function scratch(t) {
  const folder = mkdtempSync(join(tmpdir(), "wasm-exec-test-"));
  t.after(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export async function valueFrom(running) {
  const report = await running;
  assert.equal(report.error, null);
  return report.value;
}

export function deferred() {
  const parts = {};
  parts.promise = new Promise((resolve) => Object.assign(parts, { resolve }));
  return parts;
}

/** A tool that never answers. `called` resolves to its signal. */
export function hanging() {
  const { promise, resolve } = deferred();
  const run = (_, { signal }) => new Promise(() => resolve(signal));
  return { tool: { run }, called: promise };
}

export async function aborted(signal) {
  await until(() => signal.aborted);
}

export async function until(isMet) {
  for (const deadline = Date.now() + 30_000; !isMet(); await sleep(20)) {
    assert.ok(Date.now() < deadline, `gave up on ${isMet}`);
  }
}

/** Starts Node. `firstLine` and `ended` say what it did. */
export function node(args, options = {}) {
  const child = spawn(process.execPath, args, options);
  const [printed, firstLine] = [{ stdout: "", stderr: "" }, deferred()];
  for (const channel of ["stdout", "stderr"]) {
    child[channel].on("data", (data) => {
      printed[channel] += data;
      if (printed.stdout.includes("\n")) firstLine.resolve(printed.stdout.split("\n")[0]);
    });
  }
  const ended = once(child, "close").then(([code, signal]) => ({ code, signal, ...printed }));
  return { child, ended, firstLine: firstLine.promise };
}

export function application(body, options) {
  return node(["--input-type=module", "-e", `import { Sandbox } from "wasm-exec"; ${body}`], options);
}
