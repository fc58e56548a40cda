"""Fits CPython's libraries to the 64-bit `sys.maxsize`."""

import importlib
import itertools
from collections.abc import Iterable
from typing import Any

import _engine

from ..stdlib import sizes


def install() -> None:
    sizes.install()
    for name in ("_compression", "numpy._core.arrayprint", "numpy._core.strings"):
        sizes.keep_native(importlib.import_module(name))
    _engine.intercept_calls(itertools.islice, _create_islice)


def _create_islice(iterable: Iterable[Any], /, *bounds: Any, **options: Any) -> object:
    return type.__call__(itertools.islice, iterable, *map(sizes.clamped, bounds), **options)
