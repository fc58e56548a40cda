// `require` for packages: CommonJS and JSON files.

import { native } from "../native.js";
import { parse } from "../runtime/json.js";
import { AXIOS_ON_FETCH, adaptAxios } from "./axios.js";
import { builtIn } from "./built-ins.js";
import { requireModule } from "./es-modules.js";
import { forgetters, loadOwnFile, ownText } from "./own-files.js";
import { folderOf, isPackageFile, resolve } from "./resolve.js";

/** @import { EsModule } from "../../native.js" */
/** @typedef {{ exports: any, loaded?: boolean }} Module */

/**
 * This file, which every glob library loads, draws random numbers only to name its private markers.
 * Any number serves, and a real draw would keep all that depends on it from being preloaded.
 */
const MARKER_MAKER = "/node_modules/brace-expansion/index.js";

/** What a script has as `module`. */
const mainModule = { exports: {} };

/** @type {Record<string, Module | undefined>} */
const cache = Object.create(null);

/** A file's kind is only known once it is compiled. @type {Map<string, EsModule>} */
const esModules = new Map();

forgetters.push((path) => delete cache[path] && esModules.delete(path));

/** @param {string} path */
const compile = (path) => (isPackageFile(path) ? native.loadPackageFile(path) : loadOwnFile(path));

/**
 * Runs a CommonJS or JSON file, once. An ES module is only compiled.
 * @param {string} path
 * @param {Module} [parent]
 * @returns {Module | { code: EsModule }}
 */
export function load(path, parent = mainModule) {
  if (path.startsWith("node:")) return { exports: builtIn(path) };
  const cached = cache[path];
  if (cached) return cached;
  /** @type {Function | EsModule} */
  const code = path.endsWith(".json") ? readJson : (esModules.get(path) ?? compile(path));
  if (typeof code !== "function") {
    esModules.set(path, code);
    return { code };
  }
  const folder = folderOf(path);
  const module = {
    id: path,
    path: folder,
    exports: {},
    filename: path,
    loaded: false,
    children: [],
    paths: [],
  };
  const require = createRequire(path, module);
  Object.defineProperties(module, {
    require: { value: require, writable: true },
    parent: { value: parent, writable: true },
  });
  cache[path] = module;
  try {
    const run = () => code.call(module.exports, module.exports, require, module, path, folder);
    if (path.endsWith(MARKER_MAKER)) withoutChance(run);
    else run();
    if (path.endsWith(`/node_modules/${AXIOS_ON_FETCH}`)) adaptAxios(module.exports);
    module.loaded = true;
  } finally {
    if (!module.loaded) delete cache[path];
  }
  return module;
}

/** @param {() => void} action */
function withoutChance(action) {
  const { random } = Math;
  Math.random = () => Math.SQRT1_2;
  try {
    action();
  } finally {
    Math.random = random;
  }
}

/** @type {(exports: unknown, require: unknown, module: Module, path: string) => void} */
function readJson(_exports, _require, module, path) {
  module.exports = parse(isPackageFile(path) ? native.packageText(path) : ownText(path));
}

/**
 * @param {string | undefined} importer
 * @param {Module} [parent]
 */
export function createRequire(importer, parent) {
  /** @param {unknown} specifier */
  function require(specifier) {
    const path = resolve(`${specifier}`, importer, "require");
    const loaded = load(path, parent);
    return "exports" in loaded ? loaded.exports : requireModule(path);
  }
  /** @type {(specifier: string, options?: { paths?: string[] }) => string} */
  require.resolve = (specifier, { paths = [] } = {}) => {
    const path = resolve(specifier, paths.length > 0 ? `${paths[0]}/` : importer, "require");
    return path.startsWith("node:") ? specifier : path;
  };
  require.cache = cache;
  require.main = mainModule;
  require.extensions = Object.create(null);
  return require;
}
