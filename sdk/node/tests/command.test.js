import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { isWindows, node, scratch } from "./helpers.js";

const installed = fileURLToPath(new URL("..", import.meta.resolve("wasm-exec")));
const command = (folder, ...args) => [join(folder, "bin/wasm-exec.js"), ...args];

test("the command passes on its input, its output and the exit code", async () => {
  const { child, ended } = node(command(installed, "run", "-"));
  child.stdin.end("console.log('out'); console.error('err'); process.exit(7)");
  const { code, stdout, stderr } = await ended;
  assert.deepEqual([code, stdout, stderr.split("\n")[0]], [7, "out\n", "err"]);
});

test("the command passes on a signal", { skip: isWindows }, async () => {
  const { child, firstLine, ended } = node(command(installed, "run", "-"));
  child.stdin.end("console.log('ready'); await new Promise((done) => setTimeout(done, 60_000))");
  await firstLine;
  child.kill("SIGTERM");
  assert.equal((await ended).code, 143);
});

test("a missing platform package is named", async (t) => {
  const alone = scratch(t);
  for (const part of ["bin", "src", "package.json"]) {
    cpSync(join(installed, part), join(alone, part), { recursive: true });
  }
  const { code, stderr } = await node(command(alone), { env: { ...process.env, WASM_EXEC_BIN: "" } }).ended;
  assert.equal(code, 127);
  assert.match(
    stderr,
    new RegExp(`^error: .*\`wasm-exec-${process.platform}-${process.arch}\`.*not installed`),
  );
});
