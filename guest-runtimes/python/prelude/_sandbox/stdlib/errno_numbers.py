"""Gives `errno` the numbers of Linux, where `ENOENT` is 2 and not WASI's 44.

Each engine has its own way to put them into an `OSError`.
"""

import errno
import os

from .. import IS_CPYTHON
from . import patch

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
if IS_CPYTHON:
    # Its number is WASI's `EINTR`, on which CPython's buffered files would try again for ever.
    del _LINUX["EFBIG"]

_WASI = {name: number for name, number in vars(errno).items() if name.startswith("E")}
# Any other error keeps a number of its own, clear of Linux's.
_RENUMBERED = {name: number + 200 for name, number in _WASI.items()} | _LINUX
TO_LINUX = {number: _RENUMBERED[name] for name, number in _WASI.items()}
TEXTS = {linux: os.strerror(wasi) for wasi, linux in TO_LINUX.items()}
CLASSES = {linux: type(OSError(wasi, "")) for wasi, linux in TO_LINUX.items()}


def install() -> None:
    patch(errno, **_RENUMBERED, errorcode={number: name for name, number in _RENUMBERED.items()})
    patch(os, strerror=lambda number: TEXTS.get(number, f"Unknown error {number}"))
