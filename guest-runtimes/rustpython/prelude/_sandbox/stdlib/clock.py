"""The `time` module: always UTC, formatted as glibc does it, and asleep on the host's clock."""

import time
from collections.abc import Sequence

from . import patch

LAST_INSTANT = 2**63 - 1

_gmtime, _strftime = time.gmtime, time.strftime

# RustPython's `strftime` knows no zone, and has its own idea of the C locale.
_DIRECTIVES = {"c": "%a %b %e %H:%M:%S %Y", "x": "%m/%d/%y", "X": "%H:%M:%S", "r": "%I:%M:%S %p"}
_DIRECTIVES |= {"Z": "UTC", "z": "+0000"}


def install() -> None:
    patch(time, timezone=0, altzone=0, daylight=0, tzname=("UTC", "UTC"), tzset=lambda: None)
    patch(time, gmtime=gmtime, localtime=localtime, mktime=mktime, ctime=ctime, strftime=strftime)
    # The script has the processor to itself.
    patch(time, process_time=time.perf_counter, process_time_ns=time.perf_counter_ns)
    patch(time, thread_time=time.perf_counter, thread_time_ns=time.perf_counter_ns)


def to_instant(seconds: float) -> int:
    """A time on the monotonic clock, as the host counts it."""
    return max(0, round(seconds * 1e9)) if seconds < LAST_INSTANT / 1e9 else LAST_INSTANT


def gmtime(seconds: float | None = None, /) -> time.struct_time:
    return _broken_down(seconds, "GMT")


def localtime(seconds: float | None = None, /) -> time.struct_time:
    return _broken_down(seconds, "UTC")


def _broken_down(seconds: float | None, zone: str) -> time.struct_time:
    fields = _gmtime(int((time.time() if seconds is None else seconds) // 1))
    return time.struct_time((*fields[:8], 0, zone, 0))


def mktime(fields: Sequence[int], /) -> float:
    from datetime import date

    year, month, day, hour, minute, second = fields[:6]
    years, month_index = divmod(month - 1, 12)
    days = (date(year + years, month_index + 1, 1) - date(1970, 1, 1)).days + day - 1
    return float(((days * 24 + hour) * 60 + minute) * 60 + second)


def ctime(seconds: float | None = None, /) -> str:
    return strftime("%c", localtime(seconds))


def strftime(format: str, fields: time.struct_time | None = None, /) -> str:
    parts = format.split("%%")
    for letter, meaning in _DIRECTIVES.items():
        if f"%{letter}" in format:
            parts = [part.replace(f"%{letter}", meaning) for part in parts]
    return _strftime("%%".join(parts), time.struct_time(fields) if fields else localtime())
