"""`_sqlite3`: CPython's DB-API layer, on the engine's SQLite. Queries are not lazy."""

import itertools
import os
import re
from collections.abc import Buffer, Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import _sqlite_engine

from ..stdlib import clock, scheduler
from .sqlite_errors import (
    CONSTANTS,
    DatabaseError,
    DataError,
    Error,
    IntegrityError,
    InterfaceError,
    InternalError,
    NotSupportedError,
    OperationalError,
    ProgrammingError,
    Warning,
    error_for,
)

__all__ = [
    "LEGACY_TRANSACTION_CONTROL",
    "PARSE_COLNAMES",
    "PARSE_DECLTYPES",
    "Connection",
    "Cursor",
    "DataError",
    "DatabaseError",
    "Error",
    "IntegrityError",
    "InterfaceError",
    "InternalError",
    "NotSupportedError",
    "OperationalError",
    "PrepareProtocol",
    "ProgrammingError",
    "Row",
    "Warning",
    "adapters",
    "complete_statement",
    "connect",
    "converters",
    "register_adapter",
    "register_converter",
    "sqlite_version",
    "threadsafety",
]
__all__ += list(CONSTANTS)
globals().update(CONSTANTS)
__name__ = "sqlite3"  # What classes defined here call their module, and so what errors print.

sqlite_version = _sqlite_engine.version()
complete_statement = _sqlite_engine.is_complete
threadsafety = 3
PARSE_DECLTYPES, PARSE_COLNAMES = 1, 2
LEGACY_TRANSACTION_CONTROL = -1


class PrepareProtocol: ...


_FIRST_WORD = re.compile(r"(?:\s+|--[^\n]*|/\*.*?\*/)*(\w*)", re.DOTALL)
_ISOLATION_LEVELS = ("", "DEFERRED", "IMMEDIATE", "EXCLUSIVE")
_BUSY = CONSTANTS["SQLITE_BUSY"]
_LOCK_RETRY_NS = 5_000_000
_WRITES = {"insert", "update", "delete", "replace"}
_STORED_AS_IS = {str, int, float, bytes, bool, type(None)}

adapters: dict[tuple[type, type], Callable[[Any], object]] = {}
converters: dict[str, Callable[[bytes], object]] = {}
_needs_no_adapter = set(_STORED_AS_IS)


def register_adapter(kind: type, adapter: Callable[[Any], object], /) -> None:
    adapters[kind, PrepareProtocol] = adapter
    _needs_no_adapter.discard(kind)


def register_converter(name: str, converter: Callable[[bytes], object], /) -> None:
    converters[name.upper()] = converter


def connect(database: Any, *args: Any, factory: Any = None, **options: Any) -> Any:
    return (factory or Connection)(database, *args, **options)


