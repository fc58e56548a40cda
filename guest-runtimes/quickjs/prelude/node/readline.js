// `node:readline`, for reading a stream line by line.

import { EventEmitter } from "./events.js";
import { StringDecoder } from "./string-decoder.js";

class Interface extends EventEmitter {
  closed = false;

  /** @param {InstanceType<typeof EventEmitter>} input */
  constructor(input) {
    super();
    const decoder = new StringDecoder();
    let rest = "";
    input.on("data", (chunk) => {
      // A final CR may be the first half of a CRLF.
      const lines = (rest + decoder.write(chunk)).split(/\r\n|\n|\r(?!$)/);
      rest = lines.pop() ?? "";
      for (const line of lines) if (!this.closed) this.emit("line", line);
    });
    input.on("error", (error) => this.emit("error", error));
    input.on("end", () => {
      rest += decoder.end();
      if (rest && !this.closed) this.emit("line", rest.replace(/\r$/, ""));
      this.close();
    });
  }

  close() {
    if (this.closed) return;
    this.closed = true;
    this.emit("close");
  }

  async *[Symbol.asyncIterator]() {
    if (this.closed) return;
    try {
      for await (const [line] of EventEmitter.on(this, "line", { close: ["close"] })) yield line;
    } finally {
      this.close();
    }
  }
}

export const readline = {
  Interface,
  createInterface: (/** @type {any} */ options) => new Interface(options.input ?? options),
};
