// The file operations behind `node:fs`, each under its name without `Sync`.

import { native } from "../native.js";
import { unsupported } from "../runtime/absent.js";
import { codedError } from "../runtime/errors.js";
import { assertRunning } from "../runtime/loop.js";
import { encoded } from "./buffer.js";
import { toBytes } from "./encodings.js";
import { descriptorOperations, followChange, open, readBytes, withOpen } from "./fs-descriptors.js";
import { parseMode, UNUSED_NAME, withMode } from "./fs-modes.js";
import { absolute, at, constants, Dirent, exists, pathText, Stats, settings } from "./fs-paths.js";
import { path as paths } from "./path.js";
import { systemCall, systemError } from "./system-errors.js";

/** @import { PathLike } from "./fs-paths.js" */

const { write, fsync, ftruncate, futimes } = descriptorOperations;

let temporaryFolders = 0;

/** @type {(path: PathLike, options?: { throwIfNoEntry?: boolean, bigint?: boolean }) => Stats | undefined} */
function stat(path, { throwIfNoEntry = true, bigint = false } = {}) {
  if (bigint) unsupported("The bigint option of stat", "leave it out")();
  if (!throwIfNoEntry && !exists(path)) return undefined;
  return at("stat", path, (path) => new Stats(native.stat(path), native.fileMode(path)));
}

/** @param {PathLike} path */
const isDirectory = (path) => exists(path) && at("stat", path, native.stat)[0];

/** @type {(path: PathLike, wanted?: number) => void} */
function access(path, wanted = constants.F_OK) {
  const [isFolder] = at("access", path, native.stat);
  if (!wanted) return;
  if (wanted & ~(at("access", path, native.fileMode) >> 6))
    throw systemError("EACCES", "access", [pathText(path)]);
  // The owner's bits are not all: the folder may be granted read-only, or be someone else's.
  const how = { read: Boolean(wanted & constants.R_OK), write: Boolean(wanted & constants.W_OK) };
  if (!isFolder && (how.read || how.write))
    at("access", path, (path) => native.close(native.open(path, how)));
  if (!isFolder || !how.write) return;
  const problem = failureOf(() =>
    at("access", path, (path) => native.removeDirectory(`${path}/${UNUSED_NAME}`)),
  );
  if (problem?.code === "EROFS" || problem?.code === "EACCES") throw problem;
}

/** @type {(action: () => void) => { code?: string } | undefined} */
function failureOf(action) {
  try {
    return void action();
  } catch (error) {
    return Object(error);
  }
}

/** @type {(file: PathLike | number, options?: any) => any} */
function readFile(file, options) {
  const { encoding, flag = "r" } = settings(options);
  if (typeof file === "number") return encoded(readBytes(file, 2 ** 32), encoding);
  if (flag !== "r") return withOpen(file, { flag }, (descriptor) => readFile(descriptor, encoding));
  try {
    return encoded(at("open", file, native.readFile), encoding);
  } catch (error) {
    throw isDirectory(file) ? systemError("EISDIR", "read", []) : error;
  }
}

/** @type {(file: PathLike | number, data: unknown, options?: any) => void} */
function writeFile(file, data, options) {
  const { encoding, flag = "w", mode, flush } = settings(options);
  const bytes = toBytes(data, encoding);
  if (typeof file === "number") {
    write(file, bytes);
    if (flush) fsync(file);
  } else if (flag === "w" && !flush) {
    at("open", file, (path) => withMode(path, mode, 0o666, () => native.writeFile(path, bytes)));
  } else withOpen(file, { flag, mode }, (descriptor) => writeFile(descriptor, bytes, { flush }));
}

/** @type {(path: PathLike, options?: any) => string | undefined} */
function mkdir(path, options) {
  const { recursive, mode } =
    typeof options === "object" ? (options ?? {}) : { recursive: false, mode: options };
  if (!recursive)
    return void at("mkdir", path, (path) => withMode(path, mode, 0o777, () => native.makeDirectory(path)));
  if (isDirectory(path)) return undefined;
  const parent = paths.dirname(pathText(path));
  const firstMade = exists(parent) || parent === path ? undefined : mkdir(parent, options);
  if (!isDirectory(path)) mkdir(path, mode);
  return firstMade ?? paths.resolve(pathText(path));
}

/**
 * Counts instead of drawing random letters, which would disturb the script's own random numbers.
 * @param {string} prefix
 */
function mkdtemp(prefix) {
  let path;
  do path = prefix + (++temporaryFolders).toString(36).padStart(6, "0");
  while (exists(path));
  at("mkdtemp", path, (path) => withMode(path, 0o700, 0o777, () => native.makeDirectory(path)));
  return path;
}

/** @type {(path: PathLike, options?: any) => any[]} */
function readdir(path, options) {
  const { withFileTypes, recursive } = settings(options);
  const [root, folders] = [pathText(path), [""]];
  const found = [];
  for (const folder of folders) {
    const parent = folder ? paths.join(root, folder) : root;
    const entries = at("scandir", parent, native.readDirectory).sort(([a], [b]) => (a < b ? -1 : 1));
    for (const [name, isDirectory] of entries) {
      found.push(withFileTypes ? new Dirent(name, parent, isDirectory) : paths.join(folder, name));
      if (recursive && isDirectory) folders.push(paths.join(folder, name));
    }
  }
  return found;
}

