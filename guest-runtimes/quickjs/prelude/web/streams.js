// Writable and transforming web streams.

import { native } from "../native.js";
import { toBytes } from "../node/encodings.js";
import { joinBytes } from "../node/string-decoder.js";
import { TextDecoder, TextEncoder } from "./encoding.js";
import { ReadableStream } from "./readable-stream.js";

/** @import { Compression } from "../../native.js" */
/** @typedef {{ enqueue(chunk: unknown): void, close(): void, error(reason: unknown): void }} Controller */

class WritableStream {
  #sink;
  /** Settles when all that was asked so far is done. @type {Promise<unknown>} */
  #work;
  locked = false;

  /** @param {Record<string, any>} sink */
  constructor(sink = {}) {
    this.#sink = sink;
    this.#work = Promise.resolve(sink.start?.());
  }

  /** @param {() => unknown} step */
  #then(step) {
    this.#work = this.#work.then(step);
    // Scripts often leave writes unawaited, and hear of a failure when they read.
    this.#work.catch(() => {});
    return this.#work;
  }

  close() {
    return this.#then(() => this.#sink.close?.());
  }

  /** @param {unknown} reason */
  async abort(reason) {
    this.#then(() => Promise.reject(reason));
    await this.#sink.abort?.(reason);
  }

  getWriter() {
    if (this.locked) throw new TypeError("Invalid state: WritableStream is locked");
    this.locked = true;
    const work = () => this.#work;
    return {
      get ready() {
        return work();
      },
      write: (/** @type {unknown} */ chunk) => this.#then(() => this.#sink.write?.(chunk)),
      close: () => this.close(),
      abort: (/** @type {unknown} */ reason) => this.abort(reason),
      releaseLock: () => {
        this.locked = false;
      },
    };
  }
}

class TransformStream {
  /** @param {Record<string, any>} transformer */
  constructor(transformer = {}) {
    /** @type {Controller} */
    let output;
    let demand = Promise.withResolvers();
    const wake = () => demand.resolve(undefined);
    const start = (/** @type {Controller} */ controller) => {
      output = Object.assign(controller, { terminate: controller.close });
    };
    /** @param {() => unknown} step */
    const guarded = (step) =>
      Promise.try(step).catch((error) => {
        output.error(error);
        throw error;
      });
    this.readable = new ReadableStream({ start, pull: wake, cancel: wake });
    this.writable = new WritableStream({
      start: () => transformer.start?.(output),
      async write(/** @type {unknown} */ chunk) {
        demand = Promise.withResolvers();
        // Waits for the reader, so that an endless source is not read without end.
        if (Reflect.get(output, "desiredSize") <= 0) await demand.promise;
        await guarded(() =>
          transformer.transform ? transformer.transform(chunk, output) : output.enqueue(chunk),
        );
      },
      close: () => guarded(() => transformer.flush?.(output)).then(output.close),
      abort: (/** @type {unknown} */ reason) => output.error(reason),
    });
  }
}

/**
 * @param {(chunk: any) => string | Uint8Array} convert
 * @param {() => string | Uint8Array} finish
 */
function converting(convert, finish) {
  /** @type {(output: Controller, piece: string | Uint8Array) => unknown} */
  const pass = (output, piece) => piece.length > 0 && output.enqueue(piece);
  return {
    transform: (/** @type {unknown} */ chunk, /** @type {Controller} */ output) =>
      pass(output, convert(chunk)),
    flush: (/** @type {Controller} */ output) => pass(output, finish()),
  };
}

/** @type {(format: Compression, convert: (whole: Uint8Array) => Uint8Array) => object} */
function convertingWhole(format, convert) {
  if (!["gzip", "deflate", "deflate-raw"].includes(format))
    throw new TypeError(`Unsupported format: ${format}`);
  /** @type {Uint8Array[]} */
  const chunks = [];
  const collect = (/** @type {unknown} */ chunk) => {
    chunks.push(toBytes(chunk));
    return "";
  };
  return converting(collect, () => convert(joinBytes(chunks)));
}

class TextEncoderStream extends TransformStream {
  constructor() {
    super(converting(new TextEncoder().encode, String));
  }
}

class TextDecoderStream extends TransformStream {
  /** @param {ConstructorParameters<typeof TextDecoder>} args */
  constructor(...args) {
    const decoder = new TextDecoder(...args);
    const decode = (/** @type {unknown} */ chunk) => decoder.decode(chunk, { stream: true });
    super(converting(decode, () => decoder.decode()));
  }
}

class CompressionStream extends TransformStream {
  /** @param {Compression} format */
  constructor(format) {
    super(convertingWhole(format, (whole) => native.compress(format, whole, 6)));
  }
}

class DecompressionStream extends TransformStream {
  /** @param {Compression} format */
  constructor(format) {
    super(convertingWhole(format, (whole) => native.decompress(format, whole)));
  }
}

export const webStreams = {
  ReadableStream,
  WritableStream,
  TransformStream,
  TextEncoderStream,
  TextDecoderStream,
  CompressionStream,
  DecompressionStream,
};
