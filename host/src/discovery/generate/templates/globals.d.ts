// What every script can use without an import.

/** A failed call. A spent budget is not one, and cannot be caught. */
declare class ToolError extends Error {
  readonly server: string;
  readonly tool: string;
  /** The status with which an HTTP API answered. */
  readonly status?: number;
  readonly kind:
    | "failed"
    | "invalid_arguments"
    | "unknown_tool"
    | "denied"
    | "rate_limited"
    | "unavailable"
    | "timeout"
    | "too_large";
}

declare var mcp: {
  /** Calls a tool whose name is known only at run time. */
  call<Result = any>(server: string, tool: string, input?: object): Promise<Result>;
  /** The whole MCP result, also when it is marked `isError`. */
  callRaw(
    server: string,
    tool: string,
    input?: object,
  ): Promise<{ content: any[]; structuredContent?: any; isError?: boolean }>;
  search(
    query: string,
    options?: { server?: string; detail?: "name" | "description" | "full"; limit?: number },
  ): Promise<Array<{ server: string; tool: string; description?: string; signature?: string }>>;
  describe(server: string, tool: string): Promise<any>;
  listServers(): Promise<string[]>;
  listTools(server: string): Promise<string[]>;
  listResources(server: string): Promise<any[]>;
  readResource(server: string, uri: string): Promise<any>;
  /** Output that an earlier reply cut. */
  output(handle: string): Promise<any>;
  /** Shows the model an MCP content block, such as an image. */
  emit(block: object): void;
  saveSkill(name: string, source: string, description?: string): Promise<void>;
  /** The value of `--input`. */
  readonly input: any;
};

/** The first text block of a result, unparsed. `name` is `mcp__SERVER__TOOL`. */
declare function callMCPTool<Result = string>(name: string, input?: object): Promise<Result>;
declare function callMCPTool<Result = string>(server: string, tool: string, input?: object): Promise<Result>;