/** @type {(path: PathLike, options?: { recursive?: boolean, force?: boolean }) => void} */
function rm(path, options = {}) {
  if (options.force && !exists(path)) return;
  const [isFolder] = at("lstat", path, native.stat);
  if (!isFolder) return unlink(path);
  if (!options.recursive) {
    throw codedError(Error, "ERR_FS_EISDIR", `Path is a directory: ${pathText(path)}`);
  }
  // A link to a folder looks like one. Only this tells them apart, and what it leads to must stay.
  const problem = failureOf(() => at("rm", path, native.removeDirectory));
  if (!problem) return;
  if (problem.code === "ENOTDIR") return unlink(path);
  for (const name of readdir(path)) rm(paths.join(pathText(path), name), options);
  at("rm", path, native.removeDirectory);
}

/** @param {PathLike} path */
const unlink = (path) =>
  at("unlink", path, (path) => followChange(path, undefined, () => native.removeFile(path)));

/** @type {(path: PathLike, mode: unknown) => void} */
const chmod = (path, mode) => at("chmod", path, (path) => native.setFileMode(path, parseMode(mode)));

/** @type {(path: PathLike, accessed: unknown, modified: unknown) => void} */
const utimes = (path, accessed, modified) =>
  withOpen(path, {}, (descriptor) => futimes(descriptor, accessed, modified));

/** @type {(syscall: string, from: PathLike, to: PathLike, call: (from: string, to: string) => void) => void} */
function between(syscall, from, to, call) {
  assertRunning();
  const ends = [pathText(from), pathText(to)];
  systemCall(syscall, ends, () => call(absolute(ends[0]), absolute(ends[1])));
}

/** @type {(from: PathLike, to: PathLike, mode?: number) => void} */
function copyFile(from, to, mode = 0) {
  if (mode & constants.COPYFILE_EXCL && exists(to))
    throw systemError("EEXIST", "copyfile", [from, to].map(pathText));
  between("copyfile", from, to, (from, to) => {
    const [bytes, permissions] = [native.readFile(from), native.fileMode(from)];
    withMode(to, permissions, 0o666, () => native.writeFile(to, bytes));
    if (native.fileMode(to) !== permissions) native.setFileMode(to, permissions);
  });
}

/** @type {(from: PathLike, to: PathLike, options?: Record<string, any>) => void} */
function cp(from, to, options = {}) {
  const [source, target] = [pathText(from), pathText(to)];
  const { recursive, force = true, errorOnExist, filter, preserveTimestamps } = options;
  const isWanted = filter ? filter(source, target) : true;
  if (isWanted instanceof Promise) unsupported("An async filter in fs.cp", "make it synchronous")();
  if (!isWanted) return;
  const [isFolder, , modifiedMs, accessedMs] = at("lstat", source, native.stat);
  if (!isFolder) {
    mkdir(paths.dirname(target), { recursive: true });
    if (!force && !errorOnExist && exists(target)) return;
    copyFile(source, target, force ? 0 : constants.COPYFILE_EXCL);
    if (preserveTimestamps) utimes(target, accessedMs / 1000, modifiedMs / 1000);
    return;
  }
  if (!recursive) throw codedError(Error, "ERR_FS_EISDIR", `Recursive option is required to copy ${source}`);
  if (`${paths.resolve(target)}/`.startsWith(`${paths.resolve(source)}/`)) {
    throw codedError(Error, "ERR_FS_CP_EINVAL", `Cannot copy ${source} to a subdirectory of self ${target}`);
  }
  const isNew = mkdir(target, { recursive }) !== undefined;
  for (const name of readdir(source)) cp(paths.join(source, name), paths.join(target, name), options);
  const permissions = at("stat", source, native.fileMode);
  if (isNew && at("stat", target, native.fileMode) !== permissions) chmod(target, permissions);
}

/** @type {(pattern: string | string[], options?: Record<string, any>) => string[]} */
function glob(pattern, { cwd = ".", exclude, withFileTypes } = {}) {
  if (exclude || withFileTypes)
    unsupported("fs.glob with `exclude` or `withFileTypes`", "filter its result")();
  return [pattern].flat().flatMap((each) => {
    const normal = paths.normalize(each);
    const fixed = normal.slice(0, normal.lastIndexOf("/", normal.search(/[*?[{]|$/)) + 1);
    const root = paths.resolve(cwd, fixed);
    const names = isDirectory(root)
      ? readdir(root, { recursive: /\/|\*\*/.test(normal.slice(fixed.length)) })
      : [];
    return names.map((name) => fixed + name).filter((path) => paths.matchesGlob(path, normal));
  });
}

/** @type {Record<string, (...args: any[]) => any>} */
export const operations = {
  ...descriptorOperations,
  open,
  readFile,
  writeFile,
  stat,
  lstat: stat,
  access,
  chmod,
  utimes,
  mkdir,
  mkdtemp,
  readdir,
  glob,
  rm,
  unlink,
  cp,
  copyFile,
  truncate: (path, length) =>
    withOpen(path, { flag: constants.O_WRONLY }, (descriptor) => ftruncate(descriptor, length)),
  appendFile: (file, data, options) => writeFile(file, data, { flag: "a", ...settings(options) }),
  realpath: (path) => at("realpath", path, (absolute) => native.stat(absolute) && absolute),
  rename: (from, to) =>
    between("rename", from, to, (from, to) => followChange(to, from, () => native.rename(from, to))),
  rmdir: (path, options) =>
    options?.recursive ? rm(path, options) : at("rmdir", path, native.removeDirectory),
};
