// The prelude's entry point: the engine calls `run` once for each script.

import "./runtime/globals.js";
import { areGlobalsIntact, mcp } from "./mcp.js";
import { native } from "./native.js";
import { process } from "./node/process.js";
import { restoreConstants } from "./runtime/constants.js";
import { parseExact } from "./runtime/json.js";
import { Link } from "./runtime/link.js";
import { discardJobs, noteRejection, run as runLoop, stop } from "./runtime/loop.js";
import { describeError, describeUnsettled, describeValue } from "./runtime/outcome.js";
import { activity } from "./runtime/output.js";
import { compile, currentScript } from "./runtime/sources.js";

/** @import { Outcome } from "./runtime/outcome.js" */

export { packageImports, preload } from "./packages/preload.js";

export const trackRejection = native.withSpareStack(noteRejection);

/**
 * @param {string} source
 * @param {string} name
 * @param {string | undefined} input
 * @param {boolean} keepGlobals
 * @returns {Outcome}
 */
export function run(source, name, input, keepGlobals) {
  const link = new Link();
  /** @type {(link: Link) => Promise<unknown>} */
  let body;
  try {
    body = compile(source, name, keepGlobals ? "session" : "script");
  } catch (error) {
    return describeError(error, { kind: error instanceof SyntaxError ? "syntax" : undefined });
  }

  const { check } = currentScript();
  const refusal = check && areGlobalsIntact() ? check() : undefined;
  if (refusal)
    return { error: { kind: "tool", message: `ToolError: ${refusal[1]}`, line: refusal[0], traceback: "" } };

  /** @type {{ value: unknown } | undefined} */
  let result;
  /** @type {Outcome | undefined} */
  let outcome;
  process.exitCode = undefined;
  activity.printed = activity.called = false;
  const start = () => {
    mcp.input = input === undefined ? null : parseExact(input);
    process.argv[1] = currentScript().path;
    body(link).then(
      (value) => {
        result = { value };
      },
      (error) => stop({ error, line: link.line }),
    );
  };
  // Describing a value runs the script's getters, so it is part of the run.
  const finish = () => {
    if (process.exitCode) outcome = { exitCode: Number(process.exitCode) | 0 };
    else outcome = result ? describeValue(result.value, link.returned) : describeUnsettled(link.line);
    link.warnOfSurprises(result?.value);
  };
  const ending = runLoop(start, finish);
  if (ending) outcome = "error" in ending ? describeError(ending.error, ending) : ending;
  if (keepGlobals) {
    discardJobs();
    restoreConstants();
  }
  return outcome ?? {};
}

// QuickJS traces a thrown primitive only if it has traced nothing since the last `catch`.
try {
  throw undefined;
} catch {}

// Whatever the engine sets up on first use belongs in the snapshot.
native.translate("enum Warm { Up }\nconst warm: Warm = await import('up')", "script");
