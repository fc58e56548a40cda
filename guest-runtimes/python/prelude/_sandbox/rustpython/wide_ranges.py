"""Compiles a class such as `[\\x80-\\uffff]` at once, where `re` would visit each character."""

from re import _compiler, _constants  # type: ignore[attr-defined]
from typing import Any

from ..stdlib import patch

_WIDE_RANGE = 1024
# The matcher tries the members in turn, so a class of more is worth its table.
_MAX_MEMBERS = 16

_optimize = _compiler._optimize_charset


def install() -> None:
    patch(_compiler, _optimize_charset=_optimize_charset)


def _optimize_charset(
    members: list[tuple[object, Any]], is_cased: Any = None, to_lower: Any = None, fixes: Any = None
) -> Any:
    if to_lower is None and len(members) <= _MAX_MEMBERS:
        for kind, bounds in members:
            if kind is _constants.RANGE and bounds[1] - bounds[0] > _WIDE_RANGE:
                return members, False
    return _optimize(members, is_cased, to_lower, fixes)
