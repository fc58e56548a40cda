"""Requests to the host as awaitables."""

from __future__ import annotations

import keyword
from collections.abc import Callable, Coroutine, Generator, Mapping
from typing import Any

import _engine

from . import loop, source
from .encoding import to_json
from .engine import decode_json

# Calls that the script has made but not awaited, and so not sent, each with its line.
unawaited: dict[PendingCall, int | None] = {}
# How many things scripts have asked of the host.
made = 0


class ToolError(Exception):
    """A call failed. `kind` says how: `failed`, `invalid_arguments`, `denied` and so on."""

    __module__ = "builtins"

    def __init__(
        self, message: str, kind: str = "failed", server: str = "", tool: str = ""
    ) -> None:
        super().__init__(message)
        self.message = message
        self.kind, _, status = str(kind).partition(" ")
        self.status = int(status) if status.isdigit() else None
        self.server = server
        self.tool = tool


class PendingCall(Coroutine[Any, Any, Any]):
    """Like any coroutine it starts when awaited. Unlike one, it can say where it was forgotten."""

    __slots__ = ("__name__", "_steps")

    def __init__(self, name: str, steps: Generator[Any, Any, Any]) -> None:
        global made
        made += 1
        self.__name__ = name
        self._steps = steps
        unawaited[self] = _engine.line_reached_in(source.filename)

    def __await__(self) -> Generator[Any, Any, Any]:
        if self._steps.gi_frame is None:  # type: ignore[attr-defined]
            raise RuntimeError("cannot reuse already awaited coroutine")
        unawaited.pop(self, None)
        return self._steps

    def send(self, value: Any, /) -> Any:
        return self.__await__().send(value)

    def throw(self, *error: Any) -> Any:
        unawaited.pop(self, None)
        return self._steps.throw(*error)

    def close(self) -> None:
        unawaited.pop(self, None)
        self._steps.close()

    def __repr__(self) -> str:
        return f"<PendingCall {self.__name__}: missing `await`>"


def call_tool(
    server: str,
    tool: str,
    form: _engine.Form,
    positional: tuple[object, ...],
    keywords: dict[str, object],
) -> PendingCall:
    if not (isinstance(server, str) and isinstance(tool, str)):
        raise TypeError("a server and a tool are named by strings")
    name = f"{server}.{tool}" if server else tool
    arguments = to_json(arguments_of(name, positional, keywords), "arguments")
    return PendingCall(name, request(server, tool, _engine.call_tool, (tool, arguments, form)))


def request(
    server: str, tool: str, start: Callable[..., int], details: tuple[str, ...]
) -> Generator[Any, Any, Any]:
    return unpack((yield from loop.reply_to(start(server, *details))), server, tool)


def ask(question: _engine.Question, **arguments: object) -> Any:
    given = {name: value for name, value in arguments.items() if value is not None}
    return unpack(_engine.ask(question, to_json(given, "arguments")), "", "")


def later(name: str, answer: Callable[[], object]) -> PendingCall:
    """Makes an answer that the host gives at once awaitable, like every other."""

    def steps() -> Generator[Any, Any, Any]:
        yield from ()
        return answer()

    return PendingCall(name, steps())


def arguments_of(
    name: str, positional: tuple[object, ...], keywords: dict[str, object]
) -> dict[str, object]:
    arguments: dict[str, object] = {}
    if positional and positional != (None,):
        if len(positional) > 1 or not isinstance(positional[0], Mapping):
            raise TypeError(f"`{name}` takes keyword arguments or one dict, not values by position")
        arguments.update(positional[0])
    for key, value in keywords.items():
        arguments[key[:-1] if key[-1:] == "_" and keyword.iskeyword(key[:-1]) else key] = value
    return arguments


def unpack(reply: _engine.Reply, server: str, tool: str) -> Any:
    if reply[0] == "text":
        return reply[1]
    if reply[0] == "failure":
        raise ToolError(*reply[1:])
    try:
        return decode_json(reply[1])
    except (ValueError, RecursionError) as error:
        raise ToolError(f"the result cannot be read: {error}", "failed", server, tool) from None
