"""Runs agent-written JavaScript, TypeScript and Python in WebAssembly, with your functions as its tools."""

from ._async_sandbox import AsyncSandbox
from ._cancellation import Cancellation
from ._errors import SandboxDied, SandboxError, ToolError
from ._options import ApprovalRequest, Language, Limits, Output, RunOptions, SandboxOptions
from ._report import Call, File, InterruptedRun, Report, RunError, ToolReply, UnsettledCall, Usage
from ._sandbox import Sandbox
from ._tools import Tool, tool

__all__ = [
    "ApprovalRequest",
    "AsyncSandbox",
    "Call",
    "Cancellation",
    "File",
    "InterruptedRun",
    "Language",
    "Limits",
    "Output",
    "Report",
    "RunError",
    "RunOptions",
    "Sandbox",
    "SandboxDied",
    "SandboxError",
    "SandboxOptions",
    "Tool",
    "ToolError",
    "ToolReply",
    "UnsettledCall",
    "Usage",
    "tool",
]
