"""Fits RustPython's library to the 64-bit `sys.maxsize`."""

import itertools
from collections.abc import Iterable
from compression._common import _streams
from typing import Any

import _engine

from ..stdlib import patch, sizes

_new_islice = _engine.constructor_of(itertools.islice)


def install() -> None:
    sizes.install()
    sizes.keep_native(_streams)
    patch(itertools.islice, __new__=staticmethod(_create_islice))


def _create_islice(kind: type, iterable: Iterable[Any], /, *bounds: Any, **options: Any) -> object:
    return _new_islice(kind, iterable, *map(sizes.clamped, bounds), **options)
