"""For Pydantic AI: `Agent(model, toolsets=[code_mode([price, refund])])`."""

import base64
import secrets
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

import pydantic_ai
from pydantic_ai import (
    ApprovalRequired,
    BinaryContent,
    RunContext,
    ToolCallPart,
    ToolDefinition,
    ToolDenied,
    ToolReturn,
)
from pydantic_ai.tool_manager import ToolManager
from pydantic_ai.toolsets import AbstractToolset, FunctionToolset, ToolsetTool, WrapperToolset
from pydantic_core import SchemaValidator, core_schema
from typing_extensions import Unpack

from .. import AsyncSandbox, SandboxOptions, Tool, ToolError
from ._shared import beside, text_and_images

_MANAGER: ContextVar[ToolManager[Any]] = ContextVar("manager")
_ANY_OBJECT = SchemaValidator(core_schema.dict_schema())
# Each has a child process. `prepare` and filters can give every step other tools.
MAX_SANDBOXES = 8


def code_mode(
    tools: AbstractToolset[Any] | Sequence[pydantic_ai.Tool[Any] | Callable[..., Any]],
    *,
    server: str = "tools",
    **options: Unpack[SandboxOptions],
) -> AbstractToolset[Any]:
    """Tools that require approval, are external or are `sequential` stay outside the sandbox."""
    options["name"] = options.get("name") or secrets.token_hex(16)
    toolset = tools if isinstance(tools, AbstractToolset) else FunctionToolset(tools)
    return _CodeMode(toolset, lambda scripted: AsyncSandbox({server: scripted}, **options), {})


@dataclass(kw_only=True)
class _SandboxTool(ToolsetTool[Any]):
    box: AsyncSandbox
    scripted: dict[str, ToolsetTool[Any]]


@dataclass
class _CodeMode(WrapperToolset[Any]):
    open_sandbox: Callable[[list[Tool]], AsyncSandbox]
    sandboxes: dict[str, AsyncSandbox]

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        tools = await self.wrapped.get_tools(ctx)
        scripted = {name: tool for name, tool in tools.items() if _is_plain(tool.tool_def)}
        offered = {name: tool for name, tool in tools.items() if name not in scripted}
        key = repr([tool.tool_def for tool in scripted.values()])
        box = self.sandboxes.pop(key, None) or self.open_sandbox([_for_scripts(t.tool_def) for t in scripted.values()])
        self.sandboxes[key] = box
        if len(self.sandboxes) > MAX_SANDBOXES:
            del self.sandboxes[next(iter(self.sandboxes))]
        for each in beside(offered, await box.tool_definitions()):
            name, schema = each["name"], each["inputSchema"]
            definition = ToolDefinition(name=name, description=each.get("description"), parameters_json_schema=schema)
            offered[name] = _SandboxTool(
                toolset=self, tool_def=definition, max_retries=1, args_validator=_ANY_OBJECT, box=box, scripted=scripted
            )
        return offered

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        if not isinstance(tool, _SandboxTool):
            return await self.wrapped.call_tool(name, tool_args, ctx, tool)
        # Through a manager, a script's calls meet the same validators and hooks as the model's.
        hooks = ctx.tool_manager.root_capability if ctx.tool_manager else None
        _MANAGER.set(ToolManager(toolset=self.wrapped, root_capability=hooks, ctx=ctx, tools=tool.scripted))
        scope = ctx.conversation_id or ctx.run_id or secrets.token_hex(16)
        text, images = text_and_images(await tool.box.call_tool(name, tool_args, scope=scope))
        shown = [BinaryContent(base64.b64decode(data), media_type=kind) for kind, data in images]
        return [text, *shown] if shown else text


def _is_plain(tool: ToolDefinition) -> bool:
    return tool.kind == "function" and not tool.sequential and not tool.defer_loading


def _for_scripts(tool: ToolDefinition) -> Tool:
    read_only = bool(tool.annotations and tool.annotations.read_only)
    schema, run = tool.parameters_json_schema, partial(_run, tool.name)
    return Tool(tool.name, tool.description or "", schema, run, output_schema=tool.return_schema, read_only=read_only)


async def _run(name: str, arguments: dict[str, Any]) -> object:
    try:
        result = await _MANAGER.get().handle_call(ToolCallPart(name, arguments), wrap_validation_errors=False)
    except ApprovalRequired:
        raise ToolError(f"denied: this call to `{name}` needs approval, which a script cannot ask for") from None
    if isinstance(result, ToolDenied):
        raise ToolError(result.message)
    return result.return_value if isinstance(result, ToolReturn) else result
