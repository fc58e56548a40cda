"""Fills the gaps between RustPython's standard library on WASI and CPython's on Linux."""

import sys
from collections.abc import Callable

import _engine


def install() -> None:
    # A module must be repaired before anything copies names out of it, hence these late imports.
    from . import os_errors

    os_errors.install()
    from . import clock

    clock.install()
    from . import threads

    threads.install()
    from . import files, streams

    streams.install()
    files.install()
    from . import pools, waits

    waits.install()
    pools.install()
    from . import sizes

    sizes.install()
    from . import delimiters, expat, fast_json, locales, sqlite, system, values, wording, zones

    sys.modules.update(pyexpat=expat, _sqlite3=sqlite)
    for repair in (delimiters, fast_json, locales, system, values, wording, zones):
        repair.install()


def patch(target: object, /, **attributes: object) -> None:
    """Sets attributes, even on a built-in type."""
    assign = _engine.set_type_attribute if isinstance(target, type) else setattr
    for name, value in attributes.items():
        assign(target, name, value)  # type: ignore[arg-type]


def patch_functions(module: object, /, *functions: Callable[..., object]) -> None:
    """Replaces built-in functions with static methods, which like them never bind `self`."""
    patch(module, **{function.__name__: staticmethod(function) for function in functions})
