// The file operations behind `node:fs`, each under its name without `Sync`.

import { native } from "../native.js";
import { codedError, invalidArgument } from "../runtime/errors.js";
import { assertRunning } from "../runtime/loop.js";
import { write as writeOutput } from "../runtime/output.js";
import { URL } from "../web/url.js";
import { encoded } from "./buffer.js";
import { codec, toBytes } from "./encodings.js";
import { path as paths } from "./path.js";
import { systemCall, systemError } from "./system-errors.js";
import { urlModule } from "./url.js";

/** @typedef {string | URL | Uint8Array} PathLike */
/** @typedef {{ path: string, position: number, readable: boolean, writable: boolean, appends: boolean }} OpenFile */

export const constants = { F_OK: 0, X_OK: 1, W_OK: 2, R_OK: 4, COPYFILE_EXCL: 1 };

/** A descriptor is only a path and a position. @type {Map<number, OpenFile>} */
const openFiles = new Map();
let lastDescriptor = 2;
let temporaryFolders = 0;

class Entry {
  #isDirectory;

  /** @param {boolean} isDirectory */
  constructor(isDirectory) {
    this.#isDirectory = isDirectory;
  }

  isDirectory() {
    return this.#isDirectory;
  }

  isFile() {
    return !this.#isDirectory;
  }

  isSymbolicLink() {
    return false;
  }
}

export class Stats extends Entry {
  /** @param {ReturnType<typeof native.stat>} facts */
  constructor([isDirectory, size, modifiedMs]) {
    super(isDirectory);
    this.mode = isDirectory ? 0o40755 : 0o100644;
    this.size = size;
    this.atimeMs = this.mtimeMs = this.ctimeMs = this.birthtimeMs = modifiedMs;
    this.atime = this.mtime = this.ctime = this.birthtime = new Date(modifiedMs);
  }
}

export class Dirent extends Entry {
  /**
   * @param {string} name
   * @param {string} parentPath
   * @param {boolean} isDirectory
   */
  constructor(name, parentPath, isDirectory) {
    super(isDirectory);
    this.name = name;
    this.parentPath = parentPath;
  }
}

/** @param {unknown} path */
function pathText(path) {
  if (typeof path === "string") return path;
  if (path instanceof URL) return urlModule.fileURLToPath(path);
  if (path instanceof Uint8Array) return codec().decode(path);
  throw invalidArgument("path", "of type string or an instance of Buffer or URL", path);
}

/**
 * @template T
 * @param {string} syscall
 * @param {unknown} path
 * @param {(absolute: string) => T} call
 */
function at(syscall, path, call) {
  assertRunning();
  const text = pathText(path);
  if (text === "") throw systemError("ENOENT", syscall, [text]);
  return systemCall(syscall, [text], () => call(paths.resolve(text.toWellFormed())));
}

/** @type {(options: any) => Record<string, any>} */
export const settings = (options) => (typeof options === "string" ? { encoding: options } : (options ?? {}));

/** @type {(descriptor: number, syscall: string, need?: "readable" | "writable") => OpenFile} */
function openFile(descriptor, syscall, need) {
  if (descriptor === 0) throw new Error("The sandbox has no standard input: a script's input is `mcp.input`");
  const file = openFiles.get(descriptor);
  if (!file || (need && !file[need])) throw systemError("EBADF", syscall, []);
  return file;
}

/** @type {(path: PathLike, options?: { throwIfNoEntry?: boolean }) => Stats | undefined} */
function stat(path, { throwIfNoEntry = true } = {}) {
  return throwIfNoEntry || exists(path) ? new Stats(at("stat", path, native.stat)) : undefined;
}

/** @param {PathLike} path */
export function exists(path) {
  try {
    return Boolean(at("access", path, native.stat));
  } catch {
    return false;
  }
}

/** @param {PathLike} path */
const isDirectory = (path) => exists(path) && at("stat", path, native.stat)[0];

/** @type {(path: PathLike, flags?: string) => number} */
function open(path, flags = "r") {
  if (!/^[rwa][xs+]*$/.test(flags))
    throw codedError(TypeError, "ERR_INVALID_ARG_VALUE", `Invalid flags: ${flags}`);
  const [mode, both] = [flags[0], flags.includes("+")];
  if (flags.includes("x") && exists(path)) throw systemError("EEXIST", "open", [pathText(path)]);
  const absolute = at("open", path, (absolute) => {
    if (mode === "r") native.stat(absolute);
    else if (mode === "w") native.writeFile(absolute, new Uint8Array());
    else native.writeAt(absolute, new Uint8Array(), undefined);
    return absolute;
  });
  const access = { readable: both || mode === "r", writable: both || mode !== "r", appends: mode === "a" };
  openFiles.set(++lastDescriptor, { path: absolute, position: 0, ...access });
  return lastDescriptor;
}

/** @param {number} descriptor */
function close(descriptor) {
  if (!openFiles.delete(descriptor)) throw systemError("EBADF", "close", []);
}

/** @type {(descriptor: number, length: number, position?: number | null) => Uint8Array} */
function readBytes(descriptor, length, position) {
  const file = openFile(descriptor, "read", "readable");
  const isCurrent = position == null || position < 0;
  const bytes = at("read", file.path, (path) =>
    native.readAt(path, isCurrent ? file.position : position, length),
  );
  if (isCurrent) file.position += bytes.length;
  return bytes;
}

/** @type {(descriptor: number, buffer: Uint8Array, ...rest: any[]) => number} */
function read(descriptor, buffer, ...rest) {
  const given =
    typeof rest[0] === "object" ? (rest[0] ?? {}) : { offset: rest[0], length: rest[1], position: rest[2] };
  const { offset = 0, length = buffer.length - offset, position } = given;
  const bytes = readBytes(descriptor, length, position);
  buffer.set(bytes, offset);
  return bytes.length;
}

