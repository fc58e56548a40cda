"""What the shared prelude takes from whichever engine runs it."""

from . import IS_CPYTHON

__all__ = ["decode_json", "parse", "set_digit_grouping"]

if IS_CPYTHON:
    from ast import parse
    from json import loads as decode_json

    from _engine import set_digit_grouping
else:
    from .rustpython.digit_grouping import set_digit_grouping
    from .rustpython.fast_json import decode as decode_json  # type: ignore[assignment]
    from .rustpython.surrogates import parse  # type: ignore[no-redef]
