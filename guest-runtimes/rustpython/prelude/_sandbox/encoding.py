"""The JSON that a script sends to the host."""

import base64
import datetime
import json
import os
from collections.abc import Mapping
from collections.abc import Set as AbstractSet
from decimal import Decimal
from uuid import UUID

import _engine


def to_json(value: object) -> str:
    try:
        return _engine.encode_json(value, ",", ":", None, False, False) or _encode(value)
    except _HoldsDecimalError:
        pass
    return _encode_with_decimals(value)


def with_base64(content: object) -> object:
    """Content blocks, with the bytes of their `data` and `blob` as MCP wants them."""
    if isinstance(content, list | tuple):
        return [with_base64(block) for block in content]
    if not isinstance(content, Mapping):
        return content
    return {
        key: base64.b64encode(value).decode()
        if key in ("data", "blob") and isinstance(value, bytes | bytearray | memoryview)
        else with_base64(value)
        for key, value in content.items()
    }


class _HoldsDecimalError(Exception):
    """`json` can write a number only by way of `float`, which would lose digits."""


def _encode_with_decimals(value: object) -> str:
    if isinstance(value, Decimal):
        if not value.is_finite():
            raise ValueError(f"{value!r} is not a JSON number")
        return str(value)
    if isinstance(value, Mapping):
        members = (_key(key) + _encode_with_decimals(item) for key, item in value.items())
        return "{" + ",".join(members) + "}"
    if isinstance(value, list | tuple | AbstractSet):
        return "[" + ",".join(map(_encode_with_decimals, value)) + "]"
    return _encode(value)


def _key(key: object) -> str:
    """A key and its colon, by `json`'s rules for keys that are not strings."""
    return _encode({key: 0}).removeprefix("{").removesuffix("0}")


def _plain(value: object) -> object:
    """Values whose JSON form is beyond doubt."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, AbstractSet):
        return list(value)
    if isinstance(value, Decimal):
        raise _HoldsDecimalError
    raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")


_encode = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain
).encode
