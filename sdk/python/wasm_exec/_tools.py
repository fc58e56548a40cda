"""The application's functions as tools."""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeVar, cast, overload

from ._signature import Signature

Function = TypeVar("Function", bound=Callable[..., Any])
MARKS = "_wasm_exec_marks"


@dataclass
class Tool:
    """A tool whose JSON Schema you already have. `run` gets the arguments as a dict, and may be async."""

    name: str
    description: str
    input_schema: Mapping[str, Any]
    run: Callable[[dict[str, Any]], object]
    _: KW_ONLY
    output_schema: Mapping[str, Any] | None = None
    read_only: bool = False
    needs_approval: bool = False

    def __post_init__(self) -> None:
        self._is_async = is_async(self.run)

    def _definition(self) -> dict[str, object]:
        return {
            "name": self.name,
            "description": self.description,
            "inputSchema": self.input_schema,
            "outputSchema": self.output_schema,
            "readOnly": self.read_only,
            "needsApproval": self.needs_approval,
        }


Servers = Mapping[str, Iterable[Tool | Callable[..., object]]]


@overload
def tool(
    function: Function, /, *, name: str | None = None, read_only: bool = ..., needs_approval: bool = ...
) -> Function: ...
@overload
def tool(
    *, name: str | None = None, read_only: bool = ..., needs_approval: bool = ...
) -> Callable[[Function], Function]: ...
def tool(
    function: Function | None = None,
    /,
    *,
    name: str | None = None,
    read_only: bool | None = None,
    needs_approval: bool | None = None,
) -> Function | Callable[[Function], Function]:
    """Marks a function, which can still be called as before. One that needs no mark is a tool without this.

    Args:
        name: What scripts call it, in place of its own name.
        read_only: It changes nothing, so a read-only run may call it, and a resume may call it again.
        needs_approval: The `approve` callback is asked before each call.
    """

    def mark(function: Function) -> Function:
        def call(*arguments: object, **keywords: object) -> object:
            return function(*arguments, **keywords)

        async def call_async(*arguments: object, **keywords: object) -> object:
            return await function(*arguments, **keywords)

        marked = functools.wraps(function, updated=())(call_async if is_async(function) else call)
        marks = {"name": name, "read_only": read_only, "needs_approval": needs_approval}
        setattr(marked, MARKS, {key: value for key, value in marks.items() if value is not None})
        return cast(Function, marked)

    return mark if function is None else mark(function)


def tools_of(functions: Iterable[Tool | Callable[..., object]]) -> list[Tool]:
    return [function if isinstance(function, Tool) else _from_function(function) for function in functions]


def is_async(function: object) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def _from_function(function: Callable[..., object]) -> Tool:
    if not callable(function):
        raise TypeError(f"a tool must be a function or a `Tool`, not {function!r}")
    layers = _layers(function)
    marks: dict[str, Any] = {}
    for layer in reversed(layers):
        marks |= getattr(type(layer).__call__, MARKS, {}) | getattr(layer, MARKS, {})
    name = marks.pop("name", None) or getattr(layers[-1], "__name__", "<object>")
    if name.startswith("<"):
        raise TypeError(f"{function!r} has no name; give it one with `tool(function, name=...)`")
    # What `partial` has fixed, such as a user's id, is not the script's to change.
    fixed = {keyword for layer in layers if isinstance(layer, functools.partial) for keyword in layer.keywords}
    signature = Signature(name, function, layers[-1], fixed)

    async def call_async(arguments: dict[str, Any]) -> object:
        return await signature.call(arguments)

    run = call_async if is_async(function) else signature.call
    return Tool(
        name, signature.description, signature.input_schema, run, output_schema=signature.output_schema, **marks
    )


def _layers(function: Callable[..., object]) -> list[Callable[..., object]]:
    """From the outermost decorator or `partial` to what was written."""
    inner = function.func if isinstance(function, functools.partial) else getattr(function, "__wrapped__", None)
    return [function, *_layers(inner)] if inner else [function]
