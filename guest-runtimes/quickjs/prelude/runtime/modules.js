// Every module that a script can import, apart from skills.

import { ask, callMCPTool, mcp, servers, ToolError } from "../mcp.js";
import { absenceOf, BUILT_IN, isBuiltIn, moduleModule } from "../packages/built-ins.js";
import { createRequire } from "../packages/commonjs.js";
import { importFile } from "../packages/es-modules.js";
import { folderOf, notFound, resolve, withoutScheme } from "../packages/resolve.js";

/** @import { Loading } from "../../native.js" */
/** @typedef {{ exports: any, namespace: Record<string, any> }} Module What `require` and `import` give. */

const requirePackage = createRequire(undefined);

moduleModule.createRequire = (/** @type {unknown} */ base) => {
  const path = withoutScheme(`${base}`);
  return folderOf(path) === "/tmp" || !path.startsWith("/") ? require : createRequire(path);
};

const NODE_MODULES = new Map([...BUILT_IN].map(([name, exports]) => [name, fixedModule(exports)]));
const CLIENT = fixedModule({ callMCPTool, mcp, servers, ToolError });
const DISCOVERY = fixedModule({ ...mcp, input: undefined });

const EXTENSION = /\.[cm]?[jt]s$/;

/** @param {string} specifier */
export const skillName = (specifier) => /(?:^|\/)skills\/(.+)$/.exec(stem(specifier))?.[1];

/** @param {string} name */
export const loadSkillSource = (name) => `${ask("load-skill", { name })}`;

/**
 * Whether it is the sandbox that answers to this name, and not a package.
 * @param {string} specifier
 */
export const isOwnModule = (specifier) =>
  specifier.startsWith("node:") || isBuiltIn(specifier) || toolModule(stem(specifier)) !== undefined;

/**
 * A script that imports `child_process` means to use it, and is best stopped before it has done anything.
 * @type {(specifier: string, how: Loading) => Module}
 */
function ownModule(specifier, how) {
  const found = NODE_MODULES.get(specifier.replace(/^node:/, "")) ?? toolModule(stem(specifier));
  if (found) return found;
  throw notFound(how, absenceOf(specifier));
}

/** @type {(specifier: string) => ReturnType<typeof importFile>} */
export function importModule(specifier) {
  if (isOwnModule(specifier)) return ownModule(specifier, "import");
  return importFile(resolve(specifier, undefined, "import"));
}

/** @param {unknown} specifier */
export function require(specifier) {
  const name = `${specifier}`;
  if (skillName(name) !== undefined)
    throw new Error(`A skill cannot be required: use \`await import("${name}")\``);
  return isOwnModule(name) ? ownModule(name, "require").exports : requirePackage(name);
}
Object.assign(require, requirePackage);

/** @param {string} specifier */
function stem(specifier) {
  return specifier.replace(EXTENSION, "").replace(/\/(?:index)?$/, "");
}

/**
 * Names are not checked here: the host resolves them when a tool is called.
 * @param {string} file
 * @returns {Module | undefined}
 */
function toolModule(file) {
  const match = /(?:^|\/)servers(?:\/([^/]+)(?:\/(.+))?)?$/.exec(file);
  if (!match) return /^[./].*\bclient$/.test(file) ? CLIENT : undefined;
  const [, server, tool] = match;
  if (server === undefined)
    return openModule(servers, (name) => (name === "servers" ? servers : servers[name]));
  if (tool !== undefined) return openModule(servers[server][tool], () => servers[server][tool]);
  if (server === "client") return CLIENT;
  return server === "discovery" ? DISCOVERY : openModule(servers[server], (name) => servers[server][name]);
}

/**
 * A module that has an export of every name.
 * @param {any} main
 * @param {(name: string) => unknown} named
 * @returns {Module}
 */
function openModule(main, named) {
  /** @type {ProxyHandler<any>} */
  const handler = {
    get(_, name) {
      if (typeof name === "symbol" || name === "then" || name === "toJSON") return main[name];
      return name === "default" ? main : named(name);
    },
    has: () => true,
  };
  const module = new Proxy(main, handler);
  return { exports: module, namespace: module };
}

/**
 * @param {any} exports
 * @returns {Module}
 */
function fixedModule(exports) {
  const namespace = Object.create(null, { [Symbol.toStringTag]: { value: "Module" } });
  for (const name of Object.getOwnPropertyNames(exports)) {
    if (typeof exports === "function" && ["length", "name", "prototype"].includes(name)) continue;
    Object.defineProperty(namespace, name, { get: () => exports[name], enumerable: true });
  }
  namespace.default = exports;
  return { exports, namespace };
}
