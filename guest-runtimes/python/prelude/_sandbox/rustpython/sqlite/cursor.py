"""`sqlite3.Cursor`, which runs statements and reads their rows, and `sqlite3.Row`."""

import operator
import re
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Self

from _sqlite_engine import Statement

from . import values
from .constants import LEGACY_TRANSACTION_CONTROL
from .errors import ProgrammingError

if TYPE_CHECKING:
    from .connection import Connection

__name__ = "sqlite3"  # What classes defined here call their module, and so what errors print.

# Possessive, or a comment could end early and pass its last word for a statement's first.
SPACE = r"(?:[ \t\n\f\r]+|--[^\n]*|/\*.*?(?:\*/|\Z))*+"
_WRITE = re.compile(f"{SPACE}(?:insert|update|delete|replace)", re.DOTALL | re.IGNORECASE)
_IN_USE = "Recursive use of cursors not allowed."
_CLOSED = "Cannot operate on a closed cursor."


class Cursor:
    arraysize = 1
    description: tuple[tuple[Any, ...], ...] | None = None
    lastrowid: int | None = None
    row_factory: Callable[[Cursor, tuple[Any, ...]], object] | None = None
    rowcount = -1

    # Why it cannot be used now.
    _refusal: str | None = "Base Cursor.__init__ not called."
    # It stands on a row that has not been fetched yet.
    _statement: Statement | None = None
    _writes = False
    # One for each column, or none at all if no column has one.
    _converters: tuple[values.Converter | None, ...] = ()

    def __init__(self, connection: Connection, /) -> None:
        if not hasattr(type(connection), "_prepare"):
            kind = type(connection).__name__
            raise TypeError(f"Cursor() argument 1 must be sqlite3.Connection, not {kind}")
        if self._refusal is _IN_USE:
            raise ProgrammingError(_IN_USE)
        self.connection = connection
        self._refusal = self._statement = None

    def _check(self) -> None:
        if self._refusal:
            raise ProgrammingError(self._refusal)
        self.connection._open()

    def execute(self, sql: str, parameters: Any = (), /) -> Self:
        self._run(sql, (parameters,), is_many=False)
        self.lastrowid = self.connection._open().last_row_id()
        return self

    def executemany(self, sql: str, parameters: Iterable[Any], /) -> Self:
        self._run(sql, parameters, is_many=True)
        return self

    def executescript(self, sql: str, /) -> Self:
        self._check()
        if not isinstance(sql, str):
            raise TypeError(f"executescript() argument must be str, not {type(sql).__name__}")
        if "\0" in sql:
            raise ValueError("embedded null character")
        if self.connection.autocommit == LEGACY_TRANSACTION_CONTROL:
            self.connection._end_transaction("COMMIT")
        self.connection._run_script(sql)
        return self

    def _run(self, sql: str, batches: Iterable[Any], is_many: bool) -> None:
        self._check()
        connection = self.connection
        self._statement, self.description, self.rowcount = None, None, -1
        self._refusal = _IN_USE
        try:
            statement = connection._prepare(sql, "executemany" if is_many else "execute")
            if is_many and (statement is None or statement.is_read_only()):
                raise ProgrammingError("executemany() can only execute DML statements.")
            if statement is None:
                return
            self._writes = writes = _WRITE.match(sql) is not None
            if writes:
                connection._begin_implicitly()
            changes = 0
            for parameters in batches:
                values.bind(statement, parameters)
                has_row = connection._patiently(statement.step)
                while has_row and is_many:
                    has_row = statement.step()
                if has_row:
                    self._statement = statement
                elif writes:
                    changes += connection._open().changes()
            self._describe(statement)
            self.rowcount = changes if writes else -1
        finally:
            # A traceback keeps this frame, and a statement that is kept may hold a lock.
            self._refusal = statement = None

    def _describe(self, statement: Statement) -> None:
        columns, self._converters = statement.columns(), ()
        if not columns:
            return
        if how := self.connection._detect_types:
            names, converters = zip(
                *(values.detect_type(*column, how) for column in columns), strict=True
            )
            self._converters = converters if any(converters) else ()
        else:
            names = tuple([name for name, _ in columns])
        self.description = tuple([(name, None, None, None, None, None, None) for name in names])

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if rows := self._take(1):
            return rows[0]
        raise StopIteration

    def fetchone(self) -> Any:
        rows = self._take(1)
        return rows[0] if rows else None

    def fetchmany(self, size: int | None = None) -> list[Any]:
        size = operator.index(self.arraysize if size is None else size)
        if size < 0:
            raise ValueError("value must be positive")
        return self._take(size)

    def fetchall(self) -> list[Any]:
        return self._take(-1)

    def _take(self, count: int) -> list[Any]:
        self._check()
        if self._statement is None:
            return []
        self._refusal = _IN_USE
        try:
            rows = self._read(self._statement, count)
        finally:
            self._refusal = None
        make = self.row_factory
        return [make(self, row) for row in rows] if make else rows

    def _read(self, statement: Statement, count: int) -> list[tuple[Any, ...]]:
        text = self.connection.text_factory
        is_plain = text is str and not self._converters
        rows: list[tuple[Any, ...]] = []
        while count:
            rows.append((is_plain and statement.row()) or self._convert(statement, text))
            count -= 1
            # A statement that has ended or failed would start again at its next step.
            self._statement = None
            if not statement.step():
                if self._writes:
                    self.rowcount += self.connection._open().changes()
                break
            self._statement = statement
        return rows

    def _convert(self, statement: Statement, text: values.Converter) -> tuple[Any, ...]:
        converters = self._converters or (None,) * len(self.description or ())
        return tuple([values.read(statement, n, each, text) for n, each in enumerate(converters)])

    def close(self) -> None:
        if self._refusal is not _CLOSED:
            self._check()
        self._refusal, self._statement = _CLOSED, None

    def setinputsizes(self, *_: object) -> None:
        """The DB-API requires it, and SQLite has no use for it."""

    setoutputsize = setinputsizes


class Row:
    __slots__ = ("_description", "_values")

    def __init__(self, cursor: Cursor, values: tuple[Any, ...], /) -> None:
        if not issubclass(type(cursor), Cursor):
            raise TypeError(f"Row() argument 1 must be sqlite3.Cursor, not {type(cursor).__name__}")
        self._description = cursor.description or ()
        self._values = values

    def keys(self) -> list[str]:
        return [column[0] for column in self._description]

    def __getitem__(self, key: str | int | slice) -> Any:
        if not isinstance(key, str):
            if not isinstance(key, slice) and not hasattr(key, "__index__"):
                raise IndexError("Index must be int or string")
            return self._values[key]
        if not self._description:
            raise IndexError(f"No item with key {key!r}")
        # As in SQL, only ASCII letters are the same in either case.
        folded = key.lower() if key.isascii() else None
        for column, value in zip(self._description, self._values, strict=False):
            name = column[0]
            if name == key or (name.lower() == folded and name.isascii()):
                return value
        raise IndexError("No item with that key")

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Row):
            return NotImplemented
        return (self._description, self._values) == (other._description, other._values)

    def __hash__(self) -> int:
        return hash((self._description, self._values))
