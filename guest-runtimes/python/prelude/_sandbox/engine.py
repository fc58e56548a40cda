"""What the rest of the prelude has each engine do in its own way."""

from . import IS_CPYTHON

__all__ = ["decode_json", "parse"]

if IS_CPYTHON:
    from ast import parse
    from json import loads as decode_json
else:
    from .rustpython.fast_json import decode as decode_json  # type: ignore[assignment]
    from .rustpython.surrogates import parse  # type: ignore[no-redef]
