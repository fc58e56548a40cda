"""Says what to do instead, when a script expects something that the sandbox does not have."""

import errno
import sys

import _engine

from . import calls, packages
from .stdlib.system import NO_SOCKETS, USE_A_TOOL

_NO_SSL = "https URLs work without `ssl`, since the host checks certificates: leave it out"
# Adding one of these would not help.
_SOCKET_MODULES = {"aiohttp", "websockets"}
_INSTEAD = {
    "requests httpx urllib3": "use `urllib.request`",
    "pandas polars duckdb pyarrow": "use `csv`, `sqlite3`, `statistics` and lists of dicts",
    "numpy scipy sklearn": "use `math`, `statistics` and lists",
    "matplotlib seaborn plotly PIL": "print a table, or write SVG as text",
    "bs4 lxml": "use `html.parser` or `xml.etree.ElementTree`",
    "dateutil pytz arrow pendulum": "use `datetime` (`fromisoformat`, `strptime`) and `zoneinfo`",
    "pydantic attr attrs": "use `dataclasses`",
    "toml tomli": "use `tomllib`",
    "tabulate rich tqdm": "format with f-strings",
    "openpyxl docx": "use `zipfile` and `xml.etree.ElementTree`: such files are zipped XML",
    "_multiprocessing _posixshmem": "use a loop or `asyncio.gather`",
}
# Better than the standard library, on an engine that has them.
_NEAREST = {
    "scipy sklearn statsmodels": "numpy",
    "polars duckdb pyarrow": "pandas",
    "seaborn plotly": "matplotlib",
}


def hint_for(error: BaseException, message: str) -> str | None:
    if "PendingCall" in message and calls.unawaited:
        call, line = next(reversed(calls.unawaited.items()))
        return f"put `await` before the call to `{call.__name__}` on line {line}"
    match error:
        case TypeError() | AttributeError() if "coroutine" in message:
            return "a coroutine gives its result only when awaited: is an `await` missing?"
        case RuntimeError() if "no running event loop" in message:
            return (
                "a loop runs only in a script that awaits: `await` the task at the top level, "
                "or make it inside `async def main()` and call `asyncio.run(main())`"
            )
        case OverflowError() if (
            "Python int too large" in message or "index-sized integer" in message
        ):
            return "a size or count must be below 2**31 here: for no limit, leave it out"
        case ModuleNotFoundError(name=str(name)):
            return _module_hint(name)
        # A package's own words for an optional dependency, which usually name pip.
        case ImportError(__context__=ModuleNotFoundError(name=str(name))):
            return _module_hint(name)
        case ValueError() if type(error).__name__ == "FeatureNotFound":
            return 'lxml cannot run in the sandbox: pass "html.parser" to `BeautifulSoup`'
        case FileNotFoundError():
            return (
                "the sandbox has only its own `/tmp` (the working directory) and granted folders; "
                f"for other files, {USE_A_TOOL}"
            )
        case OSError(errno=errno.EROFS):
            return "write to `/tmp`, or to a folder granted with `:rw`"
    return None


def _module_hint(module: str) -> str | None:
    top = module.partition(".")[0]
    if top in _SOCKET_MODULES:
        return NO_SOCKETS
    if top in ("ssl", "_ssl"):
        return _NO_SSL
    if top in sys.stdlib_module_names:
        absent = "this part of the standard library is not in the sandbox."
    elif packages.is_native(module):
        absent = f"`{module}` is machine code, which cannot run in the sandbox."
    elif top != module and top in sys.modules:
        return None  # The package is here, and has no such part.
    else:
        absent = _engine.package_advice(top)
    if (nearest := _look_up(top, _NEAREST)) in sys.modules:
        return f"{absent} Without it, use `{nearest}`."
    instead = _look_up(top, _INSTEAD)
    return f"{absent} Without it, {instead}." if instead else absent


def _look_up(module: str, table: dict[str, str]) -> str | None:
    return next((value for names, value in table.items() if module in names.split()), None)