class Connection:
    row_factory: Callable[[Cursor, tuple[Any, ...]], object] | None = None
    text_factory: Callable[[bytes], object] = str

    def __init__(
        self,
        database: str | os.PathLike[str],
        timeout: float = 5.0,
        detect_types: int = 0,
        isolation_level: str | None = "",
        check_same_thread: bool = True,
        cached_statements: int = 128,
        uri: bool = False,
        *,
        autocommit: int = LEGACY_TRANSACTION_CONTROL,
    ) -> None:
        self._database: _sqlite_engine.Database | None
        self._database = _sqlite_engine.open(os.fsdecode(database), error_for)
        self._timeout = timeout
        self._detect_types = detect_types
        self._autocommit = LEGACY_TRANSACTION_CONTROL
        self.isolation_level = isolation_level
        self.autocommit = autocommit
        # SQLite would seed its own generator from the clock, not from the run's seed.
        self.create_function("random", 0, lambda: int.from_bytes(os.urandom(8), signed=True))
        self.create_function("randomblob", 1, lambda size: os.urandom(max(1, size)))

    def _open(self) -> _sqlite_engine.Database:
        if self._database is None:
            raise ProgrammingError("Cannot operate on a closed database.")
        return self._database

    def _patiently[T](self, attempt: Callable[[], T]) -> T:
        """While another thread may hold a lock that is in the way, lets it run and tries again."""
        deadline = None
        while True:
            try:
                return attempt()
            except OperationalError as error:
                if not scheduler.paused or getattr(error, "sqlite_errorcode", None) != _BUSY:
                    raise
                now = clock.now()
                deadline = deadline or now + clock.to_instant(self._timeout)
                if now >= deadline:
                    raise
            scheduler.block(scheduler.Wait(None, now + _LOCK_RETRY_NS))

    def _control(self, sql: str) -> None:
        self._patiently(lambda: self._open().execute_script(sql))

    @property
    def isolation_level(self) -> str | None:
        return self._isolation_level

    @isolation_level.setter
    def isolation_level(self, level: str | None) -> None:
        if level is None:
            self.commit()
        elif not isinstance(level, str):
            raise TypeError("isolation_level must be str or None")
        elif (level := level.upper()) not in _ISOLATION_LEVELS:
            raise ValueError(
                "isolation_level string must be '', 'DEFERRED', 'IMMEDIATE', or 'EXCLUSIVE'"
            )
        self._isolation_level = level

    @property
    def autocommit(self) -> int:
        return self._autocommit

    @autocommit.setter
    def autocommit(self, mode: int) -> None:
        if not isinstance(mode, bool) and mode != LEGACY_TRANSACTION_CONTROL:
            raise ValueError(
                "autocommit must be True, False, or sqlite3.LEGACY_TRANSACTION_CONTROL"
            )
        self._autocommit = mode
        if mode is self.in_transaction:
            self._control("COMMIT" if mode else "BEGIN")

    @property
    def in_transaction(self) -> bool:
        return self._open().in_transaction()

    @property
    def total_changes(self) -> int:
        return self._open().total_changes()

    def cursor(self, factory: Callable[[Connection], Cursor] | None = None) -> Cursor:
        self._open()
        cursor = (factory or Cursor)(self)
        cursor.row_factory = self.row_factory
        return cursor

    def execute(self, sql: str, parameters: Any = (), /) -> Cursor:
        return self.cursor().execute(sql, parameters)

    def executemany(self, sql: str, parameters: Iterable[Any], /) -> Cursor:
        return self.cursor().executemany(sql, parameters)

    def executescript(self, sql: str, /) -> Cursor:
        return self.cursor().executescript(sql)

    def commit(self) -> None:
        self._end_transaction("COMMIT")

    def rollback(self) -> None:
        self._end_transaction("ROLLBACK")

    def _end_transaction(self, how: str) -> None:
        if self.in_transaction and self._autocommit is not True:
            self._control(how)
        if self._autocommit is False:
            self._control("BEGIN")

    def _begin_implicitly(self) -> None:
        is_legacy = self._autocommit == LEGACY_TRANSACTION_CONTROL
        if is_legacy and self._isolation_level is not None and not self.in_transaction:
            self._open().execute_script(f"BEGIN {self._isolation_level}")

    def close(self) -> None:
        self._database = None

    def __enter__(self) -> Self:
        self._open()
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is not None:
            self.rollback()
            return
        try:
            self.commit()
        except Error:
            self.rollback()
            raise

    def create_function(
        self, name: str, narg: int, func: Callable[..., object], *, deterministic: bool = False
    ) -> None:
        self._open().create_function(name, narg, func, deterministic)

    def create_aggregate(self, name: str, n_arg: int, aggregate_class: type) -> None:
        self._open().create_aggregate(name, n_arg, aggregate_class)

    def create_collation(self, name: str, compare: Callable[[str, str], int], /) -> None:
        self._open().create_collation(name, compare)

    def create_window_function(self, name: str, num_params: int, aggregate_class: type, /) -> None:
        self._open().create_window_function(name, num_params, aggregate_class)

    def set_trace_callback(self, trace_callback: Callable[[str], object] | None) -> None:
        self._open().set_trace(trace_callback)

    def set_progress_handler(self, progress_handler: Callable[[], object] | None, n: int) -> None:
        self._open().set_progress(progress_handler and (lambda: bool(progress_handler())), n)

    def set_authorizer(self, authorizer_callback: Callable[..., int] | None) -> None:
        self._open().set_authorizer(authorizer_callback)

    def getlimit(self, category: int, /) -> int:
        return self.setlimit(category, -1)

    def setlimit(self, category: int, limit: int, /) -> int:
        if (previous := self._open().limit(category, limit)) < 0:
            raise ProgrammingError("'category' is out of bounds")
        return previous

    def serialize(self, *, name: str = "main") -> bytes:
        return self._open().serialize(name)

    def deserialize(self, data: Buffer, /, *, name: str = "main") -> None:
        self._open().deserialize(name, bytes(memoryview(data)))

    def backup(self, target: Connection, *, pages: int = -1, sleep: float = 0.25) -> None:
        def copy() -> None:
            if not self._open().copy_to(target._open()):
                raise error_for(_BUSY, "database is locked")

        self._patiently(copy)

    def _undecodable(self, column: str, text: bytes) -> str:
        if self.text_factory is str:
            shown = text.decode(errors="replace")
            raise OperationalError(
                f"Could not decode to UTF-8 column '{column}' with text '{shown}'"
            )
        return text.decode(errors="surrogateescape")

    def iterdump(self, *, filter: str | None = None) -> Iterator[str]:
        from sqlite3.dump import _iterdump  # type: ignore[attr-defined]

        return _iterdump(self, filter=filter)  # type: ignore[no-any-return]


