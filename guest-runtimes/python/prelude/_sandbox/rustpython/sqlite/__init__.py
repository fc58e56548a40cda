"""`_sqlite3`: CPython's DB-API layer, on the engine's SQLite."""

import warnings
from typing import Any

import _sqlite_engine

from . import errors
from .blob import Blob
from .connection import Connection
from .constants import CONSTANTS, LEGACY_TRANSACTION_CONTROL, PARSE_COLNAMES, PARSE_DECLTYPES
from .cursor import Cursor, Row
from .values import (
    PrepareProtocol,
    adapt,
    adapters,
    converters,
    register_adapter,
    register_converter,
)

__all__ = [
    "LEGACY_TRANSACTION_CONTROL",
    "PARSE_COLNAMES",
    "PARSE_DECLTYPES",
    "Blob",
    "Connection",
    "Cursor",
    "PrepareProtocol",
    "Row",
    "adapt",
    "adapters",
    "complete_statement",
    "connect",
    "converters",
    "enable_callback_tracebacks",
    "register_adapter",
    "register_converter",
    "sqlite_version",
    "threadsafety",
]
__all__ += [*CONSTANTS, *errors.BY_NAME]
globals().update(CONSTANTS | errors.BY_NAME)

sqlite_version = _sqlite_engine.version()
complete_statement = _sqlite_engine.is_complete
enable_callback_tracebacks = _sqlite_engine.show_callback_errors
threadsafety = 3

_FACTORY_POSITION = 5


def connect(*args: Any, **options: Any) -> Any:
    if len(args) > 1:
        warnings.warn(
            "Passing more than 1 positional argument to sqlite3.connect() is deprecated. "
            "Parameters 'timeout', 'detect_types', 'isolation_level', 'check_same_thread', "
            "'factory', 'cached_statements' and 'uri' will become keyword-only parameters in "
            "Python 3.15.",
            DeprecationWarning,
            stacklevel=2,
        )
    factory = args[_FACTORY_POSITION] if len(args) > _FACTORY_POSITION else options.get("factory")
    return (factory or Connection)(*args, **options)
