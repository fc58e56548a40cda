"""The JSON that a script sends to the host. It says what the script's value said, or is refused."""

import base64
import datetime
import math
import os
from collections.abc import Mapping
from collections.abc import Set as AbstractSet
from decimal import Decimal
from typing import Any
from uuid import UUID

import _engine

from . import dataframes

# From here on a float cannot hold every integer.
FIRST_INEXACT_INTEGER = 2**53
# From here on a float with few digits is a measure, such as 6.02e23. No id has over 128 bits.
FIRST_MEASURE, LARGEST_ID = 1e21, 2**128

# The containers around a value, outermost first, each with the key that leads inwards.
type _Trail = tuple[tuple[object, object], ...]


def to_json(value: object, name: str) -> str:
    """`name` is what an error calls the whole value."""
    return _engine.encode_exactly(value) or _encoded(dataframes.plain_data(value), ((None, name),))


def _encoded(value: Any, trail: _Trail) -> str:
    if plain := _engine.encode_exactly(value):
        return plain
    match value:
        case str():
            return _string(value)
        case int():
            return int.__repr__(value)
        case float():
            return _float(value, trail)
        case Decimal():
            if not value.is_finite():
                raise _not_a_number(value, trail)
            return str(value)
        case bytes() | bytearray() | memoryview():
            return f'"{base64.b64encode(bytes(value)).decode()}"'
        case datetime.date() | datetime.time():
            return _string(value.isoformat())
        case UUID():
            return _string(str(value))
        case os.PathLike():
            return _string(os.fsdecode(value))
    if any(value is container for container, _ in trail):
        raise ValueError(f"`{_path(trail)}` contains itself, which JSON cannot: remove the cycle")
    if isinstance(value, Mapping):
        return _object(value, trail)
    if isinstance(value, list | tuple | AbstractSet):
        items = [_encoded(item, (*trail, (value, index))) for index, item in enumerate(value)]
        return f"[{','.join(items)}]"
    raise TypeError(
        f"Object of type {type(value).__name__} is not JSON serializable: "
        f"make `{_path(trail)}` a dict, a list, a string or a number"
    )


def _string(text: str) -> str:
    """Joins the halves of surrogate pairs, and replaces a half that is alone."""
    whole = str.encode(text, "utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return _engine.encode_exactly(whole) or ""


def _float(number: float, trail: _Trail) -> str:
    if not math.isfinite(number):
        raise _not_a_number(number, trail)
    text = float.__repr__(number)
    if _may_be_rounded(abs(number)):
        raise ValueError(
            f"`{_path(trail)}` is the float {text}, which is beyond 2**53 and has probably been "
            "rounded: keep it an `int` all the way (`int(text)`, `//`), "
            f'or pass `Decimal("{text}")` if these digits are meant'
        )
    return text


def _may_be_rounded(size: float) -> bool:
    if size < FIRST_MEASURE:
        return size >= FIRST_INEXACT_INTEGER
    return size <= LARGEST_ID and float(f"{size:.12g}") != size


def _not_a_number(number: object, trail: _Trail) -> ValueError:
    return ValueError(
        f"`{_path(trail)}` is {number}, which is not a JSON number: "
        "fix the calculation, or pass `None` or a string"
    )


def _object(members: Mapping[Any, object], trail: _Trail) -> str:
    keys: dict[str, object] = {}
    parts = []
    for key, item in members.items():
        name = _key(key, trail)
        if name in keys:
            raise ValueError(
                f"the keys {keys[name]!r} and {key!r} of `{_path(trail)}` are both {name} in "
                "JSON, so one value would be lost: rename one"
            )
        keys[name] = key
        parts.append(f"{name}:{_encoded(item, (*trail, (members, key)))}")
    return f"{{{','.join(parts)}}}"


def _key(key: object, trail: _Trail) -> str:
    """By `json`'s rules for keys that are not strings."""
    if isinstance(key, str):
        return _encoded(key, trail)
    if key is None or isinstance(key, int | float):
        return f'"{_encoded(key, (*trail, (None, key)))}"'
    raise TypeError(
        f"keys must be str, int, float, bool or None, not {type(key).__name__}: "
        f"make the keys of `{_path(trail)}` strings"
    )


def _path(trail: _Trail) -> str:
    return f"{trail[0][1]}" + "".join(f"[{key!r}]" for _, key in trail[1:])
