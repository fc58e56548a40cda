"""What a script is given: `servers`, `mcp`, `ToolError`, `call_mcp_tool` and `skills`.

Names are never checked here. The host resolves aliases, and answers a wrong name with the nearest.
"""

from __future__ import annotations

import builtins
import inspect
import linecache
import sys
from collections.abc import Mapping
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import _engine

from . import calls, encoding, loop, source
from .calls import PendingCall, ToolError
from .engine import decode_json
from .stdlib import patch

mcp = ModuleType("mcp", "Calls and finds MCP tools. Await everything but `emit` and `input`.")


def install() -> None:
    for function in (
        *(call, call_raw, search, describe, list_servers, list_tools),
        *(list_resources, read_resource, output, save_skill, emit),
    ):
        setattr(mcp, function.__name__, function)
    shared = {"ToolError": ToolError, "call_mcp_tool": call_mcp_tool}
    patch(mcp, input=None, **shared)
    servers = Servers("servers")
    patch(servers, __path__=[], __spec__=ModuleSpec("servers", None), mcp=mcp, **shared)
    patch(builtins, servers=servers, mcp=mcp, **shared)
    sys.modules.update(mcp=mcp, servers=servers)
    sys.meta_path.insert(0, _Importer())


def set_input(input_json: str | None) -> None:
    vars(mcp)["input"] = None if input_json is None else decode_json(input_json)


def call(*positional: Any, **keywords: Any) -> PendingCall:
    """`await mcp.call(server, tool, args)`: the tool's result, unwrapped."""
    return _call_by_name("value", positional, keywords)


def call_raw(*positional: Any, **keywords: Any) -> PendingCall:
    """`await mcp.call_raw(server, tool, args)`: the whole MCP result."""
    return _call_by_name("raw", positional, keywords)


def call_mcp_tool(*positional: Any, **keywords: Any) -> PendingCall:
    """`await call_mcp_tool("mcp__server__tool", args)`: the first text block, unparsed."""
    return _call_by_name("first-text", positional, keywords)


def _call_by_name(
    form: _engine.Form, positional: tuple[Any, ...], keywords: dict[str, Any]
) -> PendingCall:
    server, tool, positional, keywords = named_call(positional, keywords)
    return calls.call_tool(server, tool, form, positional, keywords)


def named_call(
    positional: tuple[Any, ...], keywords: dict[str, Any]
) -> tuple[Any, Any, tuple[Any, ...], dict[str, Any]]:
    """Tells the server and the tool from the tool's own arguments."""
    match positional:
        case (str(server), str(tool), *rest):
            pass
        case (str(tool), *rest):
            server = ""
        case () if "tool" in keywords:
            server, tool = keywords.pop("server", ""), keywords.pop("tool")
            rest = [keywords.pop(key) for key in ("args", "arguments") if key in keywords]
        case _:
            raise TypeError('name the tool first, as in `mcp.call("server", "tool", {...})`')
    if not rest and len(keywords) == 1:
        arguments = keywords.get("args", keywords.get("arguments"))
        if isinstance(arguments, Mapping):
            rest, keywords = [arguments], {}
    return server, tool, tuple(rest), keywords


def search(
    query: str | Mapping[str, Any] = "",
    server: str | Mapping[str, Any] | None = None,
    detail: str | None = None,
    limit: int | None = None,
) -> PendingCall:
    """The options are keywords, or one dict as in JavaScript."""
    given: dict[str, Any] = {"query": query, "server": server, "detail": detail, "limit": limit}
    for name, options in (("query", query), ("server", server)):
        if isinstance(options, Mapping):
            del given[name]
            return search(**{**given, **options})
    return _ask("search", **given)


def describe(server: str, tool: str) -> PendingCall:
    return _ask("describe", server=server, tool=tool)


def list_servers() -> PendingCall:
    return _ask("list-servers")


def list_tools(server: str) -> PendingCall:
    return _ask("list-tools", server=server)


def output(handle: str) -> PendingCall:
    return _ask("output", handle=handle)


def save_skill(name: str, source: str, description: str = "") -> PendingCall:
    def save() -> object:
        _check_skill(name, source)
        saved = calls.ask("save-skill", name=name, source=source, description=description)
        # The next import must see the new source.
        if sys.modules.pop(f"skills.{name}", None):
            vars(sys.modules["skills"]).pop(name, None)
        return saved

    return calls.later("mcp.save_skill", save)


