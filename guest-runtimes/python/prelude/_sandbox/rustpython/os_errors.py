"""Gives `OSError` the numbers and texts of Linux, where `ENOENT` is 2 and not WASI's 44."""

from collections.abc import Callable

import _engine

from ..stdlib import errno_numbers, patch
from ..stdlib.errno_numbers import CLASSES, TO_LINUX

TYPE_CHECKING = False  # `typing` must not be imported before `_thread` is repaired.
if TYPE_CHECKING:
    from typing import Any

_new = _engine.constructor_of(OSError)
_errno, _strerror = vars(OSError)["errno"], vars(OSError)["strerror"]
_args = vars(BaseException)["args"]
_HEAP_TYPE = 1 << 9


def install() -> None:
    errno_numbers.install()
    # RustPython makes its own errors out of sight, so each is translated when it is first read.
    fields = {"errno": _errno, "strerror": _strerror, "args": _args}
    for name, field in fields.items():
        patch(OSError, **{name: property(_translating(field.__get__), field.__set__)})
    patch(OSError, __str__=_translating(OSError.__str__), __repr__=_translating(OSError.__repr__))
    patch(OSError, __init__=_initialise)
    for kind in {OSError, ConnectionError, *CLASSES.values()}:
        patch(kind, __new__=staticmethod(_create))


def _translating(read: Callable[[OSError], object]) -> Callable[[OSError], object]:
    def translate_and_read(error: OSError) -> object:
        number, text = _errno.__get__(error), _strerror.__get__(error)
        if isinstance(text, str) and text.endswith(mark := f" (os error {number})"):
            number, text = TO_LINUX.get(number, number), text.removesuffix(mark)
            _errno.__set__(error, number)
            _strerror.__set__(error, text)
            _args.__set__(error, (number, text))
        return read(error)

    return translate_and_read


def _create(kind: type[OSError], /, *args: Any, **options: Any) -> OSError:
    if _is_filled_by_init(kind):
        return _new(kind)
    if kind is not OSError or len(args) < 2 or not isinstance(args[0], int):
        return _new(kind, *args, **options)
    # The built-in constructor would choose the subclass by WASI's numbers.
    error = _new(CLASSES.get(args[0], OSError), None, *args[1:], **options)
    _errno.__set__(error, args[0])
    _args.__set__(error, (args[0], *_args.__get__(error)[1:]))
    return error


def _initialise(error: OSError, /, *args: Any, **options: Any) -> None:
    if _is_filled_by_init(type(error)):
        # Unlike `OSError` itself, a subclass stays what it is whatever the number.
        parsed = _new(ConnectionError, *args, **options)
        for name in ("args", "errno", "strerror", "filename", "filename2"):
            if (value := getattr(parsed, name)) is not None:
                getattr(OSError, name).__set__(error, value)


def _is_filled_by_init(kind: type[OSError]) -> bool:
    """CPython's rule, which RustPython stops following once `__new__` has been replaced."""
    return kind.__init__ is not _initialise and not any(
        base.__flags__ & _HEAP_TYPE and "__new__" in vars(base) for base in kind.__mro__
    )
