"""Has the host check a script's plain calls, so that a mistake in the last stops the first.

The engine finds the calls whose failure would end the script (`engine/src/survey`). In what it
hands over, `...` stands for any key or value that is not literal.
"""

from __future__ import annotations

import builtins
from typing import Any

import _engine

from . import api, calls

_API_NAMES = ("servers", "mcp", "call_mcp_tool")
# Attributes of `servers` that are not servers.
_NOT_SERVERS = ("mcp", "ToolError", "call_mcp_tool")


def refusal(text: str, names: dict[str, object]) -> tuple[int, str] | None:
    """The line and the message, if the script must not run. `names` are its globals."""
    if "servers" not in text and "mcp" not in text:
        return None
    for name in _API_NAMES:
        if name in names and names[name] is not getattr(builtins, name):
            return None
    sites, compared = _engine.survey(text)
    planned = []
    for line, callee, positional, keywords in sites:
        call = _planned(line, callee, positional, keywords)
        if call and not (compared and _is_tested_for(call[1], call[2], compared)):
            planned.append(call)
    return _engine.check(planned) if planned else None


def _planned(
    line: int, callee: tuple[str, ...], positional: tuple[Any, ...], keywords: dict[Any, Any]
) -> _engine.PlannedCall | None:
    if callee[0] == "servers":
        server, tool = callee[1:3]
        # `from servers.fs.read import read` names the tool twice.
        is_plain = len(callee) == 3 or callee[3:] == (tool,)
        if not is_plain or server in _NOT_SERVERS or server[:2] == "__" or tool[:2] == "__":
            return None
    else:
        # A spread may hold the server's name, and decides whether `args` stands alone.
        if ... in keywords and (not positional or "args" in keywords or "arguments" in keywords):
            return None
        try:
            server, tool, positional, keywords = api.named_call(positional, keywords)
        except TypeError:
            return None
        if not (isinstance(server, str) and isinstance(tool, str)):
            return None
        # A computed second argument may be the tool's name.
        if not server and positional[:1] == (...,) and not tool.startswith("mcp__"):
            return None
        # Whether this is a parameter or the whole of the arguments depends on its value.
        if not positional and ... in (keywords.get("args"), keywords.get("arguments")):
            positional, keywords = (...,), {}
    arguments = _arguments(positional, keywords)
    if arguments is None:
        return None
    if all_literal := _engine.encode_exactly(arguments):
        return line, server, tool, all_literal, [], False
    has_more = ... in arguments
    arguments.pop(..., None)
    literals = {key: value for key, value in arguments.items() if _engine.encode_exactly(value)}
    computed = [key for key in arguments if key not in literals]
    return line, server, tool, _engine.encode_exactly(literals) or "{}", computed, has_more


def _arguments(positional: tuple[Any, ...], keywords: dict[Any, Any]) -> dict[Any, Any] | None:
    """What would be sent, or `None` if the call would raise before that."""
    has_spread = ... in keywords
    keywords.pop(..., None)
    if positional == (...,):
        positional = ({...: ...},)
    elif positional and isinstance(positional[0], dict) and (has_spread or ... in positional[0]):
        # A spread may replace any value of the dict.
        positional = (dict.fromkeys(positional[0], ...), *positional[1:])
    try:
        arguments: dict[Any, Any] = calls.arguments_of("", positional, keywords)
    except TypeError:
        return None
    if has_spread:
        arguments[...] = ...
    return arguments


def _is_tested_for(server: str, tool: str, compared: list[str]) -> bool:
    names = {_letters(name) for name in (server, tool, *tool.split("__")) if name}
    return any(_letters(text) in names for text in compared)


def _letters(name: str) -> str:
    return name.replace("-", "").replace("_", "").lower()
