"""`sys.stdout` and `sys.stderr`, unbuffered so that a trap loses nothing, and an empty stdin."""

import codecs
import contextlib
import io
import os
import sys
from collections.abc import Buffer, Callable
from typing import Any

import _engine

from . import patch


def install() -> None:
    patch(
        sys,
        __stdin__=io.TextIOWrapper(io.BytesIO(), encoding="utf-8"),
        __stdout__=_Text("<stdout>", 1, _engine.write_stdout),
        __stderr__=_Text("<stderr>", 2, _engine.write_stderr),
    )
    restore()
    write_to_file = os.write

    def write(descriptor: int, data: Buffer, /) -> int:
        stream: Any = {1: sys.__stdout__, 2: sys.__stderr__}.get(descriptor)
        return int(stream.buffer.write(data)) if stream else write_to_file(descriptor, data)

    patch(os, write=write)


def restore() -> None:
    """Undoes a script's redirection, without losing what a wrapper of its own still holds."""
    for stream in (sys.stdout, sys.stderr):
        if type(stream) is not _Text:
            with contextlib.suppress(Exception):
                stream.flush()
    sys.stdin, sys.stdout, sys.stderr = sys.__stdin__, sys.__stdout__, sys.__stderr__


def watch(on_write: Callable[[], object]) -> None:
    """Reports all later output. It slows `print`, and lasts as long as the interpreter."""

    def reporting(write: Callable[[str], int]) -> Callable[[str], int]:
        def report_and_write(text: str) -> int:
            on_write()
            return write(text)

        return report_and_write

    stream: Any
    for stream in (sys.__stdout__, sys.__stderr__):
        stream.write = stream.buffer._write_text = reporting(stream.write)


def device(file: object, mode: str) -> Any:
    """The stream that a script means by a descriptor or a name in `/dev`, if it means one."""
    stream: Any
    match file:
        case 0 | "/dev/stdin" | "/dev/null" if "r" in mode:
            return io.BytesIO() if "b" in mode else io.StringIO()
        case "/dev/null":
            stream = _Text("/dev/null", -1, len)
        case 1 | "/dev/stdout":
            stream = sys.__stdout__
        case 2 | "/dev/stderr":
            stream = sys.__stderr__
        case _:
            return None
    return stream.buffer if "b" in mode else stream


class _Stream:
    mode = "w"

    def writable(self) -> bool:
        return True

    def close(self) -> None:
        """Stays open: a wrapper closes what it wraps when dropped, and a session goes on."""


class _Text(_Stream, io.TextIOBase):
    encoding = "utf-8"
    errors = "replace"
    line_buffering = write_through = True

    def __init__(self, name: str, descriptor: int, write: Callable[[str], int]) -> None:
        self.name = name
        self._descriptor = descriptor
        self.buffer = _Bytes(write)
        patch(self, write=write)  # Spares every `print` a Python frame.

    def fileno(self) -> int:
        return self._descriptor

    def reconfigure(self, **_: object) -> None:
        """Output is always UTF-8 and unbuffered, which is what scripts ask for with this."""


class _Bytes(_Stream, io.BufferedIOBase):
    def __init__(self, write: Callable[[str], int]) -> None:
        self._write_text = write
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def write(self, data: Buffer, /) -> int:
        chunk = bytes(memoryview(data))
        self._write_text(self._decoder.decode(chunk))
        return len(chunk)
