"""Gives `sys.maxsize` its 64-bit value, since scripts use it as "more than any other number"."""

import csv
import functools
import sys
from typing import Any

from . import patch, patch_functions

NATIVE_MAXSIZE = sys.maxsize

_set_field_size_limit = csv.field_size_limit


def install() -> None:
    patch(sys, maxsize=2**63 - 1)
    patch_functions(csv, field_size_limit)


def keep_native(module: object) -> None:
    """For a module that hands `sys.maxsize` to native code as a size."""
    patch(module, sys=_NativeSys())


class _NativeSys:
    maxsize = NATIVE_MAXSIZE

    def __getattr__(self, name: str) -> object:
        return getattr(sys, name)


@functools.wraps(_set_field_size_limit)
def field_size_limit(new_limit: Any = ...) -> int:
    old = _set_field_size_limit(*(() if new_limit is ... else (clamped(new_limit),)))
    return sys.maxsize if old == NATIVE_MAXSIZE else old


def clamped(size: Any) -> Any:
    return NATIVE_MAXSIZE if type(size) is int and NATIVE_MAXSIZE < size <= sys.maxsize else size
