"""Keeps runs from writing to the snapshot's objects, since each page that is written is copied.

CPython counts references inside each object, even when it only reads it, unless it is immortal.
"""

import gc
from types import CodeType

import _engine


def make_all() -> None:
    for tracked in gc.get_objects():
        _engine.make_immortal(tracked)
        _reach_from(tracked)


def _reach_from(holder: object) -> None:
    """The collector does not know of strings, numbers, code, or containers of only those."""
    parts = gc.get_referents(holder)
    if type(holder) is dict:
        parts += holder
    elif type(holder) is CodeType:
        parts += (holder.co_consts, holder.co_names)
    for part in parts:
        if not gc.is_tracked(part) and _engine.make_immortal(part):
            _reach_from(part)
