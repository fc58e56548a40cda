"""glibc's `strftime` in the C locale.

RustPython's own knows no zone, and returns the format itself if it dislikes any part of its input.
"""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Sequence
from datetime import date
from operator import itemgetter

TYPE_CHECKING = False  # `typing` must not be imported before `_thread` is repaired.
if TYPE_CHECKING:
    from typing import Any

# A field is read from the nine numbers of a time, which its zone's name and offset may follow.
type Field = Callable[[Sequence[Any]], int | str]

_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)

_SHORTHANDS = {
    "c": "%a %b %e %H:%M:%S %Y",
    "x": "%m/%d/%y",
    "X": "%H:%M:%S",
    "r": "%I:%M:%S %p",
    "D": "%m/%d/%y",
    "F": "%Y-%m-%d",
    "R": "%H:%M",
    "T": "%H:%M:%S",
    "h": "%b",
    "n": "\n",
    "t": "\t",
}
# Each directive's format specification, and its value. As in CPython, a zero date part means 1.
_FIELDS: dict[str, tuple[str, Field]] = {
    "Y": ("", itemgetter(0)),
    "C": ("02", lambda t: t[0] // 100),
    "y": ("02", lambda t: t[0] % 100),
    "m": ("02", lambda t: t[1] or 1),
    "d": ("02", lambda t: t[2] or 1),
    "e": ("2", lambda t: t[2] or 1),
    "H": ("02", itemgetter(3)),
    "k": ("2", itemgetter(3)),
    "I": ("02", lambda t: t[3] % 12 or 12),
    "l": ("2", lambda t: t[3] % 12 or 12),
    "M": ("02", itemgetter(4)),
    "S": ("02", itemgetter(5)),
    "j": ("03", lambda t: t[7] or 1),
    "u": ("", lambda t: t[6] + 1),
    "w": ("", lambda t: (t[6] + 1) % 7),
    "U": ("02", lambda t: (t[7] + 6 - (t[6] + 1) % 7) // 7),
    "W": ("02", lambda t: (t[7] + 6 - t[6]) // 7),
    "G": ("", lambda t: date(*t[:3]).isocalendar().year),
    "g": ("02", lambda t: date(*t[:3]).isocalendar().year % 100),
    "V": ("02", lambda t: date(*t[:3]).isocalendar().week),
    "s": ("", lambda t: int(time.mktime(time.struct_time(t[:9])))),
    "A": ("", lambda t: _DAYS[t[6]]),
    "a": ("", lambda t: _DAYS[t[6]][:3]),
    "B": ("", lambda t: _MONTHS[(t[1] or 1) - 1]),
    "b": ("", lambda t: _MONTHS[(t[1] or 1) - 1][:3]),
    "p": ("", lambda t: "AM" if t[3] < 12 else "PM"),
    "P": ("", lambda t: "am" if t[3] < 12 else "pm"),
    "Z": ("", itemgetter(9)),
    "z": ("", itemgetter(10)),
    "%": ("", lambda _: "%"),
}
_DIRECTIVE = re.compile(r"%([-_0^#]?)[EO]?(.)", re.DOTALL)
_MAX_TEMPLATES = 100
_templates: dict[str, tuple[str, list[Field]]] = {}


def formatted(format: str, moment: Sequence[int]) -> str:
    if format not in _templates:
        if len(_templates) >= _MAX_TEMPLATES:
            _templates.clear()
        _templates[format] = _template(format)
    template, fields = _templates[format]
    # A plain tuple is quicker to index than a `struct_time`.
    moment = (*moment, *_zone_of(moment)) if "z" in format or "Z" in format else moment[:]
    if not (0 <= moment[1] <= 12 and 0 <= moment[2] <= 31 and 0 <= moment[3] <= 23):
        raise ValueError("month, day or hour out of range")
    return template.format(*[field(moment) for field in fields])


def _zone_of(moment: Sequence[int]) -> tuple[Any, Any]:
    name, offset = getattr(moment, "tm_zone", None), getattr(moment, "tm_gmtoff", None) or 0
    if moment[8] < 0:
        return name or "", ""
    hours, minutes = divmod(abs(offset) // 60, 60)
    return name or time.tzname[moment[8] > 0], f"{'-' if offset < 0 else '+'}{hours:02}{minutes:02}"


def _template(format: str) -> tuple[str, list[Field]]:
    """Translates a format for `str.format`."""
    fields: list[Field] = []

    def placeholder(directive: re.Match[str]) -> str:
        flag, letter = directive.groups()
        if letter in _SHORTHANDS:
            return _DIRECTIVE.sub(placeholder, _SHORTHANDS[letter])
        if letter not in _FIELDS:
            return directive[0]
        padding, field = _FIELDS[letter]
        fields.append(
            (lambda t: str(field(t)).upper()) if flag in ("^", "#") and not padding else field
        )
        width = padding.lstrip("0")
        padding = {"-": "", "_": width, "0": width and f"0{width}"}.get(flag, padding)
        return f"{{:{padding}}}"

    return _DIRECTIVE.sub(placeholder, format.replace("{", "{{").replace("}", "}}")), fields
