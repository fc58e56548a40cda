"""Built-in values that RustPython computes or prints differently from CPython."""

import builtins
from types import MappingProxyType

import _engine

from ..stdlib import patch


def install() -> None:
    patch(builtins, sum=_engine.sum)
    patch(MappingProxyType, __str__=lambda proxy: repr(proxy)[len("mappingproxy(") : -1])
