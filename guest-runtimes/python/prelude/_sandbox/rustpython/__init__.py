"""The repairs that only RustPython needs."""

import sys

import _engine


def install_early() -> None:
    """Comes before the repairs in `stdlib`."""
    from . import frozen, os_errors

    frozen.install()
    os_errors.install()
    sys.path = []


def install() -> None:
    # A module must be repaired before anything copies names out of it, hence these late imports.
    from ..stdlib import local_zone
    from . import sizes

    sizes.install()
    from . import expat, fast_json, sqlite, values, wide_ranges, wording

    sys.modules.update(pyexpat=expat, _sqlite3=sqlite)
    for repair in (fast_json, values, wide_ranges, wording):
        repair.install()
    _engine.set_local_zone(local_zone.offset_at)
    _engine.install_shortcuts()