def _check_skill(name: str, text: str) -> None:
    try:
        source.compile_module(text, f"skills/{name}.py")
    except SyntaxError as error:
        message = f"the skill was not saved: its line {error.lineno} does not compile: {error.msg}"
        raise ToolError(message, "invalid_arguments") from None


def _ask(question: _engine.Question, **arguments: object) -> PendingCall:
    name = f"mcp.{question.replace('-', '_')}"
    return calls.later(name, lambda: calls.ask(question, **arguments))


def list_resources(server: str) -> PendingCall:
    return PendingCall("mcp.list_resources", calls.request(server, "", _engine.list_resources, ()))


def read_resource(server: str, uri: str) -> PendingCall:
    return PendingCall(
        "mcp.read_resource", calls.request(server, "", _engine.read_resource, (uri,))
    )


def emit(block: object) -> Emitted:
    """Shows the model an MCP content block, or a list of them."""
    _engine.emit(encoding.to_json(block, "block"))
    calls.made += 1
    return Emitted()


class Emitted:
    """Lets a script await `emit`, as it does the rest of `mcp`."""

    def __await__(self) -> Any:
        return iter(())


class _Namespace(ModuleType):
    """A module that has every name. Its own state is under dunder names, which no tool has."""

    def __getitem__(self, name: str) -> Any:
        raise NotImplementedError

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            # RustPython's `import *` asks here first, but then reads only the dict.
            tools = {_identifier(name): self[name] for name in dir(self)}
            vars(self).update(tools, __all__=list(tools))
            return list(tools)
        if name.startswith("__") and name.endswith("__"):
            raise AttributeError(name)
        return vars(self).setdefault(name, self[name])

    def __iter__(self) -> Any:
        return iter(dir(self))


class Servers(_Namespace):
    def __getitem__(self, name: str) -> Server:
        return Server(f"servers.{name}")

    def __dir__(self) -> list[str]:
        return list(calls.ask("list-servers"))

    def __repr__(self) -> str:
        return "<servers: see `await mcp.list_servers()`>"


class Server(_Namespace):
    def __getitem__(self, name: str) -> Tool:
        return Tool(self.__name__.removeprefix("servers."), name)

    def __dir__(self) -> list[str]:
        return list(calls.ask("list-tools", server=self.__name__.removeprefix("servers.")))

    def __repr__(self) -> str:
        return f"<{self.__name__}>"


@inspect.markcoroutinefunction
class Tool:
    """Also stands for the module that holds only this tool: `from servers.fs.read import read`."""

    def __init__(self, server: str, name: str) -> None:
        self.__server = server
        self.__name__ = self.__qualname__ = name

    def __call__(self, /, *positional: object, **keywords: object) -> PendingCall:
        return calls.call_tool(self.__server, self.__name__, "value", positional, keywords)

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return [self.__name__]
        if name.startswith("__"):
            raise AttributeError(name)
        if name == self.__name__:
            return self
        if name[0].isupper():
            return dict  # A generated wrapper's `TypedDict`, which at run time makes a dict.
        return Tool(self.__server, f"{self.__name__}.{name}")

    def __repr__(self) -> str:
        return f"<tool {self.__server}.{self.__name__}>"


def _identifier(name: str) -> str:
    return "".join(letter if letter.isalnum() else "_" for letter in name)


class _Importer:
    """Imports `servers.SERVER`, `servers.SERVER.TOOL` and `skills.NAME`."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        match name.split("."):
            case ["servers", _] | ["skills"]:
                return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
            case ["servers", _, _]:
                return ModuleSpec(name, self)  # type: ignore[arg-type]
            case ["skills", skill]:
                try:
                    text = calls.ask("load-skill", name=skill)
                except ToolError as error:
                    raise ImportError(error.message, name=name) from None
                return ModuleSpec(name, self, loader_state=text)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> object:
        match spec.name.split("."):
            case ["servers", _]:
                return Server(spec.name)
            case ["servers", server, tool]:
                return Tool(server, tool)
        return None

    def exec_module(self, module: ModuleType) -> None:
        if module.__spec__ and (text := module.__spec__.loader_state):
            filename = f"{module.__name__.replace('.', '/')}.py"
            linecache.cache[filename] = (lambda: text,)
            code = source.compile_module(text, filename)
            if running := eval(code, vars(module)):
                loop.run_to_end(running)
