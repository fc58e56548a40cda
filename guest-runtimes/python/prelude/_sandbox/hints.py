"""Says what to do instead, when a script expects something that the sandbox does not have."""

import errno
import sys

import _engine

from . import calls, packages
from .stdlib.system import USE_A_TOOL

_INSTEAD = {
    "requests httpx aiohttp urllib3 websockets ssl _ssl": f"there is no network: {USE_A_TOOL}",
    "pandas polars duckdb pyarrow": "use `csv`, `sqlite3`, `statistics` and lists of dicts",
    "numpy scipy sklearn": "use `math`, `statistics` and lists",
    "matplotlib seaborn plotly PIL": "print a table, or write SVG as text",
    "bs4 lxml": "use `html.parser` or `xml.etree.ElementTree`",
    "dateutil pytz arrow pendulum": "use `datetime` (`fromisoformat`, `strptime`) and `zoneinfo`",
    "pydantic attr attrs": "use `dataclasses`",
    "toml tomli": "use `tomllib`",
    "tabulate rich tqdm": "format with f-strings",
    "openpyxl docx": "such files are zipped XML: use `zipfile` and `xml.etree.ElementTree`",
    "_multiprocessing _posixshmem": "there is one process: use a loop or `asyncio.gather`",
}
_INSTEAD_OF_MODULE = {name: hint for names, hint in _INSTEAD.items() for name in names.split()}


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
        case OverflowError() if "Python int too large" in message:
            return "a size or count must be below 2**31 here: for no limit, leave it out"
        case ModuleNotFoundError(name=str(name)):
            return _module_hint(name)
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
    instead = _INSTEAD_OF_MODULE.get(top)
    if top in sys.stdlib_module_names:
        absent = "this part of the standard library is not in the sandbox"
    elif packages.is_native(module):
        absent = f"`{module}` is native code, which cannot run in the sandbox"
    elif top != module and top in sys.modules:
        return None  # The package is here, and has no such part.
    else:
        advice = _engine.package_advice(top)
        return f"{instead}; {advice}" if instead else advice
    return f"{absent}; {instead}" if instead else absent
