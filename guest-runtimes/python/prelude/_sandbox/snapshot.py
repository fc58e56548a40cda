"""Does, once and at build time, the work that every run would otherwise repeat."""

import atexit
import gc
import importlib
import itertools
import linecache
import sys

import _engine

from . import IS_CPYTHON, api, loop, packages, runner, source
from .stdlib import local_zone, patch
from .web import standard

if IS_CPYTHON:
    from .cpython import immortals

# An import costs a run 5 to 50 ms. Here it costs nothing until its pages are touched.
POPULAR_MODULES = """
    argparse array base64 binascii bisect calendar cmath codecs collections.abc configparser
    contextlib contextvars copy csv dataclasses datetime decimal difflib email.message email.parser
    email.policy email.utils encodings.cp1252 encodings.cp437 encodings.utf_16 encodings.utf_8_sig
    enum fnmatch fractions functools glob graphlib gzip hashlib heapq hmac html html.parser http
    inspect ipaddress itertools json logging math mimetypes operator pathlib pickle pprint queue
    random re secrets shlex shutil sqlite3 statistics string struct tarfile tempfile textwrap
    tomllib traceback typing unicodedata urllib.parse uuid xml.etree.ElementTree zipfile zlib
    zoneinfo _strptime
"""

# The paths that most scripts take. Run here, they leave their caches and specialised bytecode in
# the snapshot, where otherwise each run would write them anew.
WARM_UP_SCRIPTS = (
    "import json\nprint(json.dumps({'n': [1]})[:0], end='')\n1 + 1",
    "row = await servers.a.b(n=1)\nreturn f'{row:>3}'",
    "import asyncio\nawait asyncio.gather(servers.a.b(), servers.a.b({'n': 1}))",
)
WARM_UP_ROUNDS = 20
# RustPython empties its method cache at every collection of cycles, so frequent ones are dear.
# On CPython a cycle of few objects may hold large arrays, and must not be kept as long.
OBJECTS_BETWEEN_COLLECTIONS = 5_000 if IS_CPYTHON else 250_000


def prepare() -> None:
    loop.install()
    api.install()
    standard.install()
    for name in POPULAR_MODULES.split():
        importlib.import_module(name)
    atexit._clear()
    gc.collect()
    _warm_up()
    local_zone.forget()
    packages.install()
    if IS_CPYTHON:
        gc.collect()
        immortals.make_all()
    # A collection writes to every object that it visits, which would copy the whole snapshot.
    gc.freeze()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)


def _warm_up() -> None:
    natives, names = dict(vars(_engine)), dict(vars(runner.main))
    # There is no host yet to answer calls.
    started, finished = itertools.count(1), itertools.count(1)
    patch(_engine, check=lambda _: None, call_tool=lambda *_: next(started))
    patch(_engine, wait=lambda _: (next(finished), ("json", "1")))
    gc.disable()
    for script in WARM_UP_SCRIPTS * WARM_UP_ROUNDS:
        outcome = runner.run(script, "<warm-up>", None, 0, False)
        assert outcome[0] == "finished", outcome
    gc.enable()

    patch(_engine, **natives)
    delattr(sys.modules["servers"], "a")
    vars(runner.main).clear()
    vars(runner.main).update(names)
    linecache.clearcache()
    loop.restart_task_numbers()
    source.restart_script_numbers()
