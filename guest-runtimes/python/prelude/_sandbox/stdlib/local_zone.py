"""The run's time zone, as the C library would hold it. The host is asked at its first use."""

import io
import os
import re
import struct
import time
from datetime import UTC, datetime, timedelta, tzinfo

import _engine

from . import patch

_VARIABLES = ("timezone", "altzone", "daylight", "tzname")
_EPOCH = datetime(1970, 1, 1)
# `datetime` holds the years 1 to 9999. Beyond them, a zone's offset is that of the nearest.
_FIRST_SECOND, _LAST_SECOND = -62_135_000_000, 253_402_000_000
_YEAR_SECONDS = 31_557_600
_RULE_WITHOUT_DATES = r"(?:<.*?>|[A-Za-z]+)[-+\d:]+(?:<.*?>|[A-Za-z]+)[-+\d:]*"

# There is no host to ask before the snapshot.
_machine_name: str | None = "UTC"
_name: str | None = None
_zone: tzinfo = UTC


def install() -> None:
    patch(time, __getattr__=_variable, tzset=tzset)
    _choose("UTC")


def forget() -> None:
    """Makes the next use ask the host."""
    global _machine_name, _name
    _machine_name = _name = None
    for name in _VARIABLES:
        delattr(time, name)


def tzset() -> None:
    """Follows `TZ`, if the script has set it."""
    _choose(os.environ.get("TZ", _machines()).removeprefix(":") or "UTC")


def offset_at(seconds: int) -> tuple[int, bool, str]:
    """The seconds east of UTC, whether that is daylight saving time, and what it is called."""
    zone = _current()
    if zone is UTC:
        return 0, False, "UTC"
    local = zone.fromutc(_moment(seconds, zone))
    return _offset(local), bool(local.dst()), local.tzname() or ""


def offset_of_wall_time(seconds: int, is_dst: int) -> int:
    """As `mktime` reads a wall time, which may be one that is skipped or that comes twice."""
    zone = _current()
    if zone is UTC:
        return 0
    first = _moment(seconds, zone)
    if is_dst < 0:
        return _offset(first)
    for local in (first, first.replace(fold=1)):
        if bool(local.dst()) == bool(is_dst):
            return _offset(local)
    # The flag contradicts the date, and wins: the nearest time of its kind gives the offset.
    for weeks in range(1, 53):
        for direction in (-1, 1):
            offset, is_dst_then, _ = offset_at(seconds + direction * weeks * 7 * 86_400)
            if is_dst_then == bool(is_dst):
                return offset
    return _offset(first) + (3600 if is_dst else -3600)


def _moment(seconds: int, zone: tzinfo) -> datetime:
    held = min(max(seconds, _FIRST_SECOND), _LAST_SECOND)
    return (_EPOCH + timedelta(0, held)).replace(tzinfo=zone)


def _offset(local: datetime) -> int:
    return int((local.utcoffset() or timedelta()).total_seconds())


def _current() -> tzinfo:
    if _name is None:
        _choose(_machines())
    return _zone


def _machines() -> str:
    global _machine_name
    if _machine_name is None:
        _machine_name = _engine.time_zone()
    return _machine_name


def _choose(name: str) -> None:
    global _name, _zone
    if name == _name:
        return
    _zone, _name = _load(name), name
    for variable in _VARIABLES:
        vars(time).pop(variable, None)
    if _zone is UTC:
        patch(time, timezone=0, altzone=0, daylight=0, tzname=("UTC", "UTC"))


def _variable(name: str) -> object:
    """As in CPython, these describe this year's January and July."""
    if name not in _VARIABLES:
        raise AttributeError(f"module 'time' has no attribute '{name}'", name=name, obj=time)
    if _current() is not UTC:
        january = int(time.time()) // _YEAR_SECONDS * _YEAR_SECONDS
        winter, summer = offset_at(january), offset_at(january + _YEAR_SECONDS // 2)
        if winter[0] > summer[0]:
            winter, summer = summer, winter
        patch(time, timezone=-winter[0], altzone=-summer[0], tzname=(winter[2], summer[2]))
        patch(time, daylight=int(winter[0] != summer[0]))
    return vars(time)[name]


def _load(name: str) -> tzinfo:
    if name in ("UTC", "Etc/UTC"):
        return UTC
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo.from_file(io.BytesIO(_engine.zone_data(name) or _zone_file(name)))
    except ValueError:
        raise ValueError(
            f"no time zone is called {name!r}: use an IANA name such as 'Europe/Paris'"
        ) from None


def _zone_file(rule: str) -> bytes:
    """A TZif file that has no history, and ends with a POSIX `TZ` rule."""
    if re.fullmatch(_RULE_WITHOUT_DATES, rule):
        rule += ",M3.2.0,M11.1.0"  # What the C library assumes.
    block = b"TZif2" + struct.pack(">15x6l", 0, 0, 0, 0, 1, 1) + struct.pack(">lbbx", 0, 0, 0)
    return block + block + f"\n{rule}\n".encode()
