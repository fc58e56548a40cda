"""Gives `OSError` the numbers of Linux."""

import _engine

from ..stdlib import errno_numbers
from ..stdlib.errno_numbers import CLASSES, TEXTS, TO_LINUX

_construct = type.__call__


def install() -> None:
    errno_numbers.install()
    _engine.intercept_calls(OSError, _create)


def _create(*args: object, **options: object) -> object:
    if len(args) < 2 or not isinstance(number := args[0], int):
        return _construct(OSError, *args, **options)
    # C code is told from Python code by the text that it gives with the number.
    if number in TO_LINUX and args[1] == TEXTS[TO_LINUX[number]]:
        number = TO_LINUX[number]
    # Given the number, the constructor would choose a subclass as if it were WASI's.
    error = _construct(CLASSES.get(number, OSError), None, *args[1:], **options)
    error.errno, error.args = number, (number, *error.args[1:])
    return error
