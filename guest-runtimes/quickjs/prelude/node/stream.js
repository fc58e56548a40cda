// `node:stream`. The engine bundles `readable-stream`, which is Node's own code for it.

import { native } from "../native.js";
import { unsupported } from "../runtime/absent.js";
import { parse } from "../runtime/json.js";
import { Blob } from "../web/blob.js";
import { AbortController, AbortSignal } from "../web/events.js";
import { webStreams } from "../web/streams.js";
import { Buffer, bufferModule } from "./buffer.js";
import { EventEmitter } from "./events.js";
import { process } from "./process.js";
import { StringDecoder } from "./string-decoder.js";

const LIBRARY = "/bundled/node_modules/readable-stream/lib";

/** The package's dependencies by name, and its files by path. @type {Map<string, { exports: any }>} */
const modules = new Map(
  Object.entries({
    "abort-controller": { AbortController, AbortSignal },
    buffer: bufferModule,
    events: EventEmitter,
    process,
    string_decoder: { StringDecoder },
  }).map(([name, exports]) => [name, { exports }]),
);

/**
 * The loader of packages cannot serve here, as it needs this module.
 * @type {(folder: string, specifier: string) => any}
 */
function load(folder, specifier) {
  const isFile = specifier.startsWith(".");
  const path = isFile ? native.resolvePackage(folder, specifier, "require") : specifier.replace(/\/$/, "");
  let module = modules.get(path);
  if (!module) {
    module = { exports: {} };
    modules.set(path, module);
    const require = (/** @type {string} */ next) => load(path.slice(0, path.lastIndexOf("/")), next);
    /** @type {Function} */ (native.loadPackageFile(path))(module.exports, require, module);
  }
  return module.exports;
}

export const stream = load(LIBRARY, "./stream.js");
export const { Readable, Writable, Transform } = stream;

/** A `Transform` that costs nothing until it is used as one. @type {any} */
export const LazyTransform = class {};
Object.setPrototypeOf(LazyTransform.prototype, Transform.prototype);
for (const state of ["_readableState", "_writableState"]) {
  Object.defineProperty(LazyTransform.prototype, state, {
    get() {
      Transform.call(this);
      return this[state];
    },
    set(value) {
      Object.defineProperty(this, state, { value, writable: true, configurable: true });
    },
  });
}

// As of Node 22.
stream.setDefaultHighWaterMark(false, 65536);

// The package leaves out the adapters for web streams.
Object.assign(Readable, {
  /** @type {(source: unknown, options?: object) => unknown} */
  fromWeb: (source, options) => Readable.from(source, { objectMode: false, ...options }),
  toWeb: (/** @type {unknown} */ source) => webStreams.ReadableStream.from(source),
});
for (const name of ["Writable", "Duplex"]) {
  for (const adapter of ["fromWeb", "toWeb"])
    stream[name][adapter] = unsupported(`${name}.${adapter}`, "copy the chunks with `for await`");
}

/** @param {AsyncIterable<unknown>} source */
const buffer = async (source) => Buffer.concat(await Array.fromAsync(source, (chunk) => Buffer.from(chunk)));
/** @param {AsyncIterable<unknown>} source */
const text = async (source) => (await buffer(source)).toString();

export const consumers = {
  buffer,
  text,
  json: async (/** @type {AsyncIterable<unknown>} */ source) => parse(await text(source)),
  arrayBuffer: async (/** @type {AsyncIterable<unknown>} */ source) => (await buffer(source)).buffer,
  blob: async (/** @type {AsyncIterable<unknown>} */ source) => new Blob([await buffer(source)]),
};
