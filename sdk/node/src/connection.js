// The requests and questions of `sdk/PROTOCOL.md`, for the life of one process.

/** @import * as api from "../types/index.js" */
/** @import { Command } from "./child.js" */
/** @import { Tools } from "./tools.js" */

import { AsyncResource } from "node:async_hooks";
import { Child } from "./child.js";
import { decode } from "./decode.js";
import { describe, InvalidArguments, SandboxError } from "./errors.js";

/** @typedef {Pick<api.RunOptions, "signal" | "approve" | "onOutput">} Hooks */

/**
 * @typedef {object} Request
 * @property {number} id
 * @property {Hooks} hooks
 * @property {AsyncResource} scope The async context of whoever made it.
 * @property {(result: unknown) => void} resolve
 * @property {(error: Error) => void} reject
 * @property {Promise<unknown>} [printing] The last call of `onOutput`.
 * @property {{error: unknown}} [failedHook]
 */

export class Connection {
  child;
  #tools;
  /** @type {Map<number, Request>} */
  #requests = new Map();
  /** @type {Map<number, AbortController>} */
  #questions = new Map();
  #lastId = 0;

  /**
   * @param {Command} command
   * @param {Tools} tools
   */
  constructor(command, tools) {
    this.#tools = tools;
    this.child = new Child(command, (kind, id, json) => this.#receive(kind, id, json));
    this.child.ended.then((reason) => {
      for (const question of this.#questions.values()) question.abort(reason);
      for (const request of this.#requests.values()) request.reject(reason);
    });
  }

  /**
   * Sends before it first waits, so that requests keep their order.
   * @param {string} kind
   * @param {string} json
   * @param {Hooks} hooks
   * @returns {Promise<any>}
   */
  async request(kind, json, hooks = {}) {
    const id = ++this.#lastId;
    const cancel = () => this.child.send("cancel", id, "null");
    hooks.signal?.addEventListener("abort", cancel);
    const request = /** @type {Request} */ ({ id, hooks, scope: new AsyncResource("WasmExecRequest") });
    const answer = new Promise((resolve, reject) => Object.assign(request, { resolve, reject }));
    this.#requests.set(id, request);
    this.child.setAwaited(true);
    this.child.send(kind, id, json);
    try {
      const result = await answer;
      if (request.printing) await request.printing;
      if (request.failedHook) throw request.failedHook.error;
      return result;
    } finally {
      hooks.signal?.removeEventListener("abort", cancel);
      this.#requests.delete(id);
      this.child.setAwaited(this.#requests.size > 0);
    }
  }

  /**
   * @param {string} kind
   * @param {number} id
   * @param {string} json
   */
  #receive(kind, id, json) {
    const body = decode(json);
    switch (kind) {
      case "result":
        return this.#requests.get(id)?.resolve(body);
      case "error":
        return this.#requests.get(id)?.reject(new SandboxError(body));
      case "output":
        return this.#print(id, body);
      case "call":
        return this.#answer(id, body.request, (_, options) => this.#tools.call(body, options));
      case "approve":
        return this.#answer(id, body.request, (request, options) => this.#approve(request, body, options));
      case "abandon":
        return this.#questions.get(id)?.abort();
      default:
        throw new Error(`there is no message \`${kind}\``);
    }
  }

  /**
   * @param {number} id
   * @param {number} requestId
   * @param {(request: Request, options: api.CallOptions) => Promise<string>} work
   */
  async #answer(id, requestId, work) {
    const request = this.#requests.get(requestId);
    const question = new AbortController();
    // Node makes a signal only when it is first read, which most functions never do.
    const options = {
      get signal() {
        return question.signal;
      },
    };
    this.#questions.set(id, question);
    try {
      if (!request || !this.child.isOpen) throw new Error("the run has ended");
      this.child.send("return", id, await request.scope.runInAsyncScope(work, null, request, options));
    } catch (error) {
      const kind = error instanceof InvalidArguments ? "reject" : "raise";
      this.child.send(kind, id, JSON.stringify(describe(error).toWellFormed()));
    }
    this.#questions.delete(id);
  }

  /**
   * @param {Request} request
   * @param {api.ApprovalRequest} asked
   * @param {api.CallOptions} options
   */
  async #approve(request, { tool, arguments: given, question }, options) {
    try {
      return String((await request.hooks.approve?.({ tool, arguments: given, question }, options)) === true);
    } catch (error) {
      if (!options.signal.aborted) this.#giveUp(request, error);
      return "false";
    }
  }

  /**
   * @param {number} id
   * @param {api.Output} output
   */
  #print(id, output) {
    const request = this.#requests.get(id);
    request?.scope.runInAsyncScope(() => {
      request.printing = Promise.resolve(request.printing)
        .then(() => request.failedHook ?? request.hooks.onOutput?.(output))
        .catch((error) => this.#giveUp(request, error));
    });
  }

  /**
   * A callback that throws is the application's fault, so the application hears of it and the script does not.
   * @param {Request} request
   * @param {unknown} error
   */
  #giveUp(request, error) {
    request.failedHook ??= { error };
    this.child.send("cancel", request.id, "null");
  }
}
