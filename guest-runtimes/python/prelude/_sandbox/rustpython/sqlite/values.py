"""Python's values on their way into a statement, and out of it."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from _sqlite_engine import Statement

from .constants import PARSE_COLNAMES, PARSE_DECLTYPES
from .errors import OperationalError, ProgrammingError

__name__ = "sqlite3"  # What classes defined here call their module, and so what errors print.

type Converter = Callable[[bytes], object]


class PrepareProtocol: ...


adapters: dict[tuple[type, type], Callable[[Any], object]] = {}
converters: dict[str, Converter] = {}

_PLAIN_TYPES = (str, int, float, type(None))
_plain_types_have_adapters = False
_NO_DEFAULT = object()


def register_adapter(kind: type, adapter: Callable[[Any], object], /) -> None:
    global _plain_types_have_adapters
    adapters[kind, PrepareProtocol] = adapter
    _plain_types_have_adapters |= kind in _PLAIN_TYPES


def register_converter(name: str, converter: Converter, /) -> None:
    converters[name.upper()] = converter


def adapt(value: Any, protocol: Any = PrepareProtocol, default: Any = _NO_DEFAULT, /) -> Any:
    if adapter := adapters.get((type(value), protocol)):
        return adapter(value)
    for owner, name, argument in ((protocol, "__adapt__", value), (value, "__conform__", protocol)):
        if method := getattr(owner, name, None):
            try:
                adapted = method(argument)
            except TypeError:
                continue
            if adapted is not None:
                return adapted
    if default is _NO_DEFAULT:
        raise ProgrammingError("can't adapt")
    return default


def bind(statement: Statement, parameters: Any) -> None:
    if not _plain_types_have_adapters and statement.bind_plain(parameters):
        return
    names = statement.parameter_names()
    is_named = not isinstance(parameters, tuple | list) and isinstance(parameters, Mapping)
    if not is_named:
        if not hasattr(parameters, "__getitem__"):
            raise ProgrammingError("parameters are of unsupported type")
        if len(parameters) != len(names):
            raise ProgrammingError(
                "Incorrect number of bindings supplied. The current statement uses "
                f"{len(names)}, and there are {len(parameters)} supplied."
            )
    for position, name in enumerate(names, 1):
        if not is_named and name and not name.startswith("?"):
            raise ProgrammingError(
                f"Binding {position} ('{name}') is a named parameter, but you supplied a sequence "
                "which requires nameless (qmark) placeholders."
            )
        value = _named(parameters, name, position) if is_named else parameters[position - 1]
        if _plain_types_have_adapters or type(value) not in _PLAIN_TYPES:
            value = adapt(value, PrepareProtocol, value)
        if not statement.bind(position, value):
            raise ProgrammingError(
                f"Error binding parameter {position}: type '{_name(type(value))}' is not supported"
            )


def _named(parameters: Mapping[str, object], name: str | None, position: int) -> object:
    if name is None:
        raise ProgrammingError(
            f"Binding {position} has no name, but you supplied a dictionary (which has only names)."
        )
    try:
        return parameters[name[1:]]
    except LookupError:
        raise ProgrammingError(
            f"You did not supply a value for binding parameter :{name[1:]}."
        ) from None


def _name(kind: type) -> str:
    is_native_in_cpython = kind.__module__ in ("datetime", "decimal")
    return f"{kind.__module__}.{kind.__name__}" if is_native_in_cpython else kind.__name__


def detect_type(name: str, declared: str | None, how: int) -> tuple[str, Converter | None]:
    """A column's name without its `[type]`, and its converter."""
    kinds = []
    if how & PARSE_COLNAMES and (tag := re.search(r" ?\[(?:(.*?)\])?", name)):
        name, kinds = name[: tag.start()], [(tag[1] or "").upper()]
    if how & PARSE_DECLTYPES and declared:
        kinds.append(re.split("[ (]", declared.upper())[0])
    return name, next((converters[kind] for kind in kinds if kind in converters), None)


def read(statement: Statement, index: int, converter: Converter | None, text: Converter) -> object:
    if converter:
        raw = statement.cell_bytes(index)
        return None if raw is None else converter(raw)
    value, is_text = statement.cell(index)
    if not is_text:
        return value
    if text is not str:
        return text(value)
    try:
        return value.decode()
    except UnicodeDecodeError:
        column, shown = statement.columns()[index][0], value.decode(errors="replace")
        raise OperationalError(
            f"Could not decode to UTF-8 column '{column}' with text '{shown}'"
        ) from None
