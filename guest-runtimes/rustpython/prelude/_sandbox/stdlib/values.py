"""Built-in values that RustPython computes or prints differently from CPython."""

import builtins
from collections.abc import Callable, Iterable
from types import MappingProxyType
from typing import Any

import _engine

from . import patch


def install() -> None:
    patch(builtins, sum=_engine.sum)
    patch(MappingProxyType, __str__=lambda proxy: repr(proxy)[len("mappingproxy(") : -1])
    for kind in (set, frozenset):
        patch(kind, __repr__=_set_printer(kind, kind.__repr__))


def _set_printer(kind: type, plain_repr: Callable[[Any], str]) -> Callable[[Any], str]:
    def __repr__(members: Any) -> str:
        is_exact = bool(type(members) is kind)
        if all(type(member) is int for member in members) and is_exact:
            members = kind(_in_hash_order(members))
        return plain_repr(members)

    return __repr__


def _in_hash_order(numbers: Iterable[int]) -> list[int]:
    """Sets here keep insertion order, but readers expect `{1, 2, 3}`: this is CPython's layout."""
    table: list[int | None] = [None] * 8
    for count, number in enumerate(numbers, 1):
        _place(number, table)
        if count * 5 >= (len(table) - 1) * 3:
            old, table = table, [None] * (1 << (count * 4).bit_length())
            for member in old:
                if member is not None:
                    _place(member, table)
    return [member for member in table if member is not None]


def _place(number: int, table: list[int | None]) -> None:
    start = jumble = hash(number) % 2**64
    while True:
        start %= len(table)
        for slot in range(start, start + (10 if start + 9 < len(table) else 1)):
            if table[slot] is None:
                table[slot] = number
                return
        jumble >>= 5
        start = start * 5 + 1 + jumble
