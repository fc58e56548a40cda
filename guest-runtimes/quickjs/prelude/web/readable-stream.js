// `ReadableStream`, with default readers.

/** @typedef {{ done: boolean, value: any }} Read */

/** Whether it has been read from or cancelled. @type {(stream: ReadableStream) => boolean} */
export let isDisturbed;

export class ReadableStream {
  /** @type {unknown[]} */
  #queue = [];
  /** @type {PromiseWithResolvers<Read>[]} */
  #reads = [];
  /** @type {{ error?: unknown } | undefined} */
  #end;
  #isLocked = false;
  #isPulling = true;
  #shouldPullAgain = false;
  #source;
  #controller;
  #isDisturbed = false;

  static {
    isDisturbed = (stream) => stream.#isDisturbed;
  }

  /** @param {Record<string, any>} source */
  constructor(source = {}, { highWaterMark = 1 } = {}) {
    const desiredSize = () => highWaterMark - this.#queue.length;
    this.#source = source;
    this.#controller = {
      get desiredSize() {
        return desiredSize();
      },
      enqueue: (/** @type {unknown} */ value) => {
        if (this.#end) throw new TypeError("Invalid state: Controller is already closed");
        this.#queue.push(value);
        this.#deliver();
      },
      close: () => this.#finish({}),
      error: (/** @type {unknown} */ error) => this.#finish({ error }),
    };
    this.#shouldPullAgain = true;
    this.#whenDone(source.start?.(this.#controller));
  }

  /** @param {any} iterable */
  static from(iterable) {
    const items = (async function* () {
      yield* iterable;
    })();
    /** @param {any} controller */
    async function pull(controller) {
      const { done, value } = await items.next();
      if (done) controller.close();
      else controller.enqueue(value);
    }
    return new ReadableStream({ pull, cancel: () => items.return() }, { highWaterMark: 0 });
  }

  get [Symbol.toStringTag]() {
    return "ReadableStream";
  }

  get locked() {
    return this.#isLocked;
  }

  /** @param {{ error?: unknown }} end */
  #finish(end) {
    this.#end ??= end;
    if ("error" in this.#end) this.#queue = [];
    this.#deliver();
  }

  #deliver() {
    while (this.#reads.length > 0 && (this.#queue.length > 0 || this.#end)) {
      const [read] = this.#reads.splice(0, 1);
      if (this.#queue.length > 0) read.resolve({ value: this.#queue.shift(), done: false });
      else if (this.#end && "error" in this.#end) read.reject(this.#end.error);
      else read.resolve({ value: undefined, done: true });
    }
    this.#pull();
  }

  #pull() {
    if (this.#end || !this.#source.pull || (this.#reads.length === 0 && this.#controller.desiredSize <= 0))
      return;
    this.#shouldPullAgain = this.#isPulling;
    if (this.#isPulling) return;
    this.#isPulling = true;
    this.#whenDone(Promise.try(() => this.#source.pull(this.#controller)));
  }

  /** @param {unknown} work */
  #whenDone(work) {
    Promise.resolve(work).then(() => {
      this.#isPulling = false;
      if (this.#shouldPullAgain) this.#pull();
    }, this.#controller.error);
  }

  /** @param {unknown} [reason] */
  async cancel(reason) {
    const wasOpen = !this.#end;
    this.#isDisturbed = true;
    this.#queue = [];
    this.#finish({});
    if (wasOpen) await this.#source.cancel?.(reason);
  }

  getReader() {
    if (this.#isLocked) throw new TypeError("Invalid state: ReadableStream is locked");
    this.#isLocked = true;
    return {
      read: () => {
        /** @type {PromiseWithResolvers<Read>} */
        const read = Promise.withResolvers();
        this.#isDisturbed = true;
        this.#reads.push(read);
        this.#deliver();
        return read.promise;
      },
      cancel: (/** @type {unknown} */ reason) => this.cancel(reason),
      releaseLock: () => {
        this.#isLocked = false;
      },
    };
  }

  async *values({ preventCancel = false } = {}) {
    const reader = this.getReader();
    try {
      for (let read = await reader.read(); !read.done; read = await reader.read()) yield read.value;
    } finally {
      reader.releaseLock();
      if (!preventCancel) await this.cancel();
    }
  }

  [Symbol.asyncIterator]() {
    return this.values();
  }

  /** @type {(target: any, options?: { preventClose?: boolean }) => Promise<void>} */
  async pipeTo(target, { preventClose } = {}) {
    const writer = target.getWriter();
    try {
      for await (const chunk of this) await writer.write(chunk);
      if (!preventClose) await writer.close();
    } catch (error) {
      await writer.abort(error);
      throw error;
    } finally {
      writer.releaseLock();
    }
  }

  /** @param {{ readable: ReadableStream, writable: unknown }} pair */
  pipeThrough({ readable, writable }) {
    // A failure reaches the reader through `readable`.
    this.pipeTo(writable).catch(() => {});
    return readable;
  }

  tee() {
    const reader = this.getReader();
    /** @type {Promise<Read>[]} */
    const reads = [];
    async function* branch() {
      for (let at = 0; ; at++) {
        reads[at] ??= reader.read();
        const { done, value } = await reads[at];
        if (done) return;
        yield value;
      }
    }
    return [ReadableStream.from(branch()), ReadableStream.from(branch())];
  }
}
