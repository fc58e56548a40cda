"""`zoneinfo`, on the zone data built into the engine."""

import io
import zoneinfo
from zoneinfo import _common

import _engine

from . import patch


def install() -> None:
    zoneinfo.reset_tzpath([])
    patch(_common, load_tzdata=_load)
    patch(zoneinfo, available_timezones=lambda: set(_engine.zone_names()))


def _load(key: str) -> io.BytesIO:
    data = _engine.zone_data(key)
    if data is None:
        raise zoneinfo.ZoneInfoNotFoundError(f"No time zone found with key {key}")
    return io.BytesIO(data)
