"""The exceptions and the numbered constants of `sqlite3`."""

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


# SQLite's result codes from 1, then the kinds of `SQLITE_CONSTRAINT` from 1.
_RESULTS = """ERROR INTERNAL PERM ABORT BUSY LOCKED NOMEM READONLY INTERRUPT IOERR CORRUPT NOTFOUND
    FULL CANTOPEN PROTOCOL EMPTY SCHEMA TOOBIG CONSTRAINT MISMATCH MISUSE NOLFS AUTH FORMAT RANGE
    NOTADB"""
_CONSTRAINTS = """CHECK COMMITHOOK FOREIGNKEY FUNCTION NOTNULL PRIMARYKEY TRIGGER UNIQUE VTAB ROWID
    PINNED DATATYPE"""
_CODE_NAMES = dict(enumerate(_RESULTS.split(), 1))
_CODE_NAMES |= {n << 8 | 19: f"CONSTRAINT_{kind}" for n, kind in enumerate(_CONSTRAINTS.split(), 1)}
# What an authorizer is asked about, from 1, and the categories of limits, from 0.
_ACTIONS = """CREATE_INDEX CREATE_TABLE CREATE_TEMP_INDEX CREATE_TEMP_TABLE CREATE_TEMP_TRIGGER
    CREATE_TEMP_VIEW CREATE_TRIGGER CREATE_VIEW DELETE DROP_INDEX DROP_TABLE DROP_TEMP_INDEX
    DROP_TEMP_TABLE DROP_TEMP_TRIGGER DROP_TEMP_VIEW DROP_TRIGGER DROP_VIEW INSERT PRAGMA READ
    SELECT TRANSACTION UPDATE ATTACH DETACH ALTER_TABLE REINDEX ANALYZE CREATE_VTABLE DROP_VTABLE
    FUNCTION SAVEPOINT RECURSIVE"""
_LIMITS = """LENGTH SQL_LENGTH COLUMN EXPR_DEPTH COMPOUND_SELECT VDBE_OP FUNCTION_ARG ATTACHED
    LIKE_PATTERN_LENGTH VARIABLE_NUMBER TRIGGER_DEPTH WORKER_THREADS"""
CONSTANTS = {"SQLITE_OK": 0, "SQLITE_DENY": 1, "SQLITE_IGNORE": 2}
CONSTANTS |= {f"SQLITE_{name}": code for code, name in _CODE_NAMES.items()}
CONSTANTS |= {f"SQLITE_{name}": code for code, name in enumerate(_ACTIONS.split(), 1)}
CONSTANTS |= {f"SQLITE_LIMIT_{name}": code for code, name in enumerate(_LIMITS.split())}
_ERROR_CLASSES: dict[str, type[Error]] = {
    "CONSTRAINT": IntegrityError,
    "MISMATCH": IntegrityError,
    "TOOBIG": DataError,
    "AUTH": DatabaseError,
    "CORRUPT": DatabaseError,
    "NOTADB": DatabaseError,
}


def error_for(code: int | None, message: str) -> Exception:
    if code is None:
        return ProgrammingError(message)
    general = _CODE_NAMES.get(code & 0xFF, "UNKNOWN")
    error = _ERROR_CLASSES.get(general, OperationalError)(message)
    error.sqlite_errorcode = code
    error.sqlite_errorname = f"SQLITE_{_CODE_NAMES.get(code, general)}"
    return error
