// The public class. Whatever the binary can decide, such as whether an option exists, is left to it.

/** @import * as api from "../types/index.js" */
/** @import { Command } from "./child.js" */
/** @import { Hooks } from "./connection.js" */

import { randomUUID } from "node:crypto";
import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { findBinary } from "./binary.js";
import { Connection } from "./connection.js";
import { encode } from "./encode.js";
import { SandboxError } from "./errors.js";
import { Tools } from "./tools.js";

const PROTOCOL = 1;
const MADE_BY_START = Symbol();

/** @implements {api.Sandbox} */
export class Sandbox {
  /** @type {Command} */
  #command;
  #tools;
  #approve;
  #startJson;
  /** @type {Connection} */
  #connection;
  /** @type {Promise<unknown>} */
  #started;
  #isClosed = false;

  /** @param {api.SandboxOptions} options */
  static async start(options = {}) {
    const sandbox = new Sandbox(MADE_BY_START, options);
    try {
      await sandbox.#started;
    } catch (error) {
      await sandbox.close();
      throw error;
    }
    return sandbox;
  }

  /**
   * @param {symbol} key
   * @param {api.SandboxOptions} options
   */
  constructor(key, options) {
    if (key !== MADE_BY_START) throw new TypeError("use `await Sandbox.start(options)`");
    const { tools = {}, config, approve, name = randomUUID(), binary = findBinary(), ...unknown } = options;
    // A later process must find the same config and sessions, wherever the application has moved.
    this.#command = { binary: toPath(binary), cwd: process.cwd(), env: { ...process.env } };
    this.#tools = new Tools(tools);
    this.#approve = approve;
    this.#startJson = encode({
      ...unknown,
      protocol: PROTOCOL,
      name,
      config: config instanceof URL ? toPath(config) : config,
      tools: this.#tools.definitions(),
    });
    [this.#connection, this.#started] = this.#connect();
  }

  get pid() {
    return this.#connection.child.isOpen ? this.#connection.child.pid : undefined;
  }

  /** @type {api.Sandbox["run"]} */
  async run(code, { signal, onOutput, approve = this.#approve, record, ...options } = {}) {
    if (typeof code !== "string")
      throw new TypeError("use `run(code, options)`, with the script as a string");
    const body = {
      ...options,
      code,
      record: record === undefined ? undefined : resolve(toPath(record)),
      stream: Boolean(onOutput),
      approves: Boolean(approve),
    };
    return this.#toReport(await this.#request("run", body, { signal, onOutput, approve }));
  }

  /** @type {api.Sandbox["replay"]} */
  async replay(trace, { signal } = {}) {
    return this.#toReport(await this.#request("replay", resolve(toPath(trace)), { signal }));
  }

  /** @type {api.Sandbox["toolDefinitions"]} */
  async toolDefinitions() {
    return (await this.#request("definitions")).tools;
  }

  /** @type {api.Sandbox["instructions"]} */
  async instructions() {
    return (await this.#request("definitions")).instructions;
  }

  /** @type {api.Sandbox["callTool"]} */
  async callTool(name, given, { signal, scope, approve = this.#approve } = {}) {
    const body = { name, arguments: given, scope, approves: Boolean(approve) };
    return await this.#request("callTool", body, { signal, approve });
  }

  /** @type {api.Sandbox["interrupted"]} */
  async interrupted() {
    return await this.#request("interrupted");
  }

  async close() {
    this.#isClosed = true;
    this.#connection.child.close(new SandboxError("the sandbox was closed"));
    await this.#connection.child.ended;
  }

  [Symbol.asyncDispose]() {
    return this.close();
  }

  /** @returns {[Connection, Promise<unknown>]} */
  #connect() {
    const connection = new Connection(this.#command, this.#tools);
    const started = connection.request("start", this.#startJson);
    // The requests that were sent behind it fail for the same reason.
    started.catch((error) => connection.child.close(error));
    return [connection, started];
  }

  /**
   * @param {string} kind
   * @param {unknown} [body]
   * @param {Hooks} [hooks]
   */
  #request(kind, body, hooks) {
    if (this.#isClosed) throw new SandboxError("the sandbox is closed");
    hooks?.signal?.throwIfAborted();
    const json = encode(body);
    if (!this.#connection.child.isOpen) [this.#connection] = this.#connect();
    return this.#connection.request(kind, json, hooks);
  }

  /** @param {{id: string, report: any}} result */
  #toReport({ id, report }) {
    for (const file of report.files ?? []) {
      const read = async () =>
        file.path
          ? readFile(file.path)
          : Buffer.from(await this.#request("readFile", { run: id, name: file.name }), "base64");
      // Not enumerable, so that a report stays plain data which can be cloned.
      Object.defineProperty(file, "read", { value: read });
    }
    return { id, files: [], content: [], notes: [], unsettled: [], ...report };
  }
}

/** @param {string | URL} path */
function toPath(path) {
  return path instanceof URL ? fileURLToPath(path) : path;
}
