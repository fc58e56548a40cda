"""The `time` module, on the host's clock and in the run's zone."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence
from datetime import date

import _engine

from .. import IS_CPYTHON
from . import local_zone, patch, patch_functions
from .strftime import formatted

LAST_INSTANT = 2**63 - 1
TICK_NS = 1000
# Or a loop that watches `loop.time()` would never end on a clock that only ticks.
MAX_HIDDEN_NS = 1_000_000

_EPOCH_DAY = date(1970, 1, 1).toordinal()
_DAYS_IN_400_YEARS = 146_097

_read_clock = time.monotonic_ns
_shown = _after_own_read = 0
# Counted only once the script has asked for its processor time.
_waited_ns: int | None = None


def install() -> None:
    local_zone.install()
    patch_functions(time, gmtime, localtime, mktime, asctime, ctime, strftime)
    patch_functions(time, process_time, process_time_ns)
    patch(time, thread_time=time.process_time, thread_time_ns=time.process_time_ns)
    if IS_CPYTHON:
        patch_functions(os, times)


def now() -> int:
    """The monotonic clock, caught up with the time that computing has taken.

    Only a read catches up, and each read also ticks. Those ticks are left out here, so that timers
    that are set together are due together, and at the times that a trace has for them.
    """
    global _shown, _after_own_read
    before = _engine.now()
    _read_clock()
    after = _engine.now()
    if after - before > TICK_NS:
        _shown = after
    elif before != _after_own_read or not 0 <= before - _shown < MAX_HIDDEN_NS:
        _shown = before
    _after_own_read = after
    return _shown


def sleep_until(deadline: int) -> None:
    _waiting(_engine.sleep, deadline)


def wait(deadline: int | None) -> tuple[int, _engine.Reply] | None:
    return _engine.wait(deadline) if _waited_ns is None else _waiting(_engine.wait, deadline)


def _waiting[D, T](wait: Callable[[D], T], deadline: D) -> T:
    global _waited_ns
    if _waited_ns is None:
        return wait(deadline)
    start = _read_clock()
    outcome = wait(deadline)
    _waited_ns += _engine.now() - start
    return outcome


def process_time_ns() -> int:
    """The script has the processor to itself whenever it is not waiting."""
    global _waited_ns
    _waited_ns = _waited_ns or 0
    return _read_clock() - _waited_ns


def process_time() -> float:
    return process_time_ns() / 1e9


def times() -> os.times_result:
    return os.times_result((process_time(), 0.0, 0.0, 0.0, time.monotonic()))


def to_instant(seconds: float) -> int:
    """A time on the monotonic clock, as the host counts it."""
    return max(0, round(seconds * 1e9)) if seconds < LAST_INSTANT / 1e9 else LAST_INSTANT


def gmtime(seconds: float | None = None, /) -> time.struct_time:
    return _broken_down(_whole(seconds), 0, False, "GMT")


def localtime(seconds: float | None = None, /) -> time.struct_time:
    whole = _whole(seconds)
    return _broken_down(whole, *local_zone.offset_at(whole))


def _whole(seconds: float | None) -> int:
    return int((time.time() if seconds is None else seconds) // 1)


def _broken_down(seconds: int, offset: int, is_dst: bool, zone: str) -> time.struct_time:
    days, rest = divmod(seconds + offset, 86_400)
    # The calendar repeats, which reaches the years that `date` cannot hold.
    cycles, days = divmod(days, _DAYS_IN_400_YEARS)
    year, month, day, _, _, _, weekday, yearday, _ = date.fromordinal(_EPOCH_DAY + days).timetuple()
    year += 400 * cycles
    if abs(year) >= 2**31:
        raise OverflowError("timestamp out of range for platform time_t")
    clock = (rest // 3600, rest // 60 % 60, rest % 60)
    return time.struct_time((year, month, day, *clock, weekday, yearday, int(is_dst), zone, offset))


def mktime(fields: Sequence[int], /) -> float:
    year, month, day, hour, minute, second = fields[:6]
    years, month_index = divmod(month - 1, 12)
    days = date(year + years, month_index + 1, 1).toordinal() - _EPOCH_DAY + day - 1
    wall = ((days * 24 + hour) * 60 + minute) * 60 + second
    return float(wall - local_zone.offset_of_wall_time(wall, fields[8]))


def asctime(fields: time.struct_time | None = None, /) -> str:
    return strftime("%c", fields)


def ctime(seconds: float | None = None, /) -> str:
    return asctime(localtime(seconds))


def strftime(format: str, fields: Sequence[int] | None = None, /) -> str:
    return formatted(format, localtime() if fields is None else fields)
