// `fs.ReadStream` and `fs.WriteStream`.

import { Buffer } from "./buffer.js";
import { isOpen } from "./fs-descriptors.js";
import { settings } from "./fs-paths.js";
import { operations } from "./fs-sync.js";
import { oldStyle } from "./old-style.js";
import { Readable, Writable } from "./stream.js";
import { setImmediate } from "./timers.js";

/** @typedef {(error?: unknown) => void} Done */

/** @type {(action: () => void, done: Done) => void} */
function attempt(action, done) {
  try {
    action();
  } catch (error) {
    return done(error);
  }
  done();
}

/**
 * Gives a stream class a file, which is opened on the next tick and closed with the stream.
 * @type {(Class: any, Base: any, defaults: object) => any}
 */
function withFile(Class, Base, defaults) {
  Object.assign(Class.prototype, {
    /** @type {(this: any, done: Done) => void} */
    _construct(done) {
      if (this.fd !== null) return done();
      attempt(() => {
        this.fd = operations.open(this.path, this.flags, this.mode);
      }, done);
      if (this.fd === null) return;
      this.emit("open", this.fd);
      this.emit("ready");
    },
    /** @type {(this: any, error: unknown, done: Done) => void} */
    _destroy(error, done) {
      const close = () => {
        if (this.fd === null || !isOpen(this.fd)) return;
        if (this.flush) operations.fsync(this.fd);
        operations.close(this.fd);
        this.fd = null;
      };
      attempt(close, (failure) => done(error ?? failure));
    },
  });
  return oldStyle(Class, (self, path, options) => {
    const { fd, flags, mode, start, end, flush, autoClose = true, ...rest } = settings(options);
    Object.assign(self, defaults, { fd: fd?.fd ?? fd ?? null, path, mode, start, flush });
    if (flags !== undefined) self.flags = flags;
    if (end !== undefined && Base === Readable) self.end = end;
    Base.call(self, { ...rest, defaultEncoding: rest.encoding, autoDestroy: autoClose });
  });
}

export const ReadStream = withFile(
  class ReadStream extends Readable {
    /** @param {number} size */
    _read(size) {
      const position = (this.start ?? 0) + this.bytesRead;
      const chunk = Buffer.alloc(Math.max(Math.min(size, this.end + 1 - position), 0));
      const length = operations.read(
        this.fd,
        chunk,
        0,
        chunk.length,
        this.start === undefined ? null : position,
      );
      this.bytesRead += length;
      // Pushed at once, chunks would be joined before a slow reader saw them.
      setImmediate(() => this.push(length === 0 ? null : chunk.subarray(0, length)));
    }

    /** @param {Done} [done] */
    close(done) {
      if (done) this.once("close", done);
      this.destroy();
    }
  },
  Readable,
  { flags: "r", end: Infinity, bytesRead: 0 },
);

export const WriteStream = withFile(
  class WriteStream extends Writable {
    /** @type {(chunk: Uint8Array, encoding: string, done: Done) => void} */
    _write(chunk, _encoding, done) {
      attempt(() => {
        const position = this.start === undefined ? null : this.start + this.bytesWritten;
        this.bytesWritten += operations.write(this.fd, chunk, { position });
      }, done);
    }

    /** @param {Done} [done] */
    close(done) {
      if (done) this.once("close", done);
      this.once("finish", () => this.destroy()).end();
    }
  },
  Writable,
  { flags: "w", bytesWritten: 0 },
);
