// Compiles scripts and skills, and gives errors stacks that point into the text the user sent.

import { native } from "../native.js";
import { reword } from "./wording.js";

/** @import { Check, Locate, Mode } from "../../native.js" */
/** @typedef {{ name: string, path: string, mode: Mode, text: string, code: string, locate: Locate, check?: Check }} Source */
/** @typedef {{ source: Source, line: number, column: number, caller: string }} Frame */

const CODE_CONTEXT_BYTES = 160;
const PACKAGE_FRAMES = 6;

/** By the file name that QuickJS knows them under. @type {Map<string | null, Source>} */
const sources = new Map();
/** Most errors are caught and never shown, so frames are worked out on demand. @type {WeakMap<object, () => Frame[]>} */
const errorFrames = new WeakMap();
/** A thrown value that is not an error has nowhere to keep its frames. */
const lastThrown = { value: /** @type {unknown} */ (undefined), sites: /** @type {CallSite[]} */ ([]) };
const siteProbe = {};
/** Stands for a stack that nobody has read yet. */
const UNWRITTEN = "(stack)";

/** @type {Source} */
let current;

export const currentScript = () => current;

/** @type {Locate} */
const samePlace = (line, column) => [line, column];

/**
 * Lets a stack show the frames of a file that a script imports.
 * @type {(path: string, text: string) => void}
 */
export function noteFile(path, text) {
  sources.set(path, { name: path, path, mode: "module", text, code: text, locate: samePlace });
}

/**
 * @param {string} text
 * @param {string} name
 * @param {Mode} mode
 * @returns {(link: any) => Promise<unknown>}
 */
export function compile(text, name, mode) {
  const path = `/tmp/${name.slice(name.lastIndexOf("/") + 1)}`;
  /** @type {Source} */
  const source = { name, path, mode, text, code: "", locate: samePlace };
  if (mode !== "module") current = source;
  const translation = native.translate(text, mode);
  if ("error" in translation) {
    const { line, column } = translation;
    throw withFrames(new SyntaxError(translation.error), () => [{ source, line, column, caller: "" }]);
  }
  const fileName = `source ${sources.size}`;
  sources.set(fileName, Object.assign(source, translation));
  return /** @type {any} */ (native.evaluate(translation.code, fileName));
}

/**
 * Throws if a skill could never be imported. None of it runs.
 * @param {string} text
 */
export function checkSkillSyntax(text) {
  try {
    compile(text, "skill", "module");
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    const [frame] = framesOf(error);
    const place = frame?.source.text === text ? ` on its line ${frame.line}` : "";
    throw new SyntaxError(`The skill was not saved, because of an error${place}: ${error.message}`);
  }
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
export const withSites = (error, sites) => withFrames(error, () => toFrames(sites));

/**
 * @param {unknown} thrown
 * @returns {Frame[]}
 */
export function framesOf(thrown) {
  const own = errorFrames.get(/** @type {object} */ (thrown))?.();
  return own ?? (Object.is(thrown, lastThrown.value) ? toFrames(lastThrown.sites) : []);
}

/** @param {Frame[]} frames */
export const scriptLine = (frames) => frames.find((frame) => frame.source === current)?.line;

/** @param {Frame[]} frames */
export function formatFrames(frames) {
  // However deep in a package an error arose, the script's own frames are the ones to act on.
  const shown = frames.filter((frame, index) => index < PACKAGE_FRAMES || frame.source.code !== "");
  const lines = shown.slice(0, 10).map(({ source, line, column, caller }) => {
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
    const source = sources.get(site.getFileName()) ?? packageSource(site.getFileName());
    if (!source || site.getLineNumber() < 1) continue;
    const [line, column] = source.locate(site.getLineNumber(), site.getColumnNumber());
    frames.push({ source, line, column, caller: site.getFunctionName() ?? "" });
  }
  return frames;
}

/**
 * @param {string | null} path
 * @returns {Source | undefined}
 */
function packageSource(path) {
  if (!path?.startsWith("/packages/")) return undefined;
  return { name: path, path, mode: "module", text: "", code: "", locate: samePlace };
}

/**
 * @template {Error} E
 * @param {E} error
 * @param {() => Frame[]} frames
 */
function withFrames(error, frames) {
  errorFrames.set(error, frames);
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
  if (!errorFrames.has(thrown)) {
    errorFrames.set(thrown, () => toFrames(sites));
    const inBuiltIn = sites[0]?.isNative() ?? false;
    reword(thrown, inBuiltIn, () => codeAt(sites.find(isOutsidePrelude)));
  }
  // QuickJS gives a `DOMException` a plain property, which no getter stands before.
  return thrown instanceof DOMException ? stackText(thrown) : UNWRITTEN;
}

/** @param {CallSite} site */
const isOutsidePrelude = (site) => sources.has(site.getFileName()) || site.getFileName()?.startsWith("/");

/** @param {unknown} error */
const stackText = (error) => `${Error.prototype.toString.call(error)}${formatFrames(framesOf(error))}`;

/**
 * The line of code at a site, split at its column.
 * @param {CallSite | undefined} site
 */
function codeAt(site) {
  const file = site?.getFileName() ?? null;
  const code = file && packageSource(file) ? native.packageText(file) : sources.get(file)?.code;
  if (!site || !code) return { before: "", after: "" };
  const line = native.encodeUtf8(code.split("\n", site.getLineNumber()).at(-1) ?? "");
  const decode = (/** @type {Uint8Array} */ bytes) => native.decode(bytes, "utf-8", false) ?? "";
  const column = site.getColumnNumber() - 1;
  const [start, end] = [Math.max(column - CODE_CONTEXT_BYTES, 0), column + CODE_CONTEXT_BYTES];
  return { before: decode(line.subarray(start, column)), after: decode(line.subarray(column, end)) };
}

/** @type {(target: object) => void} */
const captureStackTrace = Reflect.get(Error, "captureStackTrace");

// The prelude's own frames are not shown, but they count.
Error.stackTraceLimit = 24;
const stackHook = native.withSpareStack(prepareStackTrace);
Error.prepareStackTrace = stackHook;

// As in V8, a stack is written when it is read, by when a subclass has set its name.
const stackProperty = Object.getOwnPropertyDescriptor(Error.prototype, "stack");
Object.defineProperty(Error.prototype, "stack", {
  ...stackProperty,
  get() {
    const stack = stackProperty?.get?.call(this);
    return stack === UNWRITTEN ? stackText(this) : stack;
  },
});
Reflect.set(Error, "captureStackTrace", (/** @type {any} */ target) => {
  // A package that sets its own hook wants what that returns.
  if (Error.prepareStackTrace !== stackHook) return captureStackTrace(target);
  const sites = captureSites();
  errorFrames.set(target, () => toFrames(sites));
  if (Error.isError(target)) return;
  const get = () => stackText(target);
  const set = (/** @type {unknown} */ value) =>
    Object.defineProperty(target, "stack", { value, writable: true });
  Object.defineProperty(target, "stack", { get, set, configurable: true });
});