class Cursor:
    arraysize = 1
    description: tuple[tuple[Any, ...], ...] | None = None
    lastrowid: int | None = None
    row_factory: Callable[[Cursor, tuple[Any, ...]], object] | None = None
    rowcount = -1

    def __init__(self, connection: Connection, /) -> None:
        self.connection = connection
        self._rows: Iterator[tuple[Any, ...]] | None = iter(())

    def execute(self, sql: str, parameters: Any = (), /) -> Self:
        self._run(sql, (parameters,))
        self.lastrowid = self.connection._open().last_row_id()
        return self

    def executemany(self, sql: str, parameters: Iterable[Any], /) -> Self:
        if not _writes(sql):
            raise ProgrammingError("executemany() can only execute DML statements.")
        self._run(sql, parameters)
        return self

    def executescript(self, sql: str, /) -> Self:
        if self.connection.autocommit == LEGACY_TRANSACTION_CONTROL:
            self.connection.commit()
        self.connection._open().execute_script(sql)
        return self

    def _run(self, sql: str, batches: Iterable[Any]) -> None:
        self._open()
        self._rows, self.description, self.rowcount = iter(()), None, -1
        connection, writes = self.connection, _writes(sql)

        def bind(names: tuple[str | None, ...]) -> Iterable[Sequence[object]]:
            if writes:
                connection._begin_implicitly()
            return (_values(names, parameters) for parameters in batches)

        def attempt() -> tuple[list[tuple[str, str | None]], list[tuple[Any, ...]], int]:
            return connection._open().execute(sql, bind, connection._undecodable)

        # Only a statement that runs once can be tried again without repeating a part of it.
        is_repeatable = scheduler.paused and isinstance(batches, tuple) and len(batches) == 1
        columns, rows, changes = connection._patiently(attempt) if is_repeatable else attempt()
        if connection._detect_types or connection.text_factory is not str:
            columns, rows = _converted(columns, rows, connection)
        self._rows = iter(rows)
        self.description = tuple((name, *(None,) * 6) for name, _ in columns) or None
        self.rowcount = changes if writes else -1

    def _open(self) -> Iterator[tuple[Any, ...]]:
        if self._rows is None:
            raise ProgrammingError("Cannot operate on a closed cursor.")
        self.connection._open()
        return self._rows

    def _take(self, count: int | None) -> list[Any]:
        rows = itertools.islice(self._open(), count)
        make = self.row_factory
        return [make(self, row) for row in rows] if make else list(rows)

    def fetchone(self) -> Any:
        return next(self, None)

    def fetchmany(self, size: int | None = None) -> list[Any]:
        return self._take(self.arraysize if size is None else size)

    def fetchall(self) -> list[Any]:
        return self._take(None)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        row = next(self._open())
        return self.row_factory(self, row) if self.row_factory else row

    def close(self) -> None:
        self._rows = None

    def setinputsizes(self, *_: object) -> None:
        """The DB-API requires it, and SQLite has no use for it."""

    setoutputsize = setinputsizes


