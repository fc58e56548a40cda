"""`dateutil`, on the run's clock and the same zone data as `zoneinfo`."""

import io
import struct
import time
from collections.abc import Iterator
from datetime import tzinfo
from types import SimpleNamespace
from typing import Any
from zoneinfo import _zoneinfo  # type: ignore[attr-defined]

import dateutil.parser
import dateutil.tz
import dateutil.zoneinfo

import _engine

from ..stdlib import patch

# dateutil reads only the first version of TZif, whose times have 32 bits.
_FIRST_SECOND, _LAST_YEAR = -(2**31), 2037


def install() -> None:
    # The default parser would keep the snapshot's year, and read "1/2/24" as 1924.
    this_year = property(lambda _: time.localtime().tm_year, lambda *_: None)
    century = property(lambda info: info._year // 100 * 100, lambda *_: None)
    patch(dateutil.parser.parserinfo, _year=this_year, _century=century)
    patch(dateutil.tz.tz, TZFILES=[], TZPATHS=[])
    patch(dateutil.zoneinfo, get_zonefile_instance=lambda *_: SimpleNamespace(get=_zone))


def _zone(name: str, default: tzinfo | None = None) -> tzinfo | None:
    data = _engine.zone_data(name)
    if data is None:
        return default
    zone = _zoneinfo.ZoneInfo.from_file(io.BytesIO(data))
    found: tzinfo = dateutil.tz.tzfile(io.BytesIO(_first_version(zone)), filename=name)
    return found


def _first_version(zone: Any) -> bytes:
    changes = {max(second, _FIRST_SECOND): kind for second, kind in _changes(zone)}
    described = [
        _described(kind) for kind in (zone._tti_before or zone._tz_after, *changes.values())
    ]
    kinds = list(dict.fromkeys(described))
    records, names = b"", b""
    for offset, is_dst, name in kinds:
        records += struct.pack(">lbB", offset, is_dst, len(names))
        names += name.encode() + b"\0"
    header = struct.pack(">4s16x6l", b"TZif", 0, 0, 0, len(changes), len(kinds), len(names))
    seconds = struct.pack(f">{len(changes)}l", *changes)
    return header + seconds + bytes(map(kinds.index, described[1:])) + records + names


def _changes(zone: Any) -> Iterator[tuple[int, Any]]:
    """Each moment at which the offset changes: those on record, then those of the present rule."""
    last = _FIRST_SECOND
    for last, kind in zip(zone._trans_utc, zone._ttinfos, strict=True):
        if last < -_FIRST_SECOND:
            yield last, kind
    rule = zone._tz_after
    if not isinstance(rule, _zoneinfo._TZStr):
        return
    for year in range(time.gmtime(last).tm_year, _LAST_YEAR + 1):
        start, end = rule.transitions(year)
        both = {start - _described(rule.std)[0]: rule.dst, end - _described(rule.dst)[0]: rule.std}
        yield from ((second, both[second]) for second in sorted(both) if second > last)


def _described(kind: Any) -> tuple[int, bool, str]:
    return int(kind.utcoff.total_seconds()), bool(kind.dstoff), kind.tzname
