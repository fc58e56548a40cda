"""The repairs that only CPython needs, and the libraries that only it has."""

import sys

from .. import LIBRARY


def install_early() -> None:
    """Comes before the repairs in `stdlib`."""
    sys.path = [LIBRARY, f"{LIBRARY}/site-packages"]
    from . import os_errors

    os_errors.install()


def install() -> None:
    # A module must be repaired before anything copies names out of it, hence these late imports.
    import _engine

    from ..stdlib import local_zone
    from . import key_derivation, libraries, sizes, threads

    _engine.set_local_zone(local_zone.offset_at)
    threads.install()
    key_derivation.install()
    # They learn the size of a pointer from `sys.maxsize`.
    libraries.load()
    sizes.install()