class Row:
    __slots__ = ("_description", "_values")

    def __init__(self, cursor: Cursor, values: tuple[Any, ...], /) -> None:
        self._description = cursor.description or ()
        self._values = values

    def keys(self) -> list[str]:
        return [column[0] for column in self._description]

    def __getitem__(self, key: str | int | slice) -> Any:
        if not isinstance(key, str):
            return self._values[key]
        key = key.lower()
        for column, value in zip(self._description, self._values, strict=True):
            if column[0].lower() == key:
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


def _writes(sql: str) -> bool:
    start = _FIRST_WORD.match(sql)
    return start is not None and start[1].lower() in _WRITES


def _values(names: tuple[str | None, ...], parameters: Any) -> Sequence[object]:
    if isinstance(parameters, tuple | list) or not isinstance(parameters, Mapping):
        if not hasattr(parameters, "__getitem__"):
            raise ProgrammingError("parameters are of unsupported type")
        if len(parameters) != len(names):
            raise ProgrammingError(
                "Incorrect number of bindings supplied. The current statement uses "
                f"{len(names)}, and there are {len(parameters)} supplied."
            )
        values = parameters
    else:
        values = [_named(parameters, name, n) for n, name in enumerate(names, 1)]
    if _needs_no_adapter.issuperset(map(type, values)):
        return values
    return [_adapted(value, n) for n, value in enumerate(values, 1)]


def _named(parameters: Mapping[str, object], name: str | None, position: int) -> object:
    if name is None:
        raise ProgrammingError(
            f"Binding {position} has no name, but you supplied a dictionary (which has only names)."
        )
    try:
        return parameters[name[1:]]
    except LookupError:
        raise ProgrammingError(
            f"You did not supply a value for binding parameter {name}."
        ) from None


def _adapted(value: Any, position: int) -> object:
    if adapter := adapters.get((type(value), PrepareProtocol)):
        value = adapter(value)
    elif hasattr(value, "__conform__"):
        value = value.__conform__(PrepareProtocol)
    if isinstance(value, tuple(_STORED_AS_IS)):
        return value
    if isinstance(value, Buffer):
        return bytes(value)
    name = type(value).__name__
    if type(value).__module__ in ("datetime", "decimal"):
        name = f"{type(value).__module__}.{name}"
    raise ProgrammingError(f"Error binding parameter {position}: type '{name}' is not supported")


def _converted(
    columns: list[tuple[str, str | None]], rows: list[tuple[Any, ...]], connection: Connection
) -> tuple[list[tuple[str, str | None]], list[tuple[Any, ...]]]:
    """Applies `detect_types` and `text_factory`."""
    renamed, readers = [], []
    for name, declared in columns:
        kinds = []
        if connection._detect_types & PARSE_COLNAMES and (tag := re.search(r" ?\[(.*?)\]", name)):
            name, kinds = name[: tag.start()], [tag[1].upper()]
        if connection._detect_types & PARSE_DECLTYPES and declared:
            kinds.append(re.split("[ (]", declared.upper())[0])
        renamed.append((name, declared))
        readers.append(next((converters[kind] for kind in kinds if kind in converters), None))

    def read(reader: Callable[[bytes], object] | None, value: Any) -> object:
        if reader and value is not None:
            return reader(value if isinstance(value, bytes) else str(value).encode())
        if isinstance(value, str) and connection.text_factory is not str:
            return connection.text_factory(value.encode(errors="surrogateescape"))
        return value

    return renamed, [tuple(map(read, readers, row, strict=True)) for row in rows]
