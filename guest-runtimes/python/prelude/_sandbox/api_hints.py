"""Names the right way to reach a tool, when a script has guessed another."""

import re
import sys

from . import api, calls

_REAL_API = (
    "call a tool with `await servers.SERVER.TOOL(...)` or "
    '`await mcp.call("SERVER", "TOOL", {...})`, and find one with `await mcp.search(...)`'
)
_PATH = re.compile(r"(?<![\w.\"'/])servers(?:\.\w+(?:-\w+)*){1,2}")


def hint_for(error: BaseException, code: str) -> str | None:
    """`code` is the line that raised the error."""
    if isinstance(error, AttributeError | TypeError | KeyError) and (hint := _for_shadows(code)):
        return hint
    if isinstance(error, NameError | TypeError) and (hint := for_hyphens(code)):
        return hint
    match error:
        case AttributeError(name=str(name)) if error.obj is api.mcp:
            return _for_server(name, code) or _REAL_API
        case ImportError(name=str(name)) if name.partition(".")[0] == "mcp":
            return f"this `mcp` is not the SDK, and is already connected: {_REAL_API}"
        case NameError(name=str(name)):
            return _for_server(name, code)
    return None


def for_hyphens(code: str) -> str | None:
    for path in _PATH.findall(code):
        if "-" in path:
            return f"Python reads `-` as minus: write `{path.replace('-', '_')}`"
    return None


def _for_shadows(code: str) -> str | None:
    names = vars(sys.modules["__main__"])
    for name in ("servers", "mcp"):
        is_replaced = name in names and names[name] is not sys.modules.get(name)
        if is_replaced and re.search(rf"(?<![\w.]){name}[.\[]", code):
            return (
                f"`{name}` was assigned a `{type(names[name]).__name__}`, which hides the built-in "
                f"`{name}`: `import {name}` brings it back; give your variable another name"
            )
    return None


def _for_server(name: str, code: str) -> str | None:
    use = re.search(rf"\b{re.escape(name)}(\.\w+|\[[^]]*\])", code)
    if use and _letters(name) in map(_letters, _server_names()):
        return f"`{name}` is a server: write `await servers.{use[0]}(...)`"
    return None


def _server_names() -> list[str]:
    try:
        return list(calls.ask("list-servers"))
    except calls.ToolError:
        return []


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name)).lower()
