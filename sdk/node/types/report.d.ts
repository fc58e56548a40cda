import type { Untyped } from "./schema.js";

/** What a run did. The fields are those of `wasm-exec run --json`. */
export interface Report<Value = Untyped> {
  /** Names the run in the audit log. */
  id: string;
  ok: boolean;
  stdout: string;
  stderr: string;
  /** The top-level `return`, or else the last expression. An integer beyond 2^53 is a BigInt. */
  value: Value;
  /** Whether output was cut to fit `maxOutput`. */
  truncated: boolean;
  error: RunError | null;
  calls: CallRecord[];
  usage: Usage;
  seed: number | bigint;
  now: string;
  /** What the script left in its working directory. */
  files: KeptFile[];
  /** Images and other blocks that it emitted or returned. */
  content: ContentBlock[];
  /** Remarks for the script's author. */
  notes: string[];
  /** Pass it to `run` to try again without repeating calls. */
  resume?: string;
  unsettled: UnsettledCall[];
}

export interface RunError {
  kind:
    | "syntax"
    | "exception"
    | "tool"
    | "exit"
    | "fuel"
    | "memory"
    | "stack"
    | "timeout"
    | "calls"
    | "cancelled"
    | "divergence"
    | "host";
  message: string;
  line: number | null;
  excerpt?: string;
  exit_code?: number;
}

export interface CallRecord {
  server: string;
  tool: string;
  ok: boolean;
  /** The `ToolError`'s kind, or `cancelled`. */
  error?: string;
  /** It was sent and never answered, so it may have taken effect. */
  outcome_unknown?: true;
  /** A resume answered it from the earlier try. */
  reused?: true;
  start_us: number;
  end_us: number;
}

export interface Usage {
  fuel: number;
  peak_memory_bytes: number;
  duration_ms: number;
  sandbox_bytes: number;
  model_bytes: number;
}

export interface KeptFile {
  name: string;
  size: number;
  /** Where it is on the host, unless the config keeps `journals` in memory. */
  path?: string;
  read(): Promise<Bytes>;
}

/** Node's `Buffer`, in a project that has Node's types. */
type Bytes = typeof globalThis extends { Buffer: { alloc(size: number): infer Buffer } }
  ? Buffer
  : Uint8Array;

/** A write that may or may not have taken effect. Give its number in `done` or `notDone`. */
export interface UnsettledCall {
  number: number;
  server: string;
  tool: string;
  /** Their start, as JSON. */
  arguments: string;
}

export interface InterruptedRun {
  resume: string;
  /** What to tell a person or a model about it. */
  text: string;
  unsettled: UnsettledCall[];
}

/** As in MCP. */
export interface ContentBlock {
  type: string;
  text?: string;
  /** In base64. */
  data?: string;
  mimeType?: string;
  [key: string]: unknown;
}
