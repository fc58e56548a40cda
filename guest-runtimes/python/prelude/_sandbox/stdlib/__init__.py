"""The repairs that both engines need, for what WASI lacks or the host does in its place."""

from collections.abc import Callable

import _engine


def install() -> None:
    # A module must be repaired before anything copies names out of it, hence these late imports.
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
    from . import locales, system, zones

    for repair in (locales, system, zones):
        repair.install()


def patch(target: object, /, **attributes: object) -> None:
    """Sets attributes, even on a built-in type."""
    assign = _engine.set_type_attribute if isinstance(target, type) else setattr
    for name, value in attributes.items():
        assign(target, name, value)  # type: ignore[arg-type]


def patch_functions(module: object, /, *functions: Callable[..., object]) -> None:
    """Replaces built-in functions with static methods, which like them never bind `self`."""
    patch(module, **{function.__name__: staticmethod(function) for function in functions})
