// Finds the binary, which comes in a package of its own for each platform.

import { createRequire } from "node:module";
import { SandboxError } from "./errors.js";

export function findBinary() {
  if (process.env.WASM_EXEC_BIN) return process.env.WASM_EXEC_BIN;
  const name = `wasm-exec-${process.platform}-${process.arch}`;
  const file = process.platform === "win32" ? "wasm-exec.exe" : "wasm-exec";
  try {
    return createRequire(import.meta.url).resolve(`${name}/${file}`);
  } catch (cause) {
    throw new SandboxError(
      `the package \`${name}\`, which has the binary for this platform, is not installed. Put its tarball beside ` +
        "that of `wasm-exec` and install both, without `--omit=optional`; or set WASM_EXEC_BIN to a binary's path.",
      { cause },
    );
  }
}
