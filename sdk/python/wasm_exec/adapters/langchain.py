"""For LangChain: `create_agent(model, code_mode([price, refund], middleware=middleware), middleware=middleware)`."""

import asyncio
import uuid
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import replace
from itertools import takewhile
from typing import Any

from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware
from langchain_core.messages.tool import tool_call
from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_function
from langgraph.errors import GraphInterrupt
from langgraph.prebuilt import ToolNode, ToolRuntime
from langgraph.types import Command
from typing_extensions import Unpack

from .. import AsyncSandbox, SandboxOptions, Tool, ToolError
from ._shared import definitions, text_and_images

_RUNTIME: ContextVar[ToolRuntime[Any, Any]] = ContextVar("runtime")


def code_mode(
    tools: Sequence[BaseTool],
    *,
    middleware: Sequence[AgentMiddleware[Any, Any]],
    server: str = "tools",
    **options: Unpack[SandboxOptions],
) -> list[BaseTool]:
    """`middleware` is the agent's, and is required because nothing else tells which tools need approval.

    Those stay outside the sandbox, as do tools with `return_direct`.
    """
    asked = {name for each in middleware if isinstance(each, HumanInTheLoopMiddleware) for name in each.interrupt_on}
    direct = {tool.name: tool for tool in tools if tool.name in asked or tool.return_direct}
    box = AsyncSandbox({server: [_for_scripts(tool) for tool in tools if tool.name not in direct]}, **options)
    return [*(_for_model(box, definition) for definition in definitions(box, direct)), *direct.values()]


def _for_model(box: AsyncSandbox, definition: dict[str, Any]) -> BaseTool:
    async def call(runtime: ToolRuntime[Any, Any], **arguments: Any) -> object:
        _RUNTIME.set(runtime)
        text, images = text_and_images(await box.call_tool(definition["name"], arguments, scope=_scope(runtime)))
        shown = [{"type": "image", "mime_type": kind, "base64": data} for kind, data in images]
        return [{"type": "text", "text": text}, *shown] if shown else text

    def call_blocking(runtime: ToolRuntime[Any, Any], **arguments: Any) -> object:
        return asyncio.run(call(runtime, **arguments))

    described = {"name": definition["name"], "description": definition.get("description", "")}
    return StructuredTool(**described, args_schema=definition["inputSchema"], func=call_blocking, coroutine=call)


def _scope(runtime: ToolRuntime[Any, Any]) -> str:
    """The thread, or else this run, which is known by the model's first message in it."""
    if (thread := runtime.config.get("configurable", {}).get("thread_id")) is not None:
        return f"thread {thread}"
    messages = runtime.state.get("messages", []) if isinstance(runtime.state, dict) else []
    of_this_run = [*takewhile(lambda message: getattr(message, "type", None) in ("ai", "tool"), reversed(messages))]
    return f"run {(of_this_run and of_this_run[-1].id) or uuid.uuid4()}"


def _for_scripts(tool: BaseTool) -> Tool:
    # A handled error would be returned, and a script would take it for the result.
    raising = tool.model_copy(update={"handle_tool_error": False, "handle_validation_error": False})
    node = ToolNode([tool])

    async def run(arguments: dict[str, Any]) -> object:
        runtime = replace(_RUNTIME.get(), tool_call_id=uuid.uuid4().hex)
        call = node._inject_tool_args(tool_call(name=tool.name, args=arguments, id=runtime.tool_call_id), runtime)
        try:
            result = await raising.ainvoke(call["args"])
        except GraphInterrupt:
            raise ToolError(f"`{tool.name}` stopped to ask a person, which it cannot do in a script") from None
        if isinstance(result, Command):
            raise ToolError(f"`{tool.name}` returned a Command, which a script cannot apply")
        return result

    return Tool(tool.name, tool.description, convert_to_openai_function(tool)["parameters"], run)
