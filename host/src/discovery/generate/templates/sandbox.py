"""The types of what the sandbox provides. It never loads this package, so nothing here runs in it."""

from collections.abc import Mapping
from typing import Any, Literal, Protocol, cast


class ToolError(Exception):
    """A failed call. A spent budget is not one, and cannot be caught."""

    server: str
    tool: str
    status: int | None
    kind: Literal[
        "failed",
        "invalid_arguments",
        "unknown_tool",
        "denied",
        "rate_limited",
        "unavailable",
        "timeout",
        "too_large",
    ]


class Mcp(Protocol):
    input: Any

    async def call(self, server: str, tool: str, arguments: Mapping[str, Any] = ..., /, **keywords: Any) -> Any: ...
    async def call_raw(
        self, server: str, tool: str, arguments: Mapping[str, Any] = ..., /, **keywords: Any
    ) -> dict[str, Any]: ...
    async def search(
        self, query: str, *, server: str = ..., detail: Literal["name", "description", "full"] = ..., limit: int = ...
    ) -> list[dict[str, str]]: ...
    async def describe(self, server: str, tool: str) -> Any: ...
    async def list_servers(self) -> list[str]: ...
    async def list_tools(self, server: str) -> list[str]: ...
    async def list_resources(self, server: str) -> list[Any]: ...
    async def read_resource(self, server: str, uri: str) -> Any: ...
    async def output(self, handle: str) -> Any: ...
    def emit(self, block: Mapping[str, Any]) -> None: ...
    async def save_skill(self, name: str, source: str, description: str = ...) -> None: ...


_OUTSIDE = "tools can be called only in the sandbox: use `wasm-exec run SCRIPT`"


class _Outside:
    def __getattr__(self, name: str) -> Any:
        raise AttributeError(_OUTSIDE)


mcp = cast(Mcp, _Outside())


async def call(server: str, tool: str, /, *args: Any, **kwargs: Any) -> Any:
    raise RuntimeError(_OUTSIDE)


async def call_mcp_tool(name: str, /, *args: Any, **kwargs: Any) -> str:
    """The first text block of a result, unparsed. Takes `mcp__SERVER__TOOL`, or a server and a tool."""
    raise RuntimeError(_OUTSIDE)
