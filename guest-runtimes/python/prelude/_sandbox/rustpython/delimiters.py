"""Refuses the `csv` delimiters and quotes that RustPython would silently cut down to one byte."""

import csv
from collections.abc import Callable
from typing import Any

from ..stdlib import patch


def install() -> None:
    patch(csv, reader=_checked(csv.reader), writer=_checked(csv.writer))


def _checked(make: Callable[..., object]) -> Callable[..., object]:
    def check_and_make(file: object, /, dialect: object = "excel", **options: Any) -> object:
        for name in ("delimiter", "quotechar", "escapechar"):
            mark = options.get(name, getattr(dialect, name, None))
            if isinstance(mark, str) and not mark.isascii():
                raise csv.Error(f"the {name} must be ASCII here: `replace` {mark!r} in the text")
        return make(file, dialect, **options)

    return staticmethod(check_and_make)
