"""Built-in values that RustPython computes, copies or prints differently from CPython."""

import builtins
import re
import reprlib
from collections import OrderedDict, abc
from types import MappingProxyType
from typing import Any

import _engine

from ..stdlib import patch


def install() -> None:
    patch(builtins, sum=_engine.sum)
    patch(MappingProxyType, __str__=lambda proxy: repr(proxy)[len("mappingproxy(") : -1])
    for kind in (re.Pattern, re.Match):
        patch(kind, __copy__=lambda self: self, __deepcopy__=lambda self, _: self)
    _keep_slots(set, "__reduce__")
    _keep_slots(frozenset, "__reduce__")
    _keep_slots(bytearray, "__reduce__")
    _keep_slots(bytearray, "__reduce_ex__")
    _complete_ordered_views()


def _keep_slots(kind: type, method: str) -> None:
    """A copy or a pickle of a subclass would have only what is in its `__dict__`."""
    reduce = getattr(kind, method)

    def reduce_with_state(self: object, *protocol: int) -> tuple[object, ...]:
        return *reduce(self, *protocol)[:2], self.__getstate__()

    patch(kind, **{method: reduce_with_state})


def _complete_ordered_views() -> None:
    @reprlib.recursive_repr()
    def show(view: Any) -> str:
        return f"{type(view).__name__}({list(view)!r})"

    empty: OrderedDict[object, object] = OrderedDict()
    keys, values, items = type(empty.keys()), type(empty.values()), type(empty.items())
    for view, interface in ((keys, abc.KeysView), (values, abc.ValuesView), (items, abc.ItemsView)):
        interface.register(view)
        patch(view, __repr__=show)
    comparisons = ("__eq__", "__lt__", "__le__", "__gt__", "__ge__")
    for view in (keys, items):
        patch(view, **{name: getattr(abc.Set, name) for name in comparisons})
