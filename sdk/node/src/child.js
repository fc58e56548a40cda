// One process of the binary, and the lines to and from it. It knows nothing of what they mean.

/** @import { Socket } from "node:net" */

import { spawn } from "node:child_process";
import { SandboxDied, SandboxError } from "./errors.js";

/** The binary gives its runs three seconds to finish their records, and then stops its servers. */
const MAX_CLOSE_MS = 10_000;
/** After an exit, for the last lines. A process that the binary started could hold the pipes for ever. */
const MAX_DRAIN_MS = 500;
const STDERR_KEPT = 1000;

/** @typedef {{binary: string, cwd: string, env: NodeJS.ProcessEnv}} Command */

export class Child {
  isOpen = true;
  /** @type {Promise<SandboxError>} Resolves, once the process has gone, to what its requests fail with. */
  ended;
  #process;
  /** @type {SandboxError | undefined} */
  #reason;
  #stderr = "";

  /**
   * @param {Command} command
   * @param {(kind: string, id: number, json: string) => void} receive
   */
  constructor({ binary, cwd, env }, receive) {
    // Either way the terminal's Ctrl-C passes it by: on Windows, a hidden child has a console of its own.
    const detached = process.platform !== "win32";
    const child = spawn(binary, ["sdk"], { cwd, env, detached, windowsHide: true });
    this.#process = child;
    this.ended = new Promise((resolve) => {
      child.on("error", (cause) => {
        this.isOpen = false;
        resolve(new SandboxError(`\`${binary}\` cannot be started in ${cwd}: ${cause.message}`, { cause }));
      });
      child.on("exit", (code, signal) => {
        this.isOpen = false;
        const timer = setTimeout(() => child.stdio.map((pipe) => pipe?.destroy()), MAX_DRAIN_MS);
        child.on("close", () => {
          clearTimeout(timer);
          resolve(this.#reason ?? this.#death(signal ?? `exit code ${code}`));
        });
      });
    });
    if (child.pid === undefined) return;

    // A write fails only if the process has gone, which `exit` reports.
    child.stdin.on("error", () => {});
    child.stdout.setEncoding("utf8").on("data", this.#lineReader(receive));
    child.stderr.setEncoding("utf8").on("data", (text) => {
      this.#stderr = (this.#stderr + text).slice(-STDERR_KEPT);
      process.stderr.write(text);
    });
    for (const pipe of child.stdio) /** @type {Socket} */ (pipe).unref();
  }

  get pid() {
    return this.#process.pid;
  }

  /**
   * @param {string} kind
   * @param {number} id
   * @param {string} json
   */
  send(kind, id, json) {
    if (this.isOpen && this.pid !== undefined) this.#process.stdin.write(`${kind} ${id} ${json}\n`);
  }

  /** @param {boolean} isAwaited Whether the application must stay alive for it. */
  setAwaited(isAwaited) {
    if (isAwaited) this.#process.ref();
    else this.#process.unref();
  }

  /** @param {SandboxError} reason */
  close(reason) {
    if (!this.isOpen) return;
    this.isOpen = false;
    this.#reason = reason;
    this.#process.stdin?.end();
    const timer = setTimeout(() => this.#process.kill("SIGKILL"), MAX_CLOSE_MS);
    this.ended.then(() => clearTimeout(timer));
  }

  /** @param {(kind: string, id: number, json: string) => void} receive */
  #lineReader(receive) {
    let unfinished = "";
    return (/** @type {string} */ text) => {
      try {
        const lines = text.split("\n");
        lines[0] = unfinished + lines[0];
        unfinished = lines.pop() ?? "";
        for (const line of lines) {
          const head = /^(\w+) (\d+) /.exec(line);
          if (!head) throw new Error(line.slice(0, 100));
          receive(head[1], Number(head[2]), line.slice(head[0].length));
        }
      } catch (cause) {
        this.close(new SandboxDied(`the binary sent a message that cannot be read: ${cause}`, { cause }));
      }
    };
  }

  /** @param {string} how */
  #death(how) {
    const advice = "Calls that were under way may have taken effect; see `interrupted()`.";
    return new SandboxDied(`the sandbox's process ended with ${how}. ${advice}\n${this.#stderr}`.trim());
  }
}
