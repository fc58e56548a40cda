// Imports packages ahead of the scripts that begin by importing them.

import { mcp } from "../mcp.js";
import { native } from "../native.js";
import { pathWatch } from "../node/fs-paths.js";
import { process } from "../node/process.js";
import { rehearse } from "../runtime/loop.js";
import { isOwnModule, require, skillName } from "../runtime/modules.js";
import { importFile } from "./es-modules.js";
import { isPackageFile, packageName, resolve } from "./resolve.js";

/** @param {string} request `import SPECIFIER` or `require SPECIFIER`. */
const specifierOf = (request) => request.slice(request.indexOf(" ") + 1);

/** @param {string} specifier */
const isScriptsCode = (specifier) =>
  skillName(specifier) !== undefined || (packageName(specifier) === undefined && !isOwnModule(specifier));

/**
 * The packages that follow a skill, or a file of the script's own, must not overtake it.
 * @param {string[]} requests
 */
export function packageImports(requests) {
  const end = requests.map(specifierOf).findIndex(isScriptsCode);
  const leading = new Set(end < 0 ? requests : requests.slice(0, end));
  return [...leading].filter((request) => !isOwnModule(specifierOf(request)));
}

/**
 * Returns false if a script could tell that it had not imported these itself.
 * @param {string[]} requests
 */
export function preload(requests) {
  let differs = false;
  const notice = () => {
    differs = true;
  };
  const restorers = [watch(mcp, "input", notice), watch(process.argv, "1", notice)];
  pathWatch.notice = (path) => isPackageFile(path) || notice();
  const isQuiet = rehearse(() => {
    for (const request of requests) {
      // In a run, these would go ahead of the next import.
      if (native.hasJobs()) notice();
      const specifier = specifierOf(request);
      if (request.startsWith("require ")) require(specifier);
      else if (importFile(resolve(specifier, undefined, "import")).pending) notice();
    }
  });
  for (const restore of restorers) restore();
  pathWatch.notice = undefined;
  return isQuiet && !differs && process.exitCode === undefined;
}

/**
 * Reports any use of a property that each run sets. Returns the function that stops doing so.
 * @type {(owner: object, key: string, notice: () => void) => () => void}
 */
function watch(owner, key, notice) {
  const original = /** @type {PropertyDescriptor} */ (Object.getOwnPropertyDescriptor(owner, key));
  Object.defineProperty(owner, key, { get: notice, set: notice });
  return () => Object.defineProperty(owner, key, original);
}
