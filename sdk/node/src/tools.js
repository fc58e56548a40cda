// The application's functions: how they are described to the binary, and how one is called.

/** @import * as api from "../types/index.js" */

import { encode } from "./encode.js";
import { describe, InvalidArguments } from "./errors.js";
import { isStandard, toJsonSchema, validate } from "./schema.js";

/** @type {typeof api.tool} */
export const tool = (definition) => definition;

export class Tools {
  /** @type {Map<string, Map<string, api.Tool>>} */
  #servers;

  /** @param {Record<string, Record<string, api.Tool>>} servers */
  constructor(servers) {
    this.#servers = new Map(
      Object.entries(servers).map(([server, tools]) => [server, new Map(Object.entries(tools))]),
    );
  }

  definitions() {
    const servers = Array.from(this.#servers, ([server, tools]) => [
      server,
      Array.from(tools, ([name, tool]) => define(server, name, tool)),
    ]);
    return Object.fromEntries(servers);
  }

  /**
   * Resolves to the result as JSON.
   * @param {{server: string, tool: string, arguments: unknown}} call
   * @param {api.CallOptions} options
   */
  async call({ server, tool: name, arguments: given }, options) {
    const tool = /** @type {api.Tool} */ (this.#servers.get(server)?.get(name));
    const { inputSchema, outputSchema } = tool;
    if (isStandard(inputSchema)) {
      given = await validate(inputSchema, given, InvalidArguments);
      options.signal.throwIfAborted();
    }
    let result = await tool.run(given, options);
    try {
      if (isStandard(outputSchema)) result = await validate(outputSchema, result, Error);
      return encode(result, "result");
    } catch (error) {
      throw new Error(`the function ran, but its result cannot be used: ${describe(error)}`);
    }
  }
}

/**
 * @param {string} server
 * @param {string} name
 * @param {api.Tool} tool
 */
function define(server, name, tool) {
  try {
    if (typeof tool?.run !== "function") {
      throw new TypeError("give tools as `{server: {name: {description, inputSchema, run}}}`");
    }
    // The binary refuses a key that it does not know, such as a misspelt `needsApproval`.
    const { run: _, inputSchema = { type: "object", properties: {} }, outputSchema, ...rest } = tool;
    const input = toJsonSchema(inputSchema, "input");
    if ((Object(input).type ?? "object") !== "object") {
      throw new TypeError("`inputSchema` must describe an object, since arguments have names");
    }
    const output = outputSchema && toJsonSchema(outputSchema, "output");
    return { ...rest, name, inputSchema: input, outputSchema: output };
  } catch (cause) {
    throw new TypeError(`the tool \`${server}.${name}\`: ${Object(cause).message}`, { cause });
  }
}
