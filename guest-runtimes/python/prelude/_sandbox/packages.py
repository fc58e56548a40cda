"""Imports the owner's packages from `/packages`, and serves the engine's exports for them.

Invariant: nothing here touches a file until a script imports a module that is not yet loaded.
"""

import gc
import importlib
import marshal
import os
import random
import re
import sys
import threading
import time
import warnings
from collections.abc import Sequence
from importlib.machinery import FileFinder, ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

import _engine

from . import PACKAGES, dataframes
from .stdlib import patch
from .web import for_httpx, for_urllib3

# The modules in which packages open their connections.
_ADAPTERS = {"urllib3.connection": for_urllib3.adapt, "httpx._transports.default": for_httpx.adapt}
_TEST_FOLDERS = {"test", "tests"}
# A script that does one of these may change what its imports find, or what they do.
_PREPARES_ITS_IMPORTS = re.compile(
    r"""\bsys\.(?:path|modules|meta_path|std(?:out|err)\s*=) | \bfrom\s+sys\b | \bsys\s+as\b
    | \b(?:environ|putenv|addsitedir|chdir|builtins|setlocale|setLoggerClass)\b
    | (?:simplefilter|filterwarnings)\((?!["']ignore)""",
    re.VERBOSE,
)


def install() -> None:
    """Comes after the prelude's last import, which would record that there is no such folder."""
    sys.meta_path.insert(0, _Replaceable("yaml"))
    sys.path_hooks.insert(0, _finder_for)
    sys.path.append(PACKAGES)


class _Replaceable:
    """A package of the engine, loaded in the snapshot but set aside: the owner's version wins."""

    def __init__(self, package: str) -> None:
        importlib.import_module(package)
        self.package = package
        names = [name for name in sys.modules if name.partition(".")[0] == package]
        self.modules = {name: sys.modules.pop(name) for name in names}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] != self.package:
            return None
        if _is_added(self.package):
            return PathFinder.find_spec(name, path or [PACKAGES], target)
        if name in self.modules:
            return ModuleSpec(name, self)  # type: ignore[arg-type]
        return None

    def create_module(self, _: ModuleSpec) -> None:
        return None

    def exec_module(self, _: ModuleType) -> None:
        sys.modules.update(self.modules)
        self.modules.clear()


def _finder_for(folder: str) -> FileFinder:
    if not f"{folder}/".startswith(f"{PACKAGES}/") or not os.path.isdir(folder):
        raise ImportError("not a folder of the packages", path=folder)
    return _Finder(folder, (_Loader, [".py"]))


class _Finder(FileFinder):
    def find_spec(self, fullname: str, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = super().find_spec(fullname, target)
        # A native module's folder of type stubs would pass for an empty namespace package.
        if spec and spec.loader is None and is_native(fullname):
            return None
        if spec and spec.origin and fullname == "dateutil.parser._parser":
            spec.loader = _DateParserLoader(fullname, spec.origin)
        if spec and spec.origin and fullname in _ADAPTERS:
            spec.loader = _AdaptingLoader(fullname, spec.origin)
        return spec


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        path = self.get_filename(fullname)
        if bytecode := _engine.compiled(path):
            code: CodeType = marshal.loads(bytecode)
            return code
        return self.source_to_code(self.get_data(path), path)


class _AdaptingLoader(_Loader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _ADAPTERS[self.name](module)


class _DateParserLoader(_Loader):
    """dateutil's default parser notes the year when it is made. Here it does so when it is used.

    An import that reads the clock cannot be preloaded, and nor can those beside it.
    """

    def exec_module(self, module: ModuleType) -> None:
        localtime, placeholders = time.localtime, [time.gmtime(0)]
        patch(time, localtime=placeholders.pop)
        try:
            super().exec_module(module)
        finally:
            patch(time, localtime=localtime)
        if not placeholders:
            info = module.DEFAULTPARSER.info
            del info._year, info._century
            module.parserinfo.__getattr__ = _note_the_year


def _note_the_year(info: Any, name: str) -> object:
    if name in ("_year", "_century"):
        info._year = time.localtime().tm_year
        info._century = info._year // 100 * 100
    return object.__getattribute__(info, name)


def is_native(module: str) -> bool:
    """Whether a wheel had this module as machine code, which the host has deleted."""
    entry = re.compile(rf"^{re.escape(module.replace('.', '/'))}\.([\w-]+\.)?(so|pyd),", re.M)
    for name in os.listdir(PACKAGES) if os.path.isdir(PACKAGES) else ():
        if name.endswith(".dist-info") and os.path.isfile(record := f"{PACKAGES}/{name}/RECORD"):
            with open(record, encoding="utf-8", errors="replace") as file:
                text = file.read()
            if (".so," in text or ".pyd," in text) and entry.search(text):
                return True
    return False


def compile(path: str) -> bytes | None:
    if not _TEST_FOLDERS.isdisjoint(path.split("/")[:-1]):
        return None
    loader = _Loader("", path)
    try:
        # As pip does: a script's author can do nothing about a package's invalid escapes.
        with warnings.catch_warnings(action="ignore"):
            return marshal.dumps(loader.source_to_code(loader.get_data(path), path))
    except (SyntaxError, ValueError, RecursionError, OSError):
        return None


def imports(source: str, name: str) -> list[str]:
    """Each is `module`, or `package:submodule` for `from package import submodule`.

    Other names are left out, so that scripts which differ only in those share a snapshot.
    """
    if _PREPARES_ITS_IMPORTS.search(source):
        return []
    found = []
    for module, names in _engine.top_level_imports(source):
        top = module.partition(".")[0]
        if top not in sys.modules and top not in sys.stdlib_module_names and _is_added(top):
            found.append(module)
            found += [f"{module}:{each}" for each in names if _is_added(f"{module}.{each}")]
    return list(dict.fromkeys(found))


def _is_added(module: str) -> bool:
    stem = f"{PACKAGES}/{module.replace('.', '/')}"
    return bool(module) and (os.path.isdir(stem) or os.path.isfile(f"{stem}.py"))


def preload(imports: list[str]) -> bool:
    """Fails if the imports did something that belongs to one run, and that the host cannot see."""
    before = _state_of_the_run()
    try:
        for each in imports:
            module, _, submodule = each.partition(":")
            __import__(module, fromlist=submodule.split())
    except BaseException:
        return False  # The script will meet the same error, at its own line.
    gc.collect()
    # A collection writes to every object that it visits, which would copy the whole snapshot.
    gc.freeze()
    return _state_of_the_run() == before


def _state_of_the_run() -> tuple[object, ...]:
    return random.getstate(), dataframes.generator_state(), os.getcwd(), threading.active_count()
