"""`sqlite3.Connection`: transactions, callbacks and copies of a database."""

import functools
import os
import re
import time
import warnings
import weakref
from collections.abc import Buffer, Callable, Iterable, Iterator
from typing import Any, Self

import _sqlite_engine

from ...stdlib import clock, scheduler
from . import errors
from .blob import Blob, contiguous
from .constants import CONSTANTS, LEGACY_TRANSACTION_CONTROL
from .cursor import SPACE, Cursor
from .errors import DataError, OperationalError, ProgrammingError, error_for

__name__ = "sqlite3"  # What classes defined here call their module, and so what errors print.

_ONLY_SPACE = re.compile(SPACE.encode(), re.DOTALL)
_ISOLATION_LEVELS = ("", "DEFERRED", "IMMEDIATE", "EXCLUSIVE")
_BUSY, _LOCKED = CONSTANTS["SQLITE_BUSY"], CONSTANTS["SQLITE_LOCKED"]
_SQL_LENGTH = CONSTANTS["SQLITE_LIMIT_SQL_LENGTH"]
_FUNCTION_ARGUMENTS = CONSTANTS["SQLITE_LIMIT_FUNCTION_ARG"]
_LOCK_RETRY_NS = 5_000_000


def _soon_positional[F: Callable[..., None]](*names: str) -> Callable[[F], F]:
    """Warns when one of these parameters is passed by keyword."""

    def decorate(method: Any) -> Any:
        *others, last = map(repr, names)
        if others:
            listed = f"{', '.join(others)} and {last}"
            what, subject = f"arguments {listed}", f"Parameters {listed}"
        else:
            what, subject = f"argument {last}", f"Parameter {last}"
        message = (
            f"Passing keyword {what} to _sqlite3.Connection.{method.__name__}() "
            f"is deprecated. {subject} will become positional-only in Python 3.15."
        )

        @functools.wraps(method)
        def warn_and_call(*args: object, **options: object) -> None:
            if not options.keys().isdisjoint(names):
                warnings.warn(message, DeprecationWarning, stacklevel=2)
            method(*args, **options)

        return warn_and_call

    return decorate


