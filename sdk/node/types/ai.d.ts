import type { ModelMessage, Tool, ToolApprovalStatus, ToolSet } from "ai";
import type { Sandbox, SandboxOptions, ToolReply } from "./index.js";

/** Starts a sandbox whose scripts can call `tools`, and gives the four tools that take their place. */
export function codeMode(tools: ToolSet, options: CodeModeOptions): Promise<CodeMode>;

export interface CodeModeOptions extends Omit<SandboxOptions, "tools"> {
  /** Scripts call `servers.SERVER.TOOL`. The default is `tools`. */
  server?: string;
  /** The names of the tools that change nothing. */
  readOnly?: readonly string[];
  /** Names the conversation, whose sessions no other sees. By default they last until the next user message. */
  scope?: (call: { messages: ModelMessage[]; context: unknown }) => string;
  /** As for `generateText`, which does not see a script's calls. `"user-approval"` asks `approve`. */
  toolApproval: Record<string, ToolApprovalStatus>;
}

export interface CodeMode extends AsyncDisposable {
  /** For `generateText`, `streamText` or an agent. Each tool gets the context of `execute_code`. */
  tools: {
    execute_code: Tool<Record<string, unknown>, ToolReply, Record<string, unknown> | undefined>;
    search_tools: Tool<Record<string, unknown>, ToolReply>;
    get_tool_info: Tool<Record<string, unknown>, ToolReply>;
    list_mcp_tools: Tool<Record<string, unknown>, ToolReply>;
  };
  sandbox: Sandbox;
  close(): Promise<void>;
}
