// `node:fs` in its three styles, over the private `/tmp` and the granted folders.

import { unsupported } from "../runtime/absent.js";
import { requireFunction } from "../runtime/errors.js";
import { Blob } from "../web/blob.js";
import { Buffer } from "./buffer.js";
import { parseEnv } from "./env-files.js";
import { isOpen } from "./fs-descriptors.js";
import { constants, Dirent, exists, Stats, settings } from "./fs-paths.js";
import { ReadStream, WriteStream } from "./fs-streams.js";
import { operations } from "./fs-sync.js";
import { process } from "./process.js";
import { readline } from "./readline.js";
import { setImmediate } from "./timers.js";

const ABSENT = ["chown", "fchown", "link", "symlink", "readlink", "watch", "watchFile"];

class FileHandle {
  /** @param {number} fd */
  constructor(fd) {
    this.fd = fd;
  }

  /** @type {(buffer?: any, ...rest: unknown[]) => Promise<object>} */
  async read(buffer = {}, ...rest) {
    if (!ArrayBuffer.isView(buffer)) return this.read(buffer.buffer ?? Buffer.alloc(16384), buffer);
    return { bytesRead: operations.read(this.fd, buffer, ...rest), buffer };
  }

  /** @type {(buffer: unknown, ...rest: unknown[]) => Promise<object>} */
  async write(buffer, ...rest) {
    return { bytesWritten: operations.write(this.fd, buffer, ...rest), buffer };
  }

  /** @param {unknown} [options] */
  createReadStream(options) {
    return createReadStream(undefined, { ...settings(options), fd: this.fd });
  }

  /** @param {unknown} [options] */
  createWriteStream(options) {
    return createWriteStream(undefined, { ...settings(options), fd: this.fd });
  }

  readLines() {
    return readline.createInterface({ input: this.createReadStream({ autoClose: false }) });
  }
}

class Dir {
  #entries;

  /**
   * @param {unknown} path
   * @param {unknown} options
   */
  constructor(path, options) {
    this.path = path;
    /** @type {IteratorObject<Dirent>} */
    this.#entries = operations.readdir(path, { ...settings(options), withFileTypes: true }).values();
  }

  readSync() {
    return this.#entries.next().value ?? null;
  }

  async read() {
    return this.readSync();
  }

  closeSync() {
    this.#entries = [].values();
  }

  async close() {
    this.closeSync();
  }

  async *[Symbol.asyncIterator]() {
    yield* this.#entries;
  }
}

const HANDLE_METHODS = {
  close: "close",
  stat: "fstat",
  sync: "fsync",
  datasync: "fdatasync",
  truncate: "ftruncate",
  chmod: "fchmod",
  utimes: "futimes",
};
for (const name of [...Object.keys(HANDLE_METHODS), "readFile", "writeFile", "appendFile"]) {
  /** @this {FileHandle} */
  async function method(/** @type {unknown[]} */ ...args) {
    // Closing a handle again, or after its stream has, is no error.
    if (name === "close" && !isOpen(this.fd)) return;
    return operations[Reflect.get(HANDLE_METHODS, name) ?? name](this.fd, ...args);
  }
  Object.defineProperty(FileHandle.prototype, name, { value: method });
  if (name === "close") Object.defineProperty(FileHandle.prototype, Symbol.asyncDispose, { value: method });
}

/** @type {(path: unknown, options?: unknown) => any} */
const createReadStream = (path, options) => new ReadStream(path, options);
/** @type {(path: unknown, options?: unknown) => any} */
const createWriteStream = (path, options) => new WriteStream(path, options);

/** @type {Record<string, any>} */
const promises = { constants };
/** @type {Record<string, any>} */
export const fs = {
  constants,
  promises,
  Stats,
  Dir,
  Dirent,
  ReadStream,
  WriteStream,
  existsSync: exists,
  /** @type {(path: string, callback: Function) => void} */
  exists: (path, callback) => void setImmediate(callback, exists(path)),
  createReadStream,
  createWriteStream,
  /** @type {(path: unknown, options?: { type?: string }) => Promise<Blob>} */
  openAsBlob: async (path, options) => new Blob([operations.readFile(path)], options),
};

const opendir = (/** @type {unknown} */ path, /** @type {unknown} */ options) => new Dir(path, options);
const absent = Object.fromEntries(ABSENT.map((name) => [name, unsupported(`fs.${name}`)]));
for (const [name, operation] of Object.entries({ ...operations, opendir, ...absent })) {
  fs[`${name}Sync`] = operation;
  promises[name] = async (/** @type {unknown[]} */ ...args) => Reflect.apply(operation, null, args);
  fs[name] = (/** @type {unknown[]} */ ...args) => {
    const callback = args.pop();
    requireFunction("cb", callback);
    try {
      const result = Reflect.apply(operation, null, args);
      const buffer = name === "read" || name === "write" ? [args[1]] : [];
      setImmediate(callback, null, ...(result === undefined ? [] : [result]), ...buffer);
    } catch (error) {
      setImmediate(callback, error);
    }
  };
}

Object.assign(process, {
  loadEnvFile(path = ".env") {
    Object.assign(process.env, { ...parseEnv(operations.readFile(path, "utf8")), ...process.env });
  },
});

fs.realpath.native = fs.realpath;
fs.realpathSync.native = fs.realpathSync;

Object.assign(promises, {
  open: async (/** @type {unknown[]} */ ...args) => new FileHandle(operations.open(...args)),
  async *glob(/** @type {unknown[]} */ ...args) {
    yield* operations.glob(...args);
  },
});
