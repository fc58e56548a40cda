// Compiles scripts and skills, and gives errors stacks that point into the text the user sent.

import { native } from "../native.js";
import { reword } from "./wording.js";

/** @import { Locate, Mode } from "../../native.js" */
/** @typedef {{ name: string, path: string, mode: Mode, code: string, locate: Locate }} Source */
/** @typedef {{ source: Source, line: number, column: number, caller: string }} Frame */

/** By the file name that QuickJS knows them under. @type {Map<string | null, Source>} */
const sources = new Map();
/** @type {WeakMap<object, Frame[]>} */
const errorFrames = new WeakMap();
/** A thrown value that is not an error has nowhere to keep its frames. */
const lastThrown = { value: /** @type {unknown} */ (undefined), sites: /** @type {CallSite[]} */ ([]) };
const siteProbe = {};

/** @type {Source} */
let current;

export const currentScript = () => current;

/**
 * @param {string} text
 * @param {string} name
 * @param {Mode} mode
 * @returns {(link: any) => Promise<unknown>}
 */
export function compile(text, name, mode) {
  const path = `/tmp/${name.slice(name.lastIndexOf("/") + 1)}`;
  /** @type {Source} */
  const source = { name, path, mode, code: "", locate: (line, column) => [line, column] };
  if (mode !== "module") current = source;
  const translation = native.translate(text, mode);
  if ("error" in translation) {
    const { line, column } = translation;
    throw withFrames(new SyntaxError(translation.error), [{ source, line, column, caller: "" }]);
  }
  const fileName = `source ${sources.size}`;
  sources.set(fileName, Object.assign(source, translation));
  return /** @type {any} */ (native.evaluate(translation.code, fileName));
}

/** Notes where the script is now, more cheaply than a whole error would. */
export function captureSites() {
  captureStackTrace(siteProbe);
  return /** @type {CallSite[]} */ (Reflect.get(siteProbe, "stack") ?? []);
}

/**
 * Makes an error look as if it had been created at `sites`.
 * @template {Error} E
 * @param {E} error
 * @param {CallSite[]} sites
 */
export const withSites = (error, sites) => withFrames(error, toFrames(sites));

/**
 * @param {unknown} thrown
 * @returns {Frame[]}
 */
export function framesOf(thrown) {
  const own = errorFrames.get(/** @type {object} */ (thrown));
  return own ?? (Object.is(thrown, lastThrown.value) ? toFrames(lastThrown.sites) : []);
}

/** @param {Frame[]} frames */
export const scriptLine = (frames) => frames.find((frame) => frame.source === current)?.line;

/** @param {Frame[]} frames */
export function formatFrames(frames) {
  const lines = frames.slice(0, 10).map(({ source, line, column, caller }) => {
    const earlier = source.mode === "session" && source !== current ? "earlier " : "";
    const place = `${earlier}${source.name}:${line}:${column}`;
    return `\n    at ${caller ? `${caller} (${place})` : place}`;
  });
  return lines.join("");
}

/** @param {CallSite[]} sites */
export function toFrames(sites) {
  /** @type {Frame[]} */
  const frames = [];
  for (const site of sites) {
    const source = sources.get(site.getFileName());
    if (!source || site.getLineNumber() < 1) continue;
    const [line, column] = source.locate(site.getLineNumber(), site.getColumnNumber());
    frames.push({ source, line, column, caller: site.getFunctionName() ?? "" });
  }
  return frames;
}

/**
 * @template {Error} E
 * @param {E} error
 * @param {Frame[]} frames
 */
function withFrames(error, frames) {
  errorFrames.set(error, frames);
  error.stack = `${error}${formatFrames(frames)}`;
  return error;
}

/**
 * QuickJS calls this when an error is made, and again when anything is thrown.
 * @param {any} thrown
 * @param {CallSite[]} sites
 */
function prepareStackTrace(thrown, sites) {
  if (thrown === siteProbe) return sites;
  if (!(thrown instanceof Error)) {
    lastThrown.value = thrown;
    lastThrown.sites = sites;
    return "Error";
  }
  let frames = errorFrames.get(thrown);
  if (!frames) {
    frames = toFrames(sites);
    errorFrames.set(thrown, frames);
    reword(thrown, () => codeAt(sites[0]));
  }
  return `${Error.prototype.toString.call(thrown)}${formatFrames(frames)}`;
}

/**
 * The line of code at a site, split at its column.
 * @param {CallSite | undefined} site
 * @returns {[before: string, after: string]}
 */
function codeAt(site) {
  const code = site && sources.get(site.getFileName())?.code;
  if (!site || !code) return ["", ""];
  const line = native.encodeUtf8(code.split("\n", site.getLineNumber()).at(-1) ?? "");
  const decode = (/** @type {Uint8Array} */ bytes) => native.decode(bytes, "utf-8", false) ?? "";
  const column = site.getColumnNumber() - 1;
  return [decode(line.subarray(0, column)), decode(line.subarray(column))];
}

/** @type {(target: object) => void} */
const captureStackTrace = Reflect.get(Error, "captureStackTrace");

// The prelude's own frames are not shown, but they count.
Error.stackTraceLimit = 24;
Error.prepareStackTrace = native.withSpareStack(prepareStackTrace);
