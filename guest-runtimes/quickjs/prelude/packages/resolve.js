// From what an `import` or a `require` names to a file, or to a built-in module.

import { native } from "../native.js";
import { adviceFor } from "../runtime/absent.js";
import { codedError } from "../runtime/errors.js";
import { AXIOS_ON_FETCH } from "./axios.js";
import { isBuiltIn } from "./built-ins.js";
import { findOwnFile } from "./own-files.js";

/** @import { Loading } from "../../native.js" */

const INSTALLED = "/packages";
const BUNDLED = "/bundled";
/** An installed package of the same name takes the place of each. */
const BUNDLED_NAMES = ["yaml", "js-yaml"];

/** @param {string} path */
export const isPackageFile = (path) => path.startsWith(`${INSTALLED}/`) || path.startsWith(`${BUNDLED}/`);

/** @param {string} file */
export const folderOf = (file) => file.slice(0, file.lastIndexOf("/"));

/** @param {string} specifier */
export const packageName = (specifier) => /^(?:@[^/]+\/)?[^./#][^/]*/.exec(specifier)?.[0];

/** @param {string} specifier A path, or a `file:` URL. */
export const withoutScheme = (specifier) =>
  specifier.startsWith("file://") ? decodeURIComponent(specifier.slice("file://".length)) : specifier;

/** @param {string} path */
export const fileUrl = (path) => `file://${encodeURI(path).replace(/[#?]/g, encodeURIComponent)}`;

/**
 * Gives a file's path, or `node:NAME`.
 * @param {string} specifier
 * @param {string | undefined} importer A file. Scripts and skills have none.
 * @param {Loading} how
 */
export function resolve(specifier, importer, how) {
  if (specifier.startsWith("node:")) return specifier;
  if (isBuiltIn(specifier)) return `node:${specifier}`;
  const wanted = withoutScheme(specifier);
  const name = packageName(wanted);
  const isFromPackage = importer !== undefined && isPackageFile(importer);
  if (wanted.startsWith("/") ? !isPackageFile(wanted) : name === undefined && !isFromPackage) {
    const file = findOwnFile(importer === undefined ? "/tmp" : folderOf(importer), wanted);
    if (file) return file;
    const advice =
      "the sandbox has no such file. A script can also import packages, ./servers/SERVER and ./skills/NAME.";
    throw notFound(how, `Cannot find module '${specifier}': ${advice}`);
  }
  const folder = isFromPackage ? folderOf(importer) : INSTALLED;
  const isBundled = name !== undefined && BUNDLED_NAMES.includes(name) && !isPresent(folder, name);
  const home = isBundled ? BUNDLED : folder;
  const found = (wanted === "axios" && find(home, AXIOS_ON_FETCH, how)) || find(home, wanted, how);
  if (found) return found;
  const fact = `Cannot find module '${specifier}'${importer ? ` from ${importer}` : ""}`;
  if (wanted.endsWith(".node")) throw notFound(how, `${fact}: the sandbox cannot run native addons.`);
  if (name === undefined) throw notFound(how, fact);
  if (isPresent(home, name)) throw notFound(how, `${fact}: the package \`${name}\` has no such file.`);
  const instead = importer === undefined ? adviceFor(name) : undefined;
  throw notFound(how, `${fact}${instead ? `: ${instead}` : "."} ${native.packageAdvice(name)}`);
}

/** @type {(how: Loading, message: string) => Error} */
export const notFound = (how, message) =>
  codedError(Error, how === "import" ? "ERR_MODULE_NOT_FOUND" : "MODULE_NOT_FOUND", message);

/** @type {(folder: string, specifier: string, how: Loading) => string | undefined} */
function find(folder, specifier, how) {
  try {
    return native.resolvePackage(folder, specifier, how);
  } catch (error) {
    if (Reflect.get(Object(error), "code") === "MODULE_NOT_FOUND") return undefined;
    throw error;
  }
}

/** @type {(folder: string, name: string) => boolean} */
function isPresent(folder, name) {
  try {
    return find(folder, `${name}/package.json`, "require") !== undefined;
  } catch {
    // It is there, and does not export that file.
    return true;
  }
}
