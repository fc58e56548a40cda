// `node:fs` in its three styles, over the private `/tmp` and the granted folders.

import { unsupported } from "../runtime/absent.js";
import { requireFunction } from "../runtime/errors.js";
import { Buffer } from "./buffer.js";
import { constants, Dirent, exists, operations, Stats, settings } from "./fs-sync.js";
import { readline } from "./readline.js";
import { Readable, Writable } from "./stream.js";
import { setImmediate } from "./timers.js";

const ABSENT = ["chmod", "chown", "link", "symlink", "readlink", "utimes", "watch"];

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

  readLines() {
    return readline.createInterface({ input: createReadStream(this.fd) });
  }
}

const HANDLE_METHODS = { close: "close", stat: "fstat", sync: "fsync", truncate: "ftruncate" };
for (const name of [...Object.keys(HANDLE_METHODS), "readFile", "writeFile", "appendFile"]) {
  /** @this {FileHandle} */
  async function method(/** @type {unknown[]} */ ...args) {
    return operations[Reflect.get(HANDLE_METHODS, name) ?? name](this.fd, ...args);
  }
  Object.defineProperty(FileHandle.prototype, name, { value: method });
  if (name === "close") Object.defineProperty(FileHandle.prototype, Symbol.asyncDispose, { value: method });
}

/** @type {(path: unknown, options?: unknown) => Readable} */
function createReadStream(path, options) {
  const { encoding, start = 0, end = Infinity, highWaterMark = 65536 } = settings(options);
  function* chunks() {
    const descriptor = typeof path === "number" ? path : operations.open(path);
    try {
      for (let at = start; at <= end; at += highWaterMark) {
        const chunk = Buffer.alloc(Math.min(highWaterMark, end + 1 - at));
        const length = operations.read(descriptor, chunk, 0, chunk.length, at);
        if (length === 0) return;
        yield chunk.subarray(0, length);
      }
    } finally {
      if (descriptor !== path) operations.close(descriptor);
    }
  }
  return Object.assign(Readable.from(chunks(), { objectMode: false, encoding }), { path });
}

/** @type {(path: unknown, options?: unknown) => Writable} */
function createWriteStream(path, options) {
  const { flags = "w", encoding } = settings(options);
  let descriptor = -1;
  /** @type {(action: () => void, done: (error?: unknown) => void) => void} */
  const attempt = (action, done) => {
    try {
      if (descriptor < 0) descriptor = operations.open(path, flags);
      action();
    } catch (error) {
      return done(error);
    }
    done();
  };
  const output = new Writable({
    defaultEncoding: encoding,
    write: (/** @type {Buffer} */ chunk, /** @type {string} */ _, /** @type {() => void} */ done) =>
      attempt(() => {
        file.bytesWritten += operations.write(descriptor, chunk);
      }, done),
    final: (/** @type {() => void} */ done) => attempt(() => operations.close(descriptor), done),
  });
  const file = Object.assign(output, { path, bytesWritten: 0, close: output.end });
  return file;
}

/** @type {Record<string, any>} */
const promises = { constants };
/** @type {Record<string, any>} */
export const fs = {
  constants,
  promises,
  Stats,
  Dirent,
  existsSync: exists,
  createReadStream,
  createWriteStream,
};

const absent = ABSENT.map((name) => /** @type {const} */ ([name, unsupported(`fs.${name}`)]));
for (const [name, operation] of [...Object.entries(operations), ...absent]) {
  fs[`${name}Sync`] = operation;
  promises[name] = async (/** @type {unknown[]} */ ...args) => Reflect.apply(operation, null, args);
  fs[name] = (/** @type {unknown[]} */ ...args) => {
    const callback = args.pop();
    requireFunction("cb", callback);
    try {
      const result = Reflect.apply(operation, null, args);
      setImmediate(callback, null, ...(result === undefined ? [] : [result]));
    } catch (error) {
      setImmediate(callback, error);
    }
  };
}

Object.assign(promises, {
  open: async (/** @type {unknown[]} */ ...args) => new FileHandle(operations.open(...args)),
  async *glob(/** @type {unknown[]} */ ...args) {
    yield* operations.glob(...args);
  },
  /** @param {unknown} path */
  async opendir(path) {
    const entries = operations.readdir(path, { withFileTypes: true });
    return (async function* () {
      yield* entries;
    })();
  },
});
