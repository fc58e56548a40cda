// `node:path`, in its POSIX form, and the working directory.

import { native } from "../native.js";
import { invalidArgument } from "../runtime/errors.js";
import { systemCall, systemError } from "./system-errors.js";

export const location = {
  directory: "/tmp",
  /** @param {string} directory */
  change(directory) {
    const [isDirectory] = systemCall("chdir", [directory], () => native.stat(directory));
    if (!isDirectory) throw systemError("ENOTDIR", "chdir", [directory]);
    location.directory = directory;
  },
};

/** @param {unknown} path */
function checked(path) {
  if (typeof path !== "string") throw invalidArgument("path", "of type string", path);
  return path;
}

/**
 * The names in a path, with `.` and `..` worked out.
 * @param {string} path
 */
function steps(path) {
  /** @type {string[]} */
  const names = [];
  for (const name of path.split("/")) {
    if (name === "" || name === ".") continue;
    if (name !== "..") names.push(name);
    else if (names.length > 0 && names.at(-1) !== "..") names.pop();
    else if (!isAbsolute(path)) names.push(name);
  }
  return names;
}

/** @param {string} path */
const isAbsolute = (path) => checked(path).startsWith("/");

/** @param {string} path */
function normalize(path) {
  const clean = (isAbsolute(path) ? "/" : "") + steps(path).join("/") || ".";
  return path.endsWith("/") && clean !== "/" ? `${clean}/` : clean;
}

/** @param {string[]} paths */
function resolve(...paths) {
  const all = [location.directory, ...paths];
  return `/${steps(all.slice(all.findLastIndex(isAbsolute)).join("/")).join("/")}`;
}

/** @type {(from: string, to: string) => string} */
function relative(from, to) {
  const [start, end] = [steps(resolve(from)), steps(resolve(to))];
  let shared = 0;
  while (shared < start.length && start[shared] === end[shared]) shared++;
  return [...start.slice(shared).fill(".."), ...end.slice(shared)].join("/");
}

/** @param {string} path */
function parse(path) {
  const root = isAbsolute(path) ? "/" : "";
  let end = path.length;
  while (path[end - 1] === "/") end--;
  const slash = path.lastIndexOf("/", end - 1);
  const base = path.slice(slash + 1, end);
  const dot = base === ".." ? -1 : base.lastIndexOf(".");
  const ext = dot > 0 ? base.slice(dot) : "";
  return {
    root,
    dir: slash > 0 ? path.slice(0, slash) : root,
    base,
    ext,
    name: base.slice(0, base.length - ext.length),
  };
}

/** @param {Partial<ReturnType<typeof parse>>} parts */
function format({ root = "", dir, base, name = "", ext = "" }) {
  const file = base || name + (ext && !ext.startsWith(".") ? `.${ext}` : ext);
  return !dir || dir === root ? root + file : `${dir}/${file}`;
}

/** @type {(path: string, suffix?: string) => string} */
function basename(path, suffix) {
  const { base } = parse(path);
  return suffix && (base !== suffix || path === suffix) && base.endsWith(suffix)
    ? base.slice(0, -suffix.length)
    : base;
}

/** @type {(path: string, glob: string) => boolean} */
function matchesGlob(path, glob) {
  const visible = "(?!\\.)";
  /** @type {Record<string, string | undefined>} */
  const wildcards = {
    "**/": `(?:${visible}[^/]+/)*`,
    "**": `(?:${visible}[^/]+/?)*`,
    "*": "[^/]*",
    "?": "[^/]",
    "{": "(?:",
    "}": ")",
  };
  let braces = 0;
  const source = glob.replace(/\*\*\/|\*\*$|\[[^\]]+\]|[^\w/]/g, (token, /** @type {number} */ at) => {
    braces += Number(token === "{") - Number(token === "}");
    if (token === "," && braces > 0) return "|";
    if (token.length > 1 && token[0] === "[") return token.replace("[!", "[^");
    const startsName = (token === "*" || token === "?") && (at === 0 || glob[at - 1] === "/");
    return (startsName ? visible : "") + (wildcards[token] ?? `\\${token}`);
  });
  return new RegExp(`^${source}$`).test(path);
}

export const path = {
  sep: "/",
  delimiter: ":",
  isAbsolute,
  normalize,
  resolve,
  relative,
  parse,
  format,
  basename,
  matchesGlob,
  /** @param {string[]} paths */
  join: (...paths) => normalize(paths.filter(checked).join("/")),
  /** @param {string} path */
  dirname: (path) => parse(path).dir || ".",
  /** @param {string} path */
  extname: (path) => parse(path).ext,
};
Object.assign(path, { posix: path });
