"""Gives `sys.maxsize` its 64-bit value, since scripts use it as "more than any other number"."""

import csv
import itertools
import sys
from collections.abc import Iterable
from compression._common import _streams
from types import SimpleNamespace
from typing import Any

import _engine

from ..stdlib import patch, patch_functions

NATIVE_MAXSIZE = sys.maxsize

_new_islice = _engine.constructor_of(itertools.islice)
_set_field_size_limit = csv.field_size_limit


def install() -> None:
    patch(sys, maxsize=2**63 - 1)
    # The one library module that hands `sys.maxsize` to native code as a size.
    patch(_streams, sys=SimpleNamespace(maxsize=NATIVE_MAXSIZE))
    patch(itertools.islice, __new__=staticmethod(_create_islice))
    patch_functions(csv, field_size_limit)


def _create_islice(kind: type, iterable: Iterable[Any], /, *bounds: Any, **options: Any) -> object:
    return _new_islice(kind, iterable, *map(_clamped, bounds), **options)


def field_size_limit(new_limit: Any = None) -> int:
    old = _set_field_size_limit(*(() if new_limit is None else (_clamped(new_limit),)))
    return sys.maxsize if old == NATIVE_MAXSIZE else old


def _clamped(size: Any) -> Any:
    return NATIVE_MAXSIZE if type(size) is int and NATIVE_MAXSIZE < size <= sys.maxsize else size