class Connection:
    row_factory: Callable[[Cursor, tuple[Any, ...]], object] | None = None
    text_factory: Callable[[bytes], object] = str

    _database: _sqlite_engine.Database | None = None
    _why_unusable = "Base Connection.__init__ not called."
    _blobs: weakref.WeakSet[Blob] | None = None
    _incoming_backups = 0

    def __init__(
        self,
        database: str | bytes | os.PathLike[str],
        timeout: float = 5.0,
        detect_types: int = 0,
        isolation_level: str | None = "",
        check_same_thread: bool = True,
        factory: object = None,
        cached_statements: int = 128,
        uri: bool = False,
        *,
        autocommit: int = LEGACY_TRANSACTION_CONTROL,
    ) -> None:
        level, mode = _checked_level(isolation_level), _checked_mode(autocommit)
        if self._database:
            Connection.close(self)
            self.row_factory, self.text_factory = None, str
            self._why_unusable = Connection._why_unusable
        self._database = opened = _sqlite_engine.open(os.fsencode(database), error_for)
        self._timeout, self._detect_types = timeout, detect_types
        self._isolation_level, self._autocommit = level, mode
        # SQLite would seed its own generator from the clock, not from the run's seed.
        opened.create_function("random", 0, _random, False)
        opened.create_function("randomblob", 1, _random_blob, False)
        if mode is False:
            self._run_script("BEGIN")

    def _open(self) -> _sqlite_engine.Database:
        if self._database is None:
            raise ProgrammingError(self._why_unusable)
        return self._database

    def close(self) -> None:
        if self._database is None:
            if self._why_unusable is Connection._why_unusable:
                raise ProgrammingError(self._why_unusable)
            return
        if self._incoming_backups:
            raise ProgrammingError("Cannot close a database while a backup is writing to it.")
        for blob in list(self._blobs or ()):
            blob.close()
        database = self._database
        try:
            # SQLite would put this off, and keep its locks, while any cursor has rows left.
            if database.in_transaction():
                if self._autocommit is not False:
                    database.set_trace(None)
                database.set_authorizer(None)
                database.set_progress(None, 0)
                self._run_script("ROLLBACK")
        finally:
            self._database, self._why_unusable = None, "Cannot operate on a closed database."
            database.close()

    def _patiently[T](self, attempt: Callable[..., T], *arguments: object) -> T:
        """While another thread may hold a lock that is in the way, lets it run and tries again."""
        deadline = None
        while True:
            try:
                return attempt(*arguments)
            except OperationalError as error:
                if not scheduler.paused or getattr(error, "sqlite_errorcode", None) != _BUSY:
                    raise
                now = clock.now()
                deadline = deadline or now + clock.to_instant(self._timeout)
                if now >= deadline:
                    raise
            scheduler.block(scheduler.Wait(None, now + _LOCK_RETRY_NS))

    def _encode(self, sql: str) -> bytes:
        encoded = sql.encode()
        if len(encoded) > self._open().limit(_SQL_LENGTH, -1):
            raise DataError("query string is too large")
        return encoded + b"\0"

    def _prepare(self, sql: str, caller: str) -> _sqlite_engine.Statement | None:
        database = self._open()
        if not isinstance(sql, str):
            raise TypeError(f"{caller}() argument 1 must be str, not {type(sql).__name__}")
        encoded = self._encode(sql)
        if "\0" in sql:
            raise ProgrammingError("the query contains a null character")
        statement, end = self._patiently(database.prepare, encoded, 0)
        if end < len(encoded) - 1 and not _ONLY_SPACE.fullmatch(encoded[end:-1]):
            raise ProgrammingError("You can only execute one statement at a time.")
        return statement

    def _run_script(self, sql: str) -> None:
        encoded, start = self._encode(sql), 0
        while start < len(encoded) - 1:
            statement, start = self._patiently(self._open().prepare, encoded, start)
            if statement and self._patiently(statement.step):
                while statement.step():
                    pass

    def __call__(self, sql: str, /) -> _sqlite_engine.Statement | None:
        return self._prepare(sql, "Connection")

    def cursor(self, factory: Callable[[Connection], Cursor] = Cursor) -> Cursor:
        self._open()
        cursor = factory(self)
        if not issubclass(type(cursor), Cursor):
            raise TypeError(f"factory must return a cursor, not {type(cursor).__name__}")
        if self.row_factory is not None:
            cursor.row_factory = self.row_factory
        return cursor

    def execute(self, sql: str, parameters: Any = (), /) -> Cursor:
        return Connection.cursor(self).execute(sql, parameters)

    def executemany(self, sql: str, parameters: Iterable[Any], /) -> Cursor:
        return Connection.cursor(self).executemany(sql, parameters)

    def executescript(self, sql: str, /) -> Cursor:
        return Connection.cursor(self).executescript(sql)

    @property
    def isolation_level(self) -> str | None:
        self._open()
        return self._isolation_level

    @isolation_level.setter
    def isolation_level(self, level: str | None) -> None:
        self._isolation_level = _checked_level(level)
        if level is None:
            Connection.commit(self)

    @property
    def autocommit(self) -> int:
        self._open()
        return self._autocommit

    @autocommit.setter
    def autocommit(self, mode: int) -> None:
        self._autocommit = _checked_mode(mode)
        if mode is self.in_transaction:
            self._run_script("COMMIT" if mode else "BEGIN")

    @property
    def in_transaction(self) -> bool:
        return self._open().in_transaction()

    @property
    def total_changes(self) -> int:
        return self._open().total_changes()

    def commit(self) -> None:
        self._end_transaction("COMMIT")

    def rollback(self) -> None:
        self._end_transaction("ROLLBACK")

    def _end_transaction(self, how: str) -> None:
        if self.in_transaction and self._autocommit is not True:
            self._run_script(how)
        if self._autocommit is False:
            self._run_script("BEGIN")

    def _begin_implicitly(self) -> None:
        is_legacy = self._autocommit == LEGACY_TRANSACTION_CONTROL
        if is_legacy and self._isolation_level is not None and not self.in_transaction:
            self._run_script(f"BEGIN {self._isolation_level}")

    def __enter__(self) -> Self:
        self._open()
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is not None:
            self._end_transaction("ROLLBACK")
            return
        try:
            self._end_transaction("COMMIT")
        except errors.Error:
            self._end_transaction("ROLLBACK")
            raise

    @_soon_positional("name", "narg", "func")
    def create_function(
        self, name: str, narg: int, func: Callable[..., object], *, deterministic: bool = False
    ) -> None:
        self._check_arity("narg", narg)
        self._open().create_function(name, narg, func, bool(deterministic))

    @_soon_positional("name", "n_arg", "aggregate_class")
    def create_aggregate(self, name: str, n_arg: int, aggregate_class: type) -> None:
        self._check_arity("n_arg", n_arg)
        self._open().create_aggregate(name, n_arg, aggregate_class, False)

    def create_window_function(self, name: str, num_params: int, kind: type | None, /) -> None:
        self._check_arity("num_params", num_params)
        self._open().create_aggregate(name, num_params, kind, True)

    def _check_arity(self, parameter: str, arity: int) -> None:
        most = self._open().limit(_FUNCTION_ARGUMENTS, -1)
        if not -1 <= arity <= most:
            raise ProgrammingError(f"'{parameter}' must be between -1 and {most}, not {arity}")

    def create_collation(self, name: str, compare: Callable[[str, str], int] | None, /) -> None:
        if compare is not None and not callable(compare):
            raise TypeError("parameter must be callable")
        self._open().create_collation(name, compare)

    @_soon_positional("trace_callback")
    def set_trace_callback(self, trace_callback: Callable[[str], object] | None) -> None:
        self._open().set_trace(trace_callback)

    @_soon_positional("progress_handler")
    def set_progress_handler(self, progress_handler: Callable[[], object] | None, n: int) -> None:
        self._open().set_progress(progress_handler, n)

    @_soon_positional("authorizer_callback")
    def set_authorizer(self, authorizer_callback: Callable[..., int] | None) -> None:
        self._open().set_authorizer(authorizer_callback)

    def interrupt(self) -> None:
        self._open().interrupt()

    def getlimit(self, category: int, /) -> int:
        return self.setlimit(category, -1)

    def setlimit(self, category: int, limit: int, /) -> int:
        if (previous := self._open().limit(category, limit)) < 0:
            raise ProgrammingError("'category' is out of bounds")
        return previous

    def getconfig(self, option: int, /) -> bool:
        return self._open().configure(option, -1)

    def setconfig(self, option: int, enable: bool = True, /) -> None:
        if self._open().configure(option, bool(enable)) != bool(enable):
            raise OperationalError("Unable to set config")

    def blobopen(
        self, table: str, column: str, row: int, /, *, readonly: bool = False, name: str = "main"
    ) -> Blob:
        opened = self._open().open_blob(
            name=name, table=table, column=column, row=row, writable=not readonly
        )
        self._blobs = self._blobs or weakref.WeakSet()
        self._blobs.add(blob := Blob._of(self, opened))
        return blob

    def serialize(self, *, name: str = "main") -> bytes:
        if (image := self._open().serialize(name)) is None:
            raise OperationalError(f"unable to serialize '{name}'")
        return image

    def deserialize(self, data: Buffer, /, *, name: str = "main") -> None:
        self._open().deserialize(name, contiguous(data))

    def backup(
        self,
        target: Connection,
        *,
        pages: int = -1,
        progress: Callable[[int, int, int], object] | None = None,
        name: str = "main",
        sleep: float = 0.25,
    ) -> None:
        if not isinstance(target, Connection):
            kind = type(target).__name__
            raise TypeError(f"backup() argument 'target' must be sqlite3.Connection, not {kind}")
        if target is self:
            raise ValueError("target cannot be the same connection instance")
        if progress is not None and not callable(progress):
            raise TypeError("progress argument must be a callable")

        def report(code: int, remaining: int, total: int) -> None:
            if progress:
                progress(code, remaining, total)
            if code in (_BUSY, _LOCKED):
                # CPython would wait for ever, though nothing is left that could free the lock.
                if not scheduler.paused and not progress:
                    raise error_for(_BUSY, "database is locked")
                time.sleep(sleep)

        target._incoming_backups += 1
        try:
            self._open().copy_to(target._open(), name, pages or -1, report)
        finally:
            target._incoming_backups -= 1

    def iterdump(self, *, filter: str | None = None) -> Iterator[str]:
        from sqlite3.dump import _iterdump  # type: ignore[attr-defined]

        self._open()
        return _iterdump(self, filter=filter)  # type: ignore[no-any-return]


for _name, _kind in errors.BY_NAME.items():
    setattr(Connection, _name, _kind)


def _checked_level(level: object) -> str | None:
    if level is None:
        return None
    if not isinstance(level, str):
        raise TypeError("isolation_level must be str or None")
    if (upper := str.upper(level)) not in _ISOLATION_LEVELS or not level.isascii():
        raise ValueError(
            "isolation_level string must be '', 'DEFERRED', 'IMMEDIATE', or 'EXCLUSIVE'"
        )
    return upper


def _checked_mode(mode: int) -> int:
    if not isinstance(mode, bool) and mode != LEGACY_TRANSACTION_CONTROL:
        raise ValueError("autocommit must be True, False, or sqlite3.LEGACY_TRANSACTION_CONTROL")
    return mode


def _random() -> int:
    return int.from_bytes(os.urandom(8), signed=True)


def _random_blob(size: int) -> bytes:
    return os.urandom(max(1, size))
