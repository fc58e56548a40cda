"""Values to and from JSON. What JSON cannot hold is an error, never a null or a `repr`."""

import base64
import dataclasses
import io
import json
import math
from collections.abc import Iterator, Mapping, Sequence, Set, ValuesView
from datetime import datetime
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any

from pydantic_core import PydanticSerializationError, from_json, to_json, to_jsonable_python

from ._errors import SandboxError

# Reading an integer takes more than linear time, so a script must not choose its length freely.
MAX_DIGITS = 100_000
# Python's own limit can be set as low as this.
SAFE_DIGITS = 640
_SCALARS = (str, int, type(None))


def decode(body: bytes) -> Any:
    try:
        try:
            return from_json(body)
        except ValueError:
            return json.loads(body, parse_int=_long_integer)
    except (ValueError, RecursionError) as error:
        raise SandboxError(f"Python cannot read a value of the script's: {error}") from None


def encode(value: object) -> bytes:
    return to_json(_plain(value))


def _long_integer(digits: str) -> int:
    if len(digits) > MAX_DIGITS:
        raise ValueError(f"an integer has more than {MAX_DIGITS:,} digits")
    if len(digits) <= SAFE_DIGITS:
        return int(digits)
    if digits.startswith("-"):
        return -_long_integer(digits[1:])
    half = len(digits) // 2
    return _long_integer(digits[:-half]) * int(10**half) + _long_integer(digits[-half:])


def _plain(value: object) -> object:
    if isinstance(value, _SCALARS) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, dict):
        entries = {key if type(key) is str else _key(key): _plain(item) for key, item in value.items()}
        if len(entries) < len(value):
            raise ValueError("two keys of a dict are the same as text")
        return entries
    if isinstance(value, (list, tuple)) or (isinstance(value, Iterator) and not isinstance(value, io.IOBase)):
        return [_plain(item) for item in value]
    return _plain(_simpler(value))


def _key(key: object) -> str:
    plain = _plain(key)
    if isinstance(plain, list | dict):
        raise TypeError(f"a `{type(key).__name__}` cannot be a key")
    return plain if isinstance(plain, str) else json.dumps(plain)


def _simpler(value: Any) -> object:
    """One step towards JSON."""
    if isinstance(value, type | io.IOBase):
        raise _no_form(value)
    if serializer := getattr(value, "__pydantic_serializer__", None):
        _refuse_nan(serializer.to_python(value, warnings=False))
        return serializer.to_python(value, mode="json", by_alias=True)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return base64.b64encode(value).decode()
    # The second is a database's row.
    if isinstance(value, Mapping) or (isinstance(value, Sequence) and hasattr(value, "keys")):
        entries = dict(value)
        if len(entries) < len(value):
            raise ValueError(f"a `{type(value).__name__}` has two columns of one name; rename one")
        return entries
    if isinstance(value, Sequence | Set | ValuesView):
        return list(value)
    _refuse_nan(value)
    try:
        return to_jsonable_python(value)
    except PydanticSerializationError:
        raise _no_form(value) from None


def _refuse_nan(value: object) -> None:
    """Pydantic would write null for a float that is not finite, and the year 1 for pandas' NaT."""
    if isinstance(value, dict):
        value = value.values()
    if isinstance(value, list | tuple | set | frozenset | ValuesView):
        for item in value:
            _refuse_nan(item)
    elif (isinstance(value, float | Decimal) and not Decimal(value).is_finite()) or (
        isinstance(value, datetime) and value != value
    ):
        raise ValueError(f"`{value}` has no JSON form")


def _no_form(value: object) -> TypeError:
    return TypeError(f"a `{type(value).__name__}` has no JSON form")
