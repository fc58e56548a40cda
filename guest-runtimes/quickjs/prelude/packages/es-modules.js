// `import` for packages.
//
// A CommonJS module's names are known only after it has run, and QuickJS needs them to link its importer.
// So a graph is not linked whole: each module, or each cycle of them, runs as soon as its imports have.

import { native } from "../native.js";
import { codedError } from "../runtime/errors.js";
import { load } from "./commonjs.js";
import { forgetters } from "./own-files.js";
import { fileUrl, folderOf, resolve } from "./resolve.js";

/** @import { EsModule } from "../../native.js" */

/**
 * @typedef {object} Entry
 * @property {string} path
 * @property {EsModule} code
 * @property {Entry[]} [walk] The unfinished modules of the import that is loading this one, while it is.
 * @property {Promise<unknown>} [evaluation]
 * @property {object} [required] What `require` gives.
 */

const [PENDING, FULFILLED, REJECTED] = [0, 1, 2];
const FUNCTION_PROPERTIES = ["length", "name", "prototype", "arguments", "caller"];

/** @type {Map<string, Entry>} */
const entries = new Map();
forgetters.push((path) => entries.delete(path));

/**
 * `pending` is there while a top-level `await` holds the module up.
 * @param {string} path
 * @returns {{ namespace: Record<string, any>, pending?: Promise<unknown> }}
 */
export function importFile(path) {
  const entry = enter(path, []);
  const namespace = native.moduleNamespace(entry.code);
  return stateOf(entry) === PENDING ? { namespace, pending: entry.evaluation } : { namespace };
}

/** @param {string} path */
export function requireModule(path) {
  const { namespace, pending } = importFile(path);
  if (pending) {
    const message = `require() cannot load ${path}, which has a top-level await. Use import() instead.`;
    throw codedError(Error, "ERR_REQUIRE_ASYNC_MODULE", message);
  }
  if ("module.exports" in namespace) return namespace["module.exports"];
  if (!("default" in namespace) || "__esModule" in namespace) return namespace;
  const entry = /** @type {Entry} */ (entries.get(path));
  entry.required ??= marked(namespace);
  return entry.required;
}

/**
 * Code that was compiled to CommonJS looks for a default export only behind this mark.
 * @param {Record<string, unknown>} namespace
 */
function marked(namespace) {
  const view = Object.create(null, { [Symbol.toStringTag]: { value: "Module" } });
  for (const name of [...Object.keys(namespace), "__esModule"].sort()) {
    const get = () => name === "__esModule" || namespace[name];
    Object.defineProperty(view, name, { get, enumerable: true });
  }
  return view;
}

/**
 * Throws what the module threw.
 * @param {Entry} entry
 */
function stateOf({ evaluation }) {
  const [state, error] = evaluation ? native.promiseState(evaluation) : [FULFILLED];
  if (state === REJECTED) throw error;
  return state;
}

/** @type {(path: string, walk: Entry[]) => Entry} */
function enter(path, walk) {
  try {
    return visit(path, walk)[0];
  } finally {
    // What a failure left unfinished is loaded anew by the next import.
    for (const entry of walk) entries.delete(entry.path);
  }
}

/**
 * Tarjan's search for cycles. Also gives the earliest place in `walk` that the module leads back to.
 * @type {(path: string, walk: Entry[]) => [Entry, number]}
 */
function visit(path, walk) {
  const known = entries.get(path);
  if (known?.walk === walk) return [known, walk.indexOf(known)];
  if (known?.walk) {
    const message = `Cannot require() ES Module ${path} in a cycle. Use import() instead.`;
    throw codedError(Error, "ERR_REQUIRE_CYCLE_MODULE", message);
  }
  if (known) {
    stateOf(known);
    return [known, Infinity];
  }
  const loaded = load(path);
  /** @type {Entry} */
  const entry = { path, code: "exports" in loaded ? wrap(path, loaded.exports) : loaded.code };
  entries.set(path, entry);
  if ("exports" in loaded) return [entry, Infinity];

  Object.assign(native.moduleMeta(entry.code), {
    dirname: folderOf(path),
    filename: path,
    main: false,
    resolve: (/** @type {string} */ specifier) => resolveUrl(specifier, path),
    url: fileUrl(path),
  });
  entry.walk = walk;
  const place = walk.push(entry) - 1;
  let earliest = place;
  for (const [index, specifier] of native.moduleRequests(entry.code).entries()) {
    const [imported, reach] = visit(resolve(specifier, path, "import"), walk);
    native.bindRequest(entry.code, index, imported.code);
    earliest = Math.min(earliest, reach);
  }
  if (earliest < place) return [entry, earliest];

  const evaluation = native.evaluateModule(entry.code);
  for (const member of walk.splice(place)) Object.assign(member, { evaluation, walk: undefined });
  // Whoever imports the module hears of its failure.
  if (native.promiseState(evaluation)[0] !== FULFILLED) evaluation.catch(() => {});
  stateOf(entry);
  return [entry, Infinity];
}

/**
 * Node exports the names that it can read in the source. Here they are all that the module has.
 * @type {(path: string, exports: any) => EsModule}
 */
function wrap(path, exports) {
  const named = Object.create(null);
  const hasNames = Object(exports) === exports && !Array.isArray(exports);
  for (const name of hasNames ? Object.getOwnPropertyNames(exports) : []) {
    const property = Object.getOwnPropertyDescriptor(exports, name);
    const isHidden = property?.get || (typeof exports === "function" && FUNCTION_PROPERTIES.includes(name));
    if (isHidden && !property?.enumerable) continue;
    try {
      named[name] = exports[name];
    } catch {
      named[name] = undefined;
    }
  }
  named.default = exports;
  if (!path.startsWith("node:") && !path.endsWith(".json")) named["module.exports"] = exports;
  return native.defineModule(path, named);
}

/** @type {(specifier: string, importer: string | undefined) => string} */
export function resolveUrl(specifier, importer) {
  const path = resolve(specifier, importer, "import");
  return path.startsWith("node:") ? path : fileUrl(path);
}

native.onDynamicImport((importer, specifier, settlers) => {
  try {
    const path = resolve(specifier, importer.startsWith("/") ? importer : undefined, "import");
    const { namespace, pending } = importFile(path);
    settlers.resolve(pending ? pending.then(() => namespace) : namespace);
  } catch (error) {
    settlers.reject(error);
  }
});
