// What every file operation does with its paths and options, and the entries that some return.

import { native } from "../native.js";
import { unsupported } from "../runtime/absent.js";
import { invalidArgument } from "../runtime/errors.js";
import { assertRunning } from "../runtime/loop.js";
import { URL } from "../web/url.js";
import { codec } from "./encodings.js";
import { path as paths } from "./path.js";
import { systemCall, systemError } from "./system-errors.js";
import { urlModule } from "./url.js";

/** @typedef {string | URL | Uint8Array} PathLike */

/** Linux's numbers. */
export const constants = {
  F_OK: 0,
  X_OK: 1,
  W_OK: 2,
  R_OK: 4,
  COPYFILE_EXCL: 1,
  O_RDONLY: 0,
  O_WRONLY: 0o1,
  O_RDWR: 0o2,
  O_CREAT: 0o100,
  O_EXCL: 0o200,
  O_TRUNC: 0o1000,
  O_APPEND: 0o2000,
  O_SYNC: 0o4010000,
  S_IFMT: 0o170000,
  S_IFDIR: 0o40000,
  S_IFREG: 0o100000,
  S_IRWXU: 0o700,
  S_IRUSR: 0o400,
  S_IWUSR: 0o200,
  S_IXUSR: 0o100,
  S_IRWXG: 0o70,
  S_IRGRP: 0o40,
  S_IWGRP: 0o20,
  S_IXGRP: 0o10,
  S_IRWXO: 0o7,
  S_IROTH: 0o4,
  S_IWOTH: 0o2,
  S_IXOTH: 0o1,
};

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
  /**
   * @param {ReturnType<typeof native.stat>} facts
   * @param {number} permissions
   */
  constructor([isDirectory, size, modifiedMs, accessedMs, changedMs], permissions) {
    super(isDirectory);
    this.mode = (isDirectory ? constants.S_IFDIR : constants.S_IFREG) | permissions;
    this.size = size;
    this.atimeMs = accessedMs;
    this.mtimeMs = modifiedMs;
    this.ctimeMs = changedMs;
    // WASI has no time of birth. Node too gives the time of the last change on such a system.
    this.birthtimeMs = changedMs;
    this.atime = new Date(Math.round(accessedMs));
    this.mtime = new Date(Math.round(modifiedMs));
    this.ctime = new Date(Math.round(changedMs));
    this.birthtime = new Date(this.ctime);
  }
}

// Left undefined, these would make any two files look the same.
for (const name of ["dev", "ino", "nlink", "uid", "gid", "blocks"]) {
  Object.defineProperty(Stats.prototype, name, { get: unsupported(`A file's \`${name}\``) });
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
export function pathText(path) {
  if (typeof path === "string") return path;
  if (path instanceof URL) return urlModule.fileURLToPath(path);
  if (path instanceof Uint8Array) return codec().decode(path);
  throw invalidArgument("path", "of type string or an instance of Buffer or URL", path);
}

/** Hears of every path that is used. @type {{ notice?: (absolute: string) => void }} */
export const pathWatch = {};

/** @param {string} text */
export function absolute(text) {
  const path = paths.resolve(text.toWellFormed());
  pathWatch.notice?.(path);
  return path;
}

/**
 * @template T
 * @param {string} syscall
 * @param {unknown} path
 * @param {(absolute: string) => T} call
 */
export function at(syscall, path, call) {
  assertRunning();
  const text = pathText(path);
  if (text === "") throw systemError("ENOENT", syscall, [text]);
  return systemCall(syscall, [text], () => call(absolute(text)));
}

/** @param {PathLike} path */
export function exists(path) {
  try {
    return Boolean(at("access", path, native.stat));
  } catch {
    return false;
  }
}

/** @type {(options: any) => Record<string, any>} */
export const settings = (options) => (typeof options === "string" ? { encoding: options } : (options ?? {}));
