"""Gives `OSError` the numbers and texts of Linux, where `ENOENT` is 2 and not WASI's 44."""

import errno
import os
from collections.abc import Callable

import _engine

from ..stdlib import patch

TYPE_CHECKING = False  # `typing` must not be imported before `_thread` is repaired.
if TYPE_CHECKING:
    from typing import Any

# Linux's names for 1 to 40, then the others that scripts meet.
_FIRST_NAMES = """
    EPERM ENOENT ESRCH EINTR EIO ENXIO E2BIG ENOEXEC EBADF ECHILD EAGAIN ENOMEM EACCES EFAULT
    ENOTBLK EBUSY EEXIST EXDEV ENODEV ENOTDIR EISDIR EINVAL ENFILE EMFILE ENOTTY ETXTBSY EFBIG
    ENOSPC ESPIPE EROFS EMLINK EPIPE EDOM ERANGE EDEADLK ENAMETOOLONG ENOLCK ENOSYS ENOTEMPTY ELOOP
"""
_LINUX = {name: number for number, name in enumerate(_FIRST_NAMES.split(), 1)}
_LINUX |= {"EWOULDBLOCK": 11, "EOVERFLOW": 75, "EILSEQ": 84, "EOPNOTSUPP": 95, "ENOTSUP": 95}
_LINUX |= {"ECONNABORTED": 103, "ECONNRESET": 104, "ETIMEDOUT": 110, "ECONNREFUSED": 111}
_LINUX |= {"EALREADY": 114, "EINPROGRESS": 115, "EDQUOT": 122}

_WASI = {name: number for name, number in vars(errno).items() if name.startswith("E")}
# Any other error keeps a number of its own, clear of Linux's.
_RENUMBERED = {name: number + 200 for name, number in _WASI.items()} | _LINUX
_TO_LINUX = {number: _RENUMBERED[name] for name, number in _WASI.items()}
_TEXTS = {linux: os.strerror(wasi) for wasi, linux in _TO_LINUX.items()}
_CLASSES = {linux: type(OSError(wasi, "")) for wasi, linux in _TO_LINUX.items()}

_new = _engine.constructor_of(OSError)
_errno, _strerror = vars(OSError)["errno"], vars(OSError)["strerror"]
_args = vars(BaseException)["args"]


def install() -> None:
    patch(errno, **_RENUMBERED, errorcode={number: name for name, number in _RENUMBERED.items()})
    patch(os, strerror=lambda number: _TEXTS.get(number, f"Unknown error {number}"))
    # RustPython makes its own errors out of sight, so each is translated when it is first read.
    fields = {"errno": _errno, "strerror": _strerror, "args": _args}
    for name, field in fields.items():
        patch(OSError, **{name: property(_translating(field.__get__), field.__set__)})
    patch(OSError, __str__=_translating(OSError.__str__), __repr__=_translating(OSError.__repr__))
    patch(OSError, __new__=staticmethod(_create))


def _translating(read: Callable[[OSError], object]) -> Callable[[OSError], object]:
    def translate_and_read(error: OSError) -> object:
        number, text = _errno.__get__(error), _strerror.__get__(error)
        if isinstance(text, str) and text.endswith(mark := f" (os error {number})"):
            number, text = _TO_LINUX.get(number, number), text.removesuffix(mark)
            _errno.__set__(error, number)
            _strerror.__set__(error, text)
            _args.__set__(error, (number, text))
        return read(error)

    return translate_and_read


def _create(kind: type[OSError], /, *args: Any, **options: Any) -> OSError:
    if kind is not OSError or len(args) < 2 or not isinstance(args[0], int):
        return _new(kind, *args, **options)
    # The built-in constructor would choose the subclass by WASI's numbers.
    error = _new(_CLASSES.get(args[0], OSError), None, *args[1:], **options)
    _errno.__set__(error, args[0])
    _args.__set__(error, (args[0], *_args.__get__(error)[1:]))
    return error
