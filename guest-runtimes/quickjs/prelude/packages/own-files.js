// Modules in `/tmp` and the granted folders. The engine's resolver is not asked: it remembers what it has seen, and these change.

import { native } from "../native.js";
import { operations } from "../node/fs-sync.js";
import { path as paths } from "../node/path.js";
import { currentScript, noteFile } from "../runtime/sources.js";

const ENDINGS = ["", ".js", ".json", "/index.js"];

/** The loader's caches, which must forget a file before the session's next script, as it may have changed. @type {((path: string) => unknown)[]} */
export const forgetters = [];

let found = { script: currentScript(), paths: new Set() };

/** @type {(folder: string, specifier: string) => string | undefined} */
export function findOwnFile(folder, specifier) {
  if (found.script !== currentScript()) {
    for (const path of found.paths) for (const forget of forgetters) forget(path);
    found = { script: currentScript(), paths: new Set() };
  }
  const candidates = ENDINGS.map((ending) => paths.resolve(folder, specifier) + ending);
  const path = candidates.find((path) => operations.stat(path, { throwIfNoEntry: false })?.isFile());
  if (path) found.paths.add(path);
  return path;
}

/** @type {(path: string) => string} */
export const ownText = (path) => operations.readFile(path, "utf8").replace(/^\ufeff/, "");

/** @param {string} path */
export function loadOwnFile(path) {
  const text = ownText(path);
  noteFile(path, text);
  return native.loadSource(path, text);
}
