"""The exceptions of `sqlite3`."""

from .constants import CODE_NAMES

__name__ = "sqlite3"  # What classes defined here call their module, and so what errors print.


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


BY_NAME = {name: kind for name, kind in globals().items() if isinstance(kind, type)}
_CLASSES: dict[str, type[Error]] = {
    "INTERNAL": InternalError,
    "NOTFOUND": InternalError,
    "CONSTRAINT": IntegrityError,
    "MISMATCH": IntegrityError,
    "TOOBIG": DataError,
    "MISUSE": InterfaceError,
    "RANGE": InterfaceError,
    "AUTH": DatabaseError,
    "CORRUPT": DatabaseError,
    "NOTADB": DatabaseError,
}


def error_for(code: int | None, message: str) -> Exception:
    if code is None:
        return ProgrammingError(message)
    general = CODE_NAMES.get(code & 0xFF, "UNKNOWN")
    if general == "NOMEM":
        return MemoryError()
    error = _CLASSES.get(general, OperationalError)(message)
    error.sqlite_errorcode = code
    error.sqlite_errorname = f"SQLITE_{CODE_NAMES.get(code, general)}"
    return error
