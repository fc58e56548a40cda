"""Files on WASI, which has no owners, modes or links, and the flush at the end of a run."""

import builtins
import contextlib
import errno
import io
import os
import weakref
from typing import IO, Any

import _engine

from . import patch, patch_functions, streams

_open = io.open
_written: weakref.WeakSet[IO[Any]] = weakref.WeakSet()


def install() -> None:
    patch_functions(builtins, open)
    patch_functions(io, open)
    patch_functions(os, access)
    patch(os, chmod=_check_exists, chown=_check_exists, umask=lambda _: 0o022)
    patch(os, link=_no_links, symlink=_no_links)
    import tempfile

    tempfile.tempdir = "/tmp"


def open(file: Any, mode: str = "r", *args: Any, **options: Any) -> IO[Any]:
    opened: IO[Any] = streams.device(file, mode) or _open(file, mode, *args, **options)
    if mode.strip("rbt"):
        _written.add(opened)
    return opened


def flush() -> bool:
    """Flushes the files that the script left open, and says whether there were any."""
    if not _written:
        return False
    left_open = False
    for file in list(_written):
        with contextlib.suppress(ValueError):  # Closed or detached.
            try:
                file.flush()
            except OSError as error:
                _engine.write_stderr(f"warning: cannot flush {file.name}: {error}\n")
            left_open = True
    return left_open


def access(path: Any, mode: int, **_: object) -> bool:
    """WASI shows no modes, so a read-only folder is found out only by writing to it."""
    return os.path.isdir(path) if mode & os.X_OK else os.path.exists(path)


def _check_exists(path: Any, *_: object, **__: object) -> None:
    os.stat(path)


def _no_links(*_: object, **__: object) -> None:
    raise OSError(errno.ENOTSUP, "the sandbox has no links: copy the file instead")
