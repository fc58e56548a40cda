"""For the OpenAI Agents SDK: `Agent(tools=code_mode([price, refund]))`."""

import copy
import inspect
import json
import uuid
import weakref
from collections.abc import Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any

import agents
from agents import FunctionTool, RunContextWrapper, ToolOutputImage, ToolOutputText
from agents.tool import invoke_function_tool, resolve_function_tool_failure_error_function
from agents.tool import set_function_tool_failure_error_function as set_failure_handler
from agents.tool_context import ToolContext
from typing_extensions import Unpack

from .. import AsyncSandbox, SandboxOptions, Tool, ToolError
from ._shared import definitions, text_and_images

_CONTEXT: ContextVar[ToolContext[Any]] = ContextVar("context")
_SCOPES: dict[int, str] = {}


def code_mode(
    tools: Sequence[agents.Tool], *, server: str = "tools", **options: Unpack[SandboxOptions]
) -> list[agents.Tool]:
    """Tools with approval, guardrails or `is_enabled`, hosted tools and agents stay outside the sandbox."""
    scripted = [tool for tool in tools if isinstance(tool, FunctionTool) and _is_plain(tool)]
    direct = [tool for tool in tools if not (isinstance(tool, FunctionTool) and _is_plain(tool))]
    box = AsyncSandbox({server: map(_for_scripts, scripted)}, **options)

    async def call(name: str, context: ToolContext[Any], arguments: str) -> object:
        try:
            parsed = dict(json.loads(arguments or "{}"))
        except (ValueError, TypeError):
            return "The arguments must be a JSON object."
        _CONTEXT.set(context)
        text, images = text_and_images(await box.call_tool(name, parsed, scope=_scope(context)))
        shown = [ToolOutputImage(image_url=f"data:{kind};base64,{data}") for kind, data in images]
        return [ToolOutputText(text=text), *shown] if shown else text

    offered = [
        FunctionTool(each["name"], each.get("description", ""), each["inputSchema"], partial(call, each["name"]), False)
        for each in definitions(box, [tool.name for tool in direct])
    ]
    return [*offered, *direct]


def _scope(context: ToolContext[Any]) -> str:
    """A tool is told of no conversation and no run, but all the calls of a run share its `usage`."""
    key = id(context.usage)
    if key not in _SCOPES:
        _SCOPES[key] = uuid.uuid4().hex
        weakref.finalize(context.usage, _SCOPES.pop, key)
    return _SCOPES[key]


def _is_plain(tool: FunctionTool) -> bool:
    is_guarded = tool.needs_approval or tool.tool_input_guardrails or tool.tool_output_guardrails
    return tool.is_enabled is True and not is_guarded and not tool._is_agent_tool


def _for_scripts(tool: FunctionTool) -> Tool:
    describe_failure = resolve_function_tool_failure_error_function(tool)

    # The SDK would return its description of a failure, which a script would take for the result.
    async def fail(context: RunContextWrapper[Any], error: Exception) -> str:
        if describe_failure is None:
            raise error
        message = describe_failure(context, error)
        raise ToolError(await message if inspect.isawaitable(message) else message) from error

    raising = set_failure_handler(copy.copy(tool), fail)
    raising.timeout_behavior = "raise_exception"

    async def run(arguments: dict[str, Any]) -> object:
        text, call_id = json.dumps(arguments), uuid.uuid4().hex
        context = ToolContext.from_agent_context(_CONTEXT.get(), call_id, tool_name=tool.name, tool_arguments=text)
        return await invoke_function_tool(function_tool=raising, context=context, arguments=text)

    # A strict schema requires even the parameters that have defaults.
    properties, required = tool.params_json_schema.get("properties", {}), tool.params_json_schema.get("required", [])
    schema = tool.params_json_schema | {
        "required": [key for key in required if "default" not in properties.get(key, {})]
    }
    return Tool(tool.name, tool.description, schema, run, output_schema=tool.output_json_schema)
