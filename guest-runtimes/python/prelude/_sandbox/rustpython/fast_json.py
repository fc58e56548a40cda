"""Tries the engine's fast paths first, whenever `json` is used without hooks."""

import json
from typing import Any

import _engine

from ..stdlib import patch

_decode, _encode = json.JSONDecoder.decode, json.JSONEncoder.encode
_iterencode = json.JSONEncoder.iterencode


def install() -> None:
    # This is the decoder that `json.loads` uses when it is given no options.
    patch(vars(json)["_default_decoder"], decode=decode)
    patch(json.JSONEncoder, encode=_encode_fast, iterencode=_iterencode_fast)


def decode(text: str) -> Any:
    value = _engine.decode_json(text)
    return _decode(_plain_decoder, text) if value is NotImplemented else value


_plain_decoder = json.JSONDecoder()


def _encoded(encoder: json.JSONEncoder, value: object) -> str | None:
    indent = " " * encoder.indent if isinstance(encoder.indent, int) else encoder.indent
    separators = encoder.item_separator, encoder.key_separator
    return _engine.encode_json(
        value, *separators, indent, bool(encoder.ensure_ascii), bool(encoder.sort_keys)
    )


def _encode_fast(self: json.JSONEncoder, o: object) -> str:
    is_plain = type(self).iterencode is _iterencode_fast
    return (is_plain and _encoded(self, o)) or _encode(self, o)


def _iterencode_fast(self: json.JSONEncoder, o: object, _one_shot: bool = False) -> Any:
    """`json.dump` comes here. RustPython would take it through a generator written in Python."""
    text = None if _one_shot else _encoded(self, o)
    return iter([text]) if text else _iterencode(self, o, _one_shot)
