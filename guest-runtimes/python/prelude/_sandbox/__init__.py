"""Everything that turns RustPython or CPython into the sandbox's Python. Start at `runner`."""

import sys

IS_CPYTHON = sys.implementation.name == "cpython"
# Where CPython's library is. RustPython's is frozen into it.
LIBRARY = "/engine/lib/python3.13"
PACKAGES = "/packages"


def repair() -> None:
    """Fills the gaps between the engine's standard library on WASI and CPython's on Linux."""
    from . import stdlib

    if IS_CPYTHON:
        from .cpython import install, install_early
    else:
        from .rustpython import install, install_early

    install_early()
    stdlib.install()
    install()
