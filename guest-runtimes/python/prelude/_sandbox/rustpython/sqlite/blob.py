"""`sqlite3.Blob`: a stored blob as a file of fixed size."""

import operator
import os
from collections.abc import Buffer
from typing import TYPE_CHECKING, Any, Self

import _sqlite_engine

from .errors import ProgrammingError

if TYPE_CHECKING:
    from .connection import Connection

__name__ = "sqlite3"  # What classes defined here call their module, and so what errors print.

_MAX_OFFSET = 2**31 - 1


class Blob:
    __iter__ = __contains__ = None

    _connection: Connection
    _blob: _sqlite_engine.Blob | None
    _offset = 0

    def __init__(self) -> None:
        raise TypeError("cannot create 'sqlite3.Blob' instances")

    @classmethod
    def _of(cls, connection: Connection, blob: _sqlite_engine.Blob) -> Self:
        self = cls.__new__(cls)
        self._connection, self._blob = connection, blob
        return self

    def _open(self) -> _sqlite_engine.Blob:
        self._connection._open()
        if self._blob is None:
            raise ProgrammingError("Cannot operate on a closed blob.")
        return self._blob

    def close(self) -> None:
        self._connection._open()
        self._blob = None

    def __enter__(self) -> Self:
        self._open()
        return self

    def __exit__(self, *_: object) -> None:
        self._open()
        self.close()

    def __len__(self) -> int:
        return self._open().size()

    def tell(self) -> int:
        self._open()
        return self._offset

    def seek(self, offset: int, origin: int = os.SEEK_SET, /) -> None:
        size = len(self)
        start = {os.SEEK_SET: 0, os.SEEK_CUR: self._offset, os.SEEK_END: size}.get(origin)
        if start is None:
            raise ValueError("'origin' should be os.SEEK_SET, os.SEEK_CUR, or os.SEEK_END")
        offset = start + operator.index(offset)
        if offset > _MAX_OFFSET:
            raise OverflowError("seek offset results in overflow")
        if not 0 <= offset <= size:
            raise ValueError("offset out of blob range")
        self._offset = offset

    def read(self, length: int = -1, /) -> bytes:
        left = len(self) - self._offset
        data = self._open().read(self._offset, left if length < 0 else min(length, left))
        self._offset += len(data)
        return data

    def write(self, data: Buffer, /) -> None:
        data = bytes(memoryview(data))
        if len(data) > len(self) - self._offset:
            raise ValueError("data longer than blob length")
        self._open().write(self._offset, data)
        self._offset += len(data)

    def __getitem__(self, key: int | slice) -> int | bytes:
        blob = self._open()
        if not isinstance(key, slice):
            return blob.read(self._position(key), 1)[0]
        positions = range(blob.size())[key]
        return blob.read(*_span(positions))[:: positions.step]

    def __setitem__(self, key: int | slice, value: Any) -> None:
        blob = self._open()
        if not isinstance(key, slice):
            position, byte = self._position(key), operator.index(value)
            if not 0 <= byte < 256:
                raise ValueError("byte must be in range(0, 256)")
            blob.write(position, bytes([byte]))
            return
        positions, data = range(blob.size())[key], contiguous(value)
        if len(data) != len(positions):
            raise IndexError("Blob slice assignment is wrong size")
        start, length = _span(positions)
        changed = bytearray(blob.read(start, length))
        changed[:: positions.step] = data
        blob.write(start, bytes(changed))

    def __delitem__(self, key: int | slice) -> None:
        self._open()
        kind = "slice" if isinstance(key, slice) else "item"
        raise TypeError(f"Blob doesn't support {kind} deletion")

    def _position(self, key: int) -> int:
        if not hasattr(key, "__index__"):
            raise TypeError("Blob indices must be integers")
        index, size = operator.index(key), len(self)
        if abs(index) >= 2**63:
            raise IndexError("cannot fit 'int' into an index-sized integer")
        if not -size <= index < size:
            raise IndexError("Blob index out of range")
        return index % size


def _span(positions: range) -> tuple[int, int]:
    """The start and the length of the shortest run of bytes that has them all."""
    if not positions:
        return 0, 0
    return min(positions[0], positions[-1]), abs(positions[-1] - positions[0]) + 1


def contiguous(data: Buffer) -> bytes:
    view = memoryview(data)
    if not view.c_contiguous:
        raise BufferError("memoryview: underlying buffer is not C-contiguous")
    return bytes(view)
