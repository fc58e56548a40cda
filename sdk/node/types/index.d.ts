/// <reference lib="esnext.disposable" />

import type { ContentBlock, InterruptedRun, Report } from "./report.js";
import type { Infer, Schema, Untyped } from "./schema.js";

export type {
  CallRecord,
  ContentBlock,
  InterruptedRun,
  KeptFile,
  Report,
  RunError,
  UnsettledCall,
  Usage,
} from "./report.js";

/** Runs scripts in a child process, which is started again if it dies. Any number can run at once. */
export class Sandbox {
  private constructor();

  static start<const Schemas extends Record<string, Record<string, unknown>>>(
    options?: SandboxOptions<Schemas>,
  ): Promise<Sandbox>;

  /** The child process, while there is one. */
  readonly pid: number | undefined;

  /** A script that fails or is cancelled still gives a report: see `ok`. */
  run<Value = Untyped>(code: string, options?: RunOptions): Promise<Report<Value>>;

  /** Runs a recorded trace again, calling no tool. */
  replay<Value = Untyped>(trace: string | URL, options?: Pick<RunOptions, "signal">): Promise<Report<Value>>;

  /** The four tools to give a model. */
  toolDefinitions(): Promise<ToolDefinition[]>;

  /** What to tell the model beside them. */
  instructions(): Promise<string>;

  /** Answers a model's call to one of those. A mistake of the model's is a reply with `isError`. */
  callTool(
    name: string,
    args?: object,
    options?: Pick<RunOptions, "signal" | "approve" | "scope">,
  ): Promise<ToolReply>;

  /** The runs with writes that an earlier process of this `name` left without a reply. Each is told once. */
  interrupted(): Promise<InterruptedRun[]>;

  /** Stops the runs under way, and waits for the child to end. */
  close(): Promise<void>;

  [Symbol.asyncDispose](): Promise<void>;
}

export interface SandboxOptions<Schemas = Record<string, Record<string, unknown>>> {
  /** Scripts call `{shop: {price}}` as `servers.shop.price(…)`. */
  tools?: { [Server in keyof Schemas]: { [Name in keyof Schemas[Server]]: Tool<Schemas[Server][Name]> } };
  /** A config's path, or the config itself. The user-level one is not read unless it is named. */
  config?: string | URL | object | undefined;
  /** Without one, a call that needs approval is refused. */
  approve?: Approve | undefined;
  /** Keeps sessions and interrupted runs across the application's restarts. By default it is random. */
  name?: string | undefined;
  /** In place of `WASM_EXEC_BIN`, or else the packaged binary. */
  binary?: string | URL | undefined;
}

export interface Tool<InputSchema = unknown> {
  description?: string | undefined;
  /** JSON Schema or a Standard Schema, of an object. Leave it out if there are no arguments. */
  inputSchema?: InputSchema & Schema;
  /** Gives the model the result's type. A Standard Schema also checks the result. */
  outputSchema?: Schema | undefined;
  /** It changes nothing, so it may be repeated, and a `readOnly` run may call it. */
  readOnly?: boolean | undefined;
  needsApproval?: boolean | undefined;
  /** An exception becomes a `ToolError` in the script, with its message and without its stack. */
  run(args: NoInfer<Infer<InputSchema>>, options: CallOptions): unknown;
}

/** Infers the type of `run`'s arguments, for a tool that is defined apart from `Sandbox.start`. */
export function tool<const InputSchema>(definition: Tool<InputSchema>): Tool<InputSchema>;

export interface CallOptions {
  /** Fires when nobody waits for the answer any more. */
  readonly signal: AbortSignal;
}

/** Only `true` allows the call. */
export type Approve = (request: ApprovalRequest, options: CallOptions) => boolean | PromiseLike<boolean>;

export interface ApprovalRequest {
  /** As `server.tool`. */
  tool: string;
  arguments: Record<string, Untyped>;
  /** Ready to show to a person. */
  question: string;
}

export interface RunOptions {
  /** The default is TypeScript. */
  language?: "typescript" | "javascript" | "python" | undefined;
  /** The script's `mcp.input`. */
  input?: unknown;
  /** These can only lower the config's. */
  limits?: Limits | undefined;
  /** Globs of `server.tool`. */
  allowedTools?: readonly string[] | undefined;
  /** Allows only read-only tools, and no changes to granted folders. */
  readOnly?: boolean | undefined;
  /** Such as a user's or a conversation's id. Each scope has sessions of its own. */
  scope?: string | undefined;
  /** Runs that name the same session share their variables and files, and take turns. */
  session?: string | undefined;
  /** Clears the session first. */
  reset?: boolean | undefined;
  /** A failed run's `resume`. Its finished calls are reused and not repeated. */
  resume?: string | undefined;
  /** The numbers of the unsettled calls that did take effect. */
  done?: readonly number[] | undefined;
  /** Those that did not. */
  notDone?: readonly number[] | undefined;
  seed?: number | bigint | undefined;
  /** When the script's clock starts. */
  now?: Date | string | undefined;
  /** As `wasm-exec run --deterministic`. */
  deterministic?: boolean | undefined;
  /** Where to write a trace for `replay`. */
  record?: string | URL | undefined;
  /** Cancels the run, whose report then has the error `cancelled`. If it has fired already, `run` rejects. */
  signal?: AbortSignal | undefined;
  /** Gets output as it is printed, one piece at a time. */
  onOutput?: ((output: Output) => unknown) | undefined;
  /** In place of the sandbox's. */
  approve?: Approve | undefined;
}

/** Sizes are bytes or text such as `"64MiB"`. Durations have a unit, as in `"30s"`. */
export interface Limits {
  fuel?: number | bigint;
  memory?: number | string;
  timeout?: string;
  maxCalls?: number;
  maxOutput?: number | string;
}

export interface Output {
  channel: "stdout" | "stderr";
  text: string;
}

/** As in MCP. */
export interface ToolDefinition {
  name: string;
  description: string;
  inputSchema: { type: "object"; [key: string]: Untyped };
  annotations?: { readOnlyHint?: boolean };
}

export interface ToolReply {
  /** All of `content`, for a model that reads only text. */
  text: string;
  content: ContentBlock[];
  isError: boolean;
}

/** A request that could not be made. A script that fails is a report, and not this. */
export class SandboxError extends Error {}

/** The child process died. Its runs are not tried again, and the next request starts a new one. */
export class SandboxDied extends SandboxError {}
