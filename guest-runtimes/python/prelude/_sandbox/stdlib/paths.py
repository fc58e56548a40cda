"""Which file a path or a descriptor means. WASI reads "" as the working directory, and cannot name
a descriptor's file."""

import errno
import functools
import os
from collections.abc import Callable
from typing import Any

from . import patch

native_stat, native_fstat = os.stat, os.fstat
# For each descriptor, the working directory when it was opened, and its path from there.
_opened: dict[int, tuple[str, Any]] = {}


def install() -> None:
    for name in (
        "chdir",
        "listdir",
        "readlink",
        "remove",
        "rmdir",
        "scandir",
        "truncate",
        "unlink",
    ):
        replace(name, _refusing_empty(getattr(os, name)))
    for name in ("rename", "replace"):
        replace(name, _moving(getattr(os, name)))


def replace(name: str, function: Callable[..., Any]) -> None:
    """Replaces a function of `os`, also in the sets that tell what it supports."""
    replacement = staticmethod(function)
    for supported in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
        if getattr(os, name, None) in supported:
            supported.add(replacement)
    patch(os, **{name: replacement})


def error(number: int, path: object) -> OSError:
    name = os.fspath(path) if isinstance(path, os.PathLike) else path
    return OSError(number, os.strerror(number), name)


def check_not_empty(path: object) -> None:
    if not path and isinstance(path, str | bytes):
        raise error(errno.ENOENT, path)


def note_opened(descriptor: int, path: object) -> None:
    _opened[descriptor] = (os.getcwd(), path)


def absolute(path: Any, dir_fd: int | None = None) -> str:
    if isinstance(path, int):
        if known := of_descriptor(path):
            return known
        raise OSError(errno.ENOTSUP, "the sandbox cannot tell this descriptor's file: use its path")
    check_not_empty(path)
    name = os.fsdecode(path)
    if name.startswith("/"):
        return name
    return f"{os.getcwd() if dir_fd is None else absolute(dir_fd)}/{name}"


def of_descriptor(descriptor: int) -> str | None:
    """`None` if the file has been removed, or was not opened by `open` or `os.open`."""
    identity = native_fstat(descriptor).st_ino
    if descriptor in _opened:
        path = _opened_path(descriptor)
        if os.path.exists(path) and native_stat(path).st_ino == identity:
            return path
    return None


def _opened_path(descriptor: int) -> str:
    folder, path = _opened[descriptor]
    return os.path.normpath(os.path.join(folder, os.fsdecode(path)))


def _refusing_empty(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def check_and_call(*args: Any, **options: Any) -> Any:
        check_not_empty(args[0] if args else options.get("path"))
        return function(*args, **options)

    return check_and_call


def _moving(move: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(move)
    def move_and_follow(src: Any, dst: Any, **options: Any) -> None:
        check_not_empty(src)
        check_not_empty(dst)
        move(src, dst, **options)
        old = os.path.abspath(os.fsdecode(src))
        for descriptor in _opened:
            if _opened_path(descriptor) == old:
                note_opened(descriptor, dst)

    return move_and_follow
