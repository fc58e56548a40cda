"""Switches the `n` format between the C locale and en-US."""

import re
from collections.abc import Callable
from typing import Any

from ..stdlib import patch

_FORMATTERS: dict[type, Callable[[Any, str], str]] = {int: int.__format__, float: float.__format__}


def set_digit_grouping(is_on: bool, /) -> None:
    for kind, plain in _FORMATTERS.items():
        patch(kind, __format__=_grouping(kind) if is_on else plain)


def _grouping(kind: type) -> Callable[[Any, str], str]:
    """The built-in `n` format knows only the C locale."""

    def __format__(number: Any, spec: str) -> str:
        spec = re.sub(r"(\.\d+)?n\Z", r",\1d" if kind is int else r",\1g", spec)
        return _FORMATTERS[kind](number, spec)

    return __format__
