"""`_sqlite3`: CPython's DB-API layer, on the engine's SQLite. Queries are not lazy."""

import itertools
import os
import re
from collections.abc import Buffer, Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import _sqlite_engine

__all__ = [
    *("connect", "Connection", "Cursor", "Row", "complete_statement"),
    *("register_adapter", "register_converter", "adapters", "converters", "PrepareProtocol"),
    *("sqlite_version", "threadsafety", "PARSE_DECLTYPES", "PARSE_COLNAMES"),
    *("LEGACY_TRANSACTION_CONTROL", "Warning", "Error", "InterfaceError", "DatabaseError"),
    *("DataError", "OperationalError", "IntegrityError", "InternalError", "ProgrammingError"),
    "NotSupportedError",
]
__name__ = "sqlite3"  # What classes defined here call their module, and so what errors print.

sqlite_version = _sqlite_engine.version()
complete_statement = _sqlite_engine.is_complete
threadsafety = 3
PARSE_DECLTYPES, PARSE_COLNAMES = 1, 2
LEGACY_TRANSACTION_CONTROL = -1


class Warning(Exception): ...


class Error(Exception):
    sqlite_errorcode: int
    sqlite_errorname: str


class InterfaceError(Error): ...


class DatabaseError(Error): ...


class DataError(DatabaseError): ...


class OperationalError(DatabaseError): ...


class IntegrityError(DatabaseError): ...


class InternalError(DatabaseError): ...


class ProgrammingError(DatabaseError): ...


class NotSupportedError(DatabaseError): ...


class PrepareProtocol: ...


# SQLite's result codes from 1, then the kinds of `SQLITE_CONSTRAINT` from 1.
_RESULTS = """ERROR INTERNAL PERM ABORT BUSY LOCKED NOMEM READONLY INTERRUPT IOERR CORRUPT NOTFOUND
    FULL CANTOPEN PROTOCOL EMPTY SCHEMA TOOBIG CONSTRAINT MISMATCH MISUSE NOLFS AUTH FORMAT RANGE
    NOTADB"""
_CONSTRAINTS = """CHECK COMMITHOOK FOREIGNKEY FUNCTION NOTNULL PRIMARYKEY TRIGGER UNIQUE VTAB ROWID
    PINNED DATATYPE"""
_CODE_NAMES = dict(enumerate(_RESULTS.split(), 1))
_CODE_NAMES |= {n << 8 | 19: f"CONSTRAINT_{kind}" for n, kind in enumerate(_CONSTRAINTS.split(), 1)}
globals().update({f"SQLITE_{name}": code for code, name in _CODE_NAMES.items()})
__all__ += [f"SQLITE_{name}" for name in _CODE_NAMES.values()]
_ERROR_CLASSES: dict[str, type[Error]] = {
    "CONSTRAINT": IntegrityError,
    "MISMATCH": IntegrityError,
    "TOOBIG": DataError,
    "CORRUPT": DatabaseError,
    "NOTADB": DatabaseError,
}

_FIRST_WORD = re.compile(r"(?:\s+|--[^\n]*|/\*.*?\*/)*(\w*)", re.DOTALL)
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
        self._database = _sqlite_engine.open(os.fsdecode(database), _error)
        self._detect_types = detect_types
        self.isolation_level = isolation_level
        self.autocommit = autocommit
        # SQLite would seed its own generator from the clock, not from the run's seed.
        self.create_function("random", 0, lambda: int.from_bytes(os.urandom(8), signed=True))
        self.create_function("randomblob", 1, lambda size: os.urandom(max(1, size)))
        self._end_transaction("COMMIT")

    def _open(self) -> _sqlite_engine.Database:
        if self._database is None:
            raise ProgrammingError("Cannot operate on a closed database.")
        return self._database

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
        database = self._open()
        if self.autocommit is not True and database.in_transaction():
            database.execute_script(how)
        if self.autocommit is False:
            database.execute_script("BEGIN")

    def _begin_implicitly(self) -> None:
        is_legacy = self.autocommit == LEGACY_TRANSACTION_CONTROL
        if is_legacy and self.isolation_level is not None and not self.in_transaction:
            self._open().execute_script(f"BEGIN {self.isolation_level}")

    def close(self) -> None:
        self._database = None

    def __enter__(self) -> Self:
        self._open()
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        try:
            if kind is None:
                self.commit()
        finally:
            self.rollback()

    def create_function(
        self, name: str, narg: int, func: Callable[..., object], *, deterministic: bool = False
    ) -> None:
        self._open().create_function(name, narg, func, deterministic)

    def create_aggregate(self, name: str, n_arg: int, aggregate_class: type) -> None:
        self._open().create_aggregate(name, n_arg, aggregate_class)

    def create_collation(self, name: str, compare: Callable[[str, str], int], /) -> None:
        self._open().create_collation(name, compare)

    def backup(self, target: Connection, *, pages: int = -1, sleep: float = 0.25) -> None:
        self._open().copy_to(target._open())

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

        columns, rows, changes = connection._open().execute(sql, bind)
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
            return connection.text_factory(value.encode())
        return value

    return renamed, [tuple(map(read, readers, row, strict=True)) for row in rows]


def _error(code: int | None, message: str) -> Exception:
    if code is None:
        return ProgrammingError(message)
    general = _CODE_NAMES.get(code & 0xFF, "UNKNOWN")
    error = _ERROR_CLASSES.get(general, OperationalError)(message)
    error.sqlite_errorcode = code
    error.sqlite_errorname = f"SQLITE_{_CODE_NAMES.get(code, general)}"
    return error
