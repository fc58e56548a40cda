"""Permission bits, which WASI lacks and the host's `system` interface has."""

import errno
import genericpath
import operator
import os
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import _engine

from . import patch, paths

FILE_MODE = 0o666
# The host takes the machine's own umask off, and does not tell it.
USUAL_UMASK = 0o022

_open, _mkdir, _entry_stat = os.open, os.mkdir, os.DirEntry.stat
# `None` until the script sets one.
_umask: int | None = None


def install() -> None:
    for function in (stat, lstat, fstat, chmod, fchmod, chown, access, umask, open, mkdir):
        paths.replace(function.__name__, function)
    os.supports_follow_symlinks.add(os.chmod)
    os.supports_fd.add(os.chmod)
    patch(os.DirEntry, stat=_stat_of_entry)
    # `exists`, `getsize` and their like have no use for the bits, which cost a call to the host.
    plain = {"stat": _plain_stat, "lstat": _plain_stat, "fstat": paths.native_fstat}
    patch(genericpath, os=SimpleNamespace(**(vars(os) | plain)))


def stat(path: Any, *, dir_fd: int | None = None, follow_symlinks: bool = True) -> os.stat_result:
    if isinstance(path, int):
        return fstat(path)
    return _with_bits(_plain_stat(path, dir_fd), paths.absolute(path, dir_fd))


def lstat(path: Any, *, dir_fd: int | None = None) -> os.stat_result:
    return stat(path, dir_fd=dir_fd)


def fstat(fd: int) -> os.stat_result:
    status, path = paths.native_fstat(fd), paths.of_descriptor(fd)
    return _with_bits(status, path) if path else status


def _stat_of_entry(entry: os.DirEntry[Any], *, follow_symlinks: bool = True) -> os.stat_result:
    return _with_bits(_entry_stat(entry), paths.absolute(entry.path))


def _plain_stat(path: Any, dir_fd: int | None = None) -> os.stat_result:
    paths.check_not_empty(path)
    return paths.native_stat(path, dir_fd=dir_fd)


def _with_bits(status: os.stat_result, path: str) -> os.stat_result:
    pickled: Any = status.__reduce__()  # The one view that has all the fields.
    (mode, *others), *by_name = pickled[1]
    return os.stat_result((mode | _bits(path), *others), *by_name)


def _bits(path: str) -> int:
    bits = _engine.file_mode(path)
    if isinstance(bits, str):
        raise paths.error(getattr(errno, bits), path)
    return bits


def chmod(path: Any, mode: int, *, dir_fd: int | None = None, follow_symlinks: bool = True) -> None:
    if failure := _engine.set_file_mode(
        paths.absolute(path, dir_fd), operator.index(mode) & 0o7777
    ):
        raise paths.error(getattr(errno, failure), path)


def fchmod(fd: int, mode: int) -> None:
    chmod(fd, mode)


def chown(path: Any, uid: int, gid: int, **options: Any) -> None:
    status = stat(path, **options)
    if uid not in (-1, status.st_uid) or gid not in (-1, status.st_gid):
        raise OSError(errno.EPERM, "the sandbox cannot change a file's owner", path)


def access(path: Any, mode: int, *, dir_fd: int | None = None, **_: object) -> bool:
    """Judges by the owner's bits, and by whether the folder is granted for writing."""
    try:
        path = paths.absolute(path, dir_fd)
        _plain_stat(path)
        if mode and mode & ~(_bits(path) >> 6):
            return False
    except OSError:
        return False
    return not mode & os.W_OK or _is_granted_for_writing(path)


def _is_granted_for_writing(path: str) -> bool:
    """Tries a change that cannot change anything."""
    try:
        if os.path.isdir(path):
            os.rmdir(f"{path}/.no such folder.")
        else:
            os.close(_open(path, os.O_WRONLY))
    except OSError as error:
        return error.errno == errno.ENOENT
    return True


def umask(mask: int, /) -> int:
    global _umask
    previous, _umask = _umask, operator.index(mask) & 0o777
    _restore_creation_mode()
    return USUAL_UMASK if previous is None else previous


def open(path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> int:
    whole = paths.absolute(path, dir_fd)

    def open_it() -> int:
        return _open(path, flags, mode, dir_fd=dir_fd)

    descriptor = create(whole, mode, open_it) if flags & os.O_CREAT else open_it()
    paths.note_opened(descriptor, whole)
    return descriptor


def mkdir(path: Any, mode: int = 0o777, *, dir_fd: int | None = None) -> None:
    create(paths.absolute(path, dir_fd), mode, lambda: _mkdir(path, mode, dir_fd=dir_fd))


def has_umask() -> bool:
    return _umask is not None


def create[T](path: str, mode: int, make: Callable[[], T]) -> T:
    """Has what `make` creates start with these bits, so that it is never open to more people."""
    mode &= 0o777 & ~(_umask or 0)
    # The script's umask may allow what the machine's takes off.
    needs_chmod = has_umask() and not os.path.exists(path)
    _engine.set_creation_mode(mode)
    try:
        made = make()
    finally:
        _restore_creation_mode()
    if needs_chmod:
        chmod(path, mode)
    return made


def _restore_creation_mode() -> None:
    _engine.set_creation_mode(None if _umask is None else FILE_MODE & ~_umask)
