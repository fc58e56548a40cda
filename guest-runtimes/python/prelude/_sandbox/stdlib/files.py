"""Files on WASI, which has no links, and the flush at the end of a run."""

import builtins
import contextlib
import errno
import io
import os
import weakref
from typing import IO, Any

import _engine

from . import modes, patch, patch_functions, paths, streams

_open, _utime, _fsync = io.open, os.utime, os.fsync
_written: weakref.WeakSet[IO[Any]] = weakref.WeakSet()


def install() -> None:
    patch_functions(builtins, open)
    patch_functions(io, open)
    paths.install()
    modes.install()
    for name, function in (("utime", utime), ("fsync", fsync), ("fdatasync", fsync)):
        paths.replace(name, function)
    patch(os, link=_no_links, symlink=_no_links)
    import tempfile

    tempfile.tempdir = "/tmp"


def open(file: Any, mode: str = "r", *args: Any, **options: Any) -> IO[Any]:
    opened: IO[Any] = streams.device(file, mode) or _open_file(file, mode, args, options)
    if mode.strip("rbt"):
        _written.add(opened)
    return opened


def _open_file(file: Any, mode: str, args: tuple[Any, ...], options: dict[str, Any]) -> IO[Any]:
    paths.check_not_empty(file)
    opened: IO[Any]
    if isinstance(file, int) or options.get("opener"):
        opened = _open(file, mode, *args, **options)
        return opened
    if modes.has_umask() and "r" not in mode:
        path = paths.absolute(file)
        opened = modes.create(path, modes.FILE_MODE, lambda: _open(file, mode, *args, **options))
    else:
        opened = _open(file, mode, *args, **options)
    paths.note_opened(opened.fileno(), file)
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


def utime(path: Any, *args: Any, **options: Any) -> None:
    paths.check_not_empty(path)
    _utime(paths.absolute(path) if isinstance(path, int) else path, *args, **options)


def fsync(fd: Any) -> None:
    _fsync(fd if isinstance(fd, int) else fd.fileno())


def _no_links(*_: object, **__: object) -> None:
    raise OSError(errno.ENOTSUP, "the sandbox has no links: copy the file instead")
