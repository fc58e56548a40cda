"""The `time` module: always UTC, and the same on every host."""

import time
from collections.abc import Sequence
from datetime import date

from . import patch, patch_functions
from .strftime import formatted

LAST_INSTANT = 2**63 - 1

_EPOCH_DAY = date(1970, 1, 1).toordinal()
_DAYS_IN_400_YEARS = 146_097


def install() -> None:
    patch(time, timezone=0, altzone=0, daylight=0, tzname=("UTC", "UTC"), tzset=lambda: None)
    patch_functions(time, gmtime, localtime, mktime, asctime, ctime, strftime)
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
    days, rest = divmod(int((time.time() if seconds is None else seconds) // 1), 86_400)
    # The calendar repeats, which reaches the years that `date` cannot hold.
    cycles, days = divmod(days, _DAYS_IN_400_YEARS)
    year, month, day, _, _, _, weekday, yearday, _ = date.fromordinal(_EPOCH_DAY + days).timetuple()
    year += 400 * cycles
    if abs(year) >= 2**31:
        raise OverflowError("timestamp out of range for platform time_t")
    clock = (rest // 3600, rest // 60 % 60, rest % 60)
    return time.struct_time((year, month, day, *clock, weekday, yearday, 0, zone, 0))


def mktime(fields: Sequence[int], /) -> float:
    year, month, day, hour, minute, second = fields[:6]
    years, month_index = divmod(month - 1, 12)
    days = date(year + years, month_index + 1, 1).toordinal() - _EPOCH_DAY + day - 1
    return float(((days * 24 + hour) * 60 + minute) * 60 + second)


def asctime(fields: time.struct_time | None = None, /) -> str:
    return strftime("%c", fields)


def ctime(seconds: float | None = None, /) -> str:
    return asctime(localtime(seconds))


def strftime(format: str, fields: Sequence[int] | None = None, /) -> str:
    return formatted(format, localtime() if fields is None else fields)
