#!/usr/bin/env node
// `npx wasm-exec`: hands over to the binary.

import { spawn } from "node:child_process";
import { accessSync, constants } from "node:fs";
import { constants as system } from "node:os";
import { findBinary } from "../src/binary.js";

try {
  launch(findBinary(), process.argv.slice(2));
} catch (error) {
  fail(/** @type {Error} */ (error));
}

/**
 * @param {string} binary
 * @param {string[]} args
 */
function launch(binary, args) {
  const isWindows = process.platform === "win32";
  // From Node 22.15 on, nothing need stand between the binary and whoever started it.
  if (!isWindows && binary.includes("/") && "execve" in process && typeof process.execve === "function") {
    // A failed `execve` cannot be caught.
    accessSync(binary, constants.X_OK);
    process.execve(binary, [binary, ...args], process.env);
  }

  const child = spawn(binary, args, { stdio: "inherit" }).on("error", fail);
  for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM", "SIGHUP"])) {
    // On Windows the console has told the child already, and `kill` would not let it finish its records.
    process.on(signal, () => isWindows || child.kill(signal));
  }
  child.on("exit", (code, signal) => process.exit(signal ? 128 + system.signals[signal] : code));
}

/** @param {Error} error */
function fail(error) {
  console.error(`error: wasm-exec cannot start: ${error.message}`);
  process.exit(127);
}
