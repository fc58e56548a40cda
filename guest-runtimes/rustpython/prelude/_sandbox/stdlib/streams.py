"""`sys.stdout` and `sys.stderr`, unbuffered so that a trap loses nothing, and an empty stdin."""

import codecs
import io
import os
import sys
from collections.abc import Buffer, Callable

import _engine

from . import patch

TYPE_CHECKING = False  # `typing` must not be imported before `_thread` is repaired.
if TYPE_CHECKING:
    from typing import Any


def install() -> None:
    patch(
        sys,
        __stdin__=io.TextIOWrapper(io.BytesIO(), encoding="utf-8"),
        __stdout__=_Text("<stdout>", _engine.write_stdout),
        __stderr__=_Text("<stderr>", _engine.write_stderr),
    )
    restore()
    write_to_file = os.write

    def write(descriptor: int, data: Buffer, /) -> int:
        stream: Any = {1: sys.__stdout__, 2: sys.__stderr__}.get(descriptor)
        return int(stream.buffer.write(data)) if stream else write_to_file(descriptor, data)

    patch(os, write=write)


def restore() -> None:
    patch(sys, stdin=sys.__stdin__, stdout=sys.__stdout__, stderr=sys.__stderr__)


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

    def __init__(self, name: str, write: Callable[[str], int]) -> None:
        self.name = name
        self.buffer = _Bytes(write)
        patch(self, write=write)  # Spares every `print` a Python frame.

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
