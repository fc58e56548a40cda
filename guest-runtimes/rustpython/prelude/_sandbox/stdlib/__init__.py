"""Fills the gaps between RustPython's standard library on WASI and CPython's on Linux."""

import sys


def install() -> None:
    # Each step repairs modules that the later ones import.
    from . import streams

    streams.install()
    from . import clock

    clock.install()
    from . import threads

    threads.install()
    from . import files, system

    files.install()
    system.install()
    from . import expat, sqlite, zones

    sys.modules.update(pyexpat=expat, _sqlite3=sqlite)
    zones.install()


def patch(target: object, /, **attributes: object) -> None:
    for name, value in attributes.items():
        setattr(target, name, value)
