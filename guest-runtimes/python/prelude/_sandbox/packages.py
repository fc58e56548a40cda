"""Imports the owner's packages from `/packages`, and serves the engine's exports for them.

Invariant: nothing here touches a file until a script imports a module that is not yet loaded.
"""

import gc
import marshal
import os
import random
import re
import sys
import threading
import warnings
from importlib.machinery import FileFinder, ModuleSpec, SourceFileLoader
from types import CodeType, ModuleType

import _engine

from .stdlib import patch

ROOT = "/packages"

_TEST_FOLDERS = {"test", "tests"}
# A script that does one of these may change what its imports find, or what they do.
_PREPARES_ITS_IMPORTS = re.compile(
    r"""\bsys\.(?:path|modules|meta_path|std(?:out|err)\s*=) | \bfrom\s+sys\b | \bsys\s+as\b
    | \b(?:environ|putenv|addsitedir|builtins|setlocale|setLoggerClass)\b
    | (?:simplefilter|filterwarnings)\((?!["']ignore)""",
    re.VERBOSE,
)
# Far more files than an import has open at one time.
_DESCRIPTORS = range(3, 128)


def install() -> None:
    """Comes after the prelude's last import, which would record that there is no such folder."""
    sys.path_hooks.insert(0, _finder_for)
    sys.path.append(ROOT)


def _finder_for(folder: str) -> FileFinder:
    if not f"{folder}/".startswith(f"{ROOT}/") or not os.path.isdir(folder):
        raise ImportError("not a folder of the packages", path=folder)
    return _Finder(folder, (_Loader, [".py"]))


class _Finder(FileFinder):
    def find_spec(self, fullname: str, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = super().find_spec(fullname, target)
        # A native module's folder of type stubs would pass for an empty namespace package.
        if spec and spec.loader is None and is_native(fullname):
            return None
        return spec


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        path = self.get_filename(fullname)
        if bytecode := _engine.compiled(path):
            code: CodeType = marshal.loads(bytecode)
            return code
        return self.source_to_code(self.get_data(path), path)


def is_native(module: str) -> bool:
    """Whether a wheel had this module as machine code, which the host has deleted."""
    entry = re.compile(rf"^{re.escape(module.replace('.', '/'))}\.([\w-]+\.)?(so|pyd),", re.M)
    for name in os.listdir(ROOT) if os.path.isdir(ROOT) else ():
        if name.endswith(".dist-info") and os.path.isfile(record := f"{ROOT}/{name}/RECORD"):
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
    stem = f"{ROOT}/{module.replace('.', '/')}"
    return bool(module) and (os.path.isdir(stem) or os.path.isfile(f"{stem}.py"))


def preload(imports: list[str]) -> bool:
    """Fails if the imports did something that belongs to one run, and that the host cannot see."""
    ask_for_zone = _engine.time_zone
    zones = []

    def time_zone() -> str:
        zones.append(ask_for_zone())
        return zones[-1]

    before = _state_of_the_run()
    patch(_engine, time_zone=time_zone)
    try:
        for each in imports:
            module, _, submodule = each.partition(":")
            __import__(module, fromlist=submodule.split())
    except BaseException:
        return False  # The script will meet the same error, at its own line.
    finally:
        patch(_engine, time_zone=ask_for_zone)
    # Other folders will have other files in a run, and `/packages` another time stamp.
    sys.path_importer_cache.clear()
    gc.collect()
    if zones or _state_of_the_run() != before:
        return False
    # A collection writes to every object that it visits, which would copy the whole snapshot.
    gc.freeze()
    return True


def _state_of_the_run() -> tuple[object, ...]:
    os.stat(ROOT)  # The C library opens the granted folders at its first use of a path.
    open_files = [descriptor for descriptor in _DESCRIPTORS if _is_open(descriptor)]
    return random.getstate(), open_files, os.getcwd(), threading.active_count()


def _is_open(descriptor: int) -> bool:
    try:
        os.lseek(descriptor, 0, os.SEEK_CUR)
    except OSError:
        return False
    return True