/** @type {(descriptor: number, data: unknown, ...rest: any[]) => number} */
function write(descriptor, data, ...rest) {
  const [offset, length, position] = typeof data === "string" ? [0, undefined, rest[0]] : rest;
  const bytes = toBytes(data, rest[1]).subarray(offset).subarray(0, length);
  if (descriptor === 1 || descriptor === 2) {
    writeOutput(descriptor, codec().decode(bytes));
    return bytes.length;
  }
  const file = openFile(descriptor, "write", "writable");
  at("write", file.path, (path) =>
    native.writeAt(path, bytes, file.appends ? undefined : (position ?? file.position)),
  );
  if (position == null) file.position += bytes.length;
  return bytes.length;
}

/** @type {(file: PathLike | number, options?: any) => any} */
function readFile(file, options) {
  const { encoding } = settings(options);
  if (typeof file === "number") return encoded(readBytes(file, 2 ** 32), encoding);
  try {
    return encoded(at("open", file, native.readFile), encoding);
  } catch (error) {
    throw isDirectory(file) ? systemError("EISDIR", "read", []) : error;
  }
}

/** @type {(file: PathLike | number, data: unknown, options?: any) => void} */
function writeFile(file, data, options) {
  const { encoding, flag = "w" } = settings(options);
  const bytes = toBytes(data, encoding);
  if (typeof file === "number") write(file, bytes);
  else if (flag === "w") at("open", file, (path) => native.writeFile(path, bytes));
  else if (flag === "a") at("open", file, (path) => native.writeAt(path, bytes, undefined));
  else {
    const descriptor = open(file, flag);
    write(descriptor, bytes);
    close(descriptor);
  }
}

/** @type {(path: PathLike, options?: any) => string | undefined} */
function mkdir(path, options) {
  if (!options?.recursive) return void at("mkdir", path, native.makeDirectory);
  if (isDirectory(path)) return undefined;
  const parent = paths.dirname(pathText(path));
  const firstMade = exists(parent) || parent === path ? undefined : mkdir(parent, options);
  if (!isDirectory(path)) mkdir(path);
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
  at("mkdtemp", path, native.makeDirectory);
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
  if (isFolder && !options.recursive) {
    throw codedError(Error, "ERR_FS_EISDIR", `Path is a directory: ${pathText(path)}`);
  }
  if (isFolder) for (const name of readdir(path)) rm(paths.join(pathText(path), name), options);
  at("rm", path, isFolder ? native.removeDirectory : native.removeFile);
}

/** @type {(syscall: string, from: PathLike, to: PathLike, call: (from: string, to: string) => void) => void} */
function between(syscall, from, to, call) {
  assertRunning();
  const ends = [pathText(from), pathText(to)];
  systemCall(syscall, ends, () => call(paths.resolve(ends[0]), paths.resolve(ends[1])));
}

/** @type {(from: PathLike, to: PathLike, mode?: number) => void} */
function copyFile(from, to, mode = 0) {
  if (mode & constants.COPYFILE_EXCL && exists(to))
    throw systemError("EEXIST", "copyfile", [from, to].map(pathText));
  between("copyfile", from, to, (from, to) => native.writeFile(to, native.readFile(from)));
}

/** @type {(from: PathLike, to: PathLike, options?: Record<string, any>) => void} */
function cp(from, to, options = {}) {
  const [source, target] = [pathText(from), pathText(to)];
  const { recursive, force = true, errorOnExist, filter } = options;
  if (filter && !filter(source, target)) return;
  if (!at("lstat", source, native.stat)[0]) {
    mkdir(paths.dirname(target), { recursive: true });
    if (force || errorOnExist || !exists(target))
      copyFile(source, target, force ? 0 : constants.COPYFILE_EXCL);
    return;
  }
  if (!recursive) throw codedError(Error, "ERR_FS_EISDIR", `Recursive option is required to copy ${source}`);
  if (`${paths.resolve(target)}/`.startsWith(`${paths.resolve(source)}/`)) {
    throw codedError(Error, "ERR_FS_CP_EINVAL", `Cannot copy ${source} to a subdirectory of self ${target}`);
  }
  mkdir(target, { recursive });
  for (const name of readdir(source)) cp(paths.join(source, name), paths.join(target, name), options);
}

/** @type {(pattern: string | string[], options?: { cwd?: string }) => string[]} */
function glob(pattern, { cwd = "." } = {}) {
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
  open,
  close,
  read,
  write,
  readFile,
  writeFile,
  stat,
  lstat: stat,
  mkdir,
  mkdtemp,
  readdir,
  glob,
  rm,
  cp,
  copyFile,
  fstat: (descriptor) => stat(openFile(descriptor, "fstat").path),
  fsync: (descriptor) => void openFile(descriptor, "fsync"),
  ftruncate: (descriptor, length) =>
    operations.truncate(openFile(descriptor, "ftruncate", "writable").path, length),
  truncate: (path, length = 0) => at("open", path, (absolute) => native.truncate(absolute, length)),
  appendFile: (file, data, options) => writeFile(file, data, { flag: "a", ...settings(options) }),
  access: (path) => void at("access", path, native.stat),
  realpath: (path) => at("realpath", path, (absolute) => native.stat(absolute) && absolute),
  rename: (from, to) => between("rename", from, to, native.rename),
  rmdir: (path, options) =>
    options?.recursive ? rm(path, options) : at("rmdir", path, native.removeDirectory),
  unlink: (path) => at("unlink", path, native.removeFile),
};
