"""Refuses the `csv` delimiters and quotes that RustPython would silently cut down to one byte."""

import csv
import functools
from collections.abc import Callable
from typing import Any

from ..stdlib import patch_functions


def install() -> None:
    patch_functions(csv, *map(_checked, (csv.reader, csv.writer, csv.register_dialect)))


def _checked(make: Callable[..., object]) -> Callable[..., object]:
    @functools.wraps(make)
    def check_and_make(subject: object, /, *args: object, **options: Any) -> object:
        dialect = args[0] if args else options.get("dialect")
        for name in ("delimiter", "quotechar", "escapechar"):
            mark = options.get(name, getattr(dialect, name, None))
            if isinstance(mark, str) and not mark.isascii():
                raise csv.Error(f"the {name} must be ASCII here: `replace` {mark!r} in the text")
        return make(subject, *args, **options)

    return check_and_make
