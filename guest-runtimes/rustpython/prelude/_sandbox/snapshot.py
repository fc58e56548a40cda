"""Does, once and at build time, the work that every run would otherwise repeat."""

import atexit
import gc
import importlib

from . import api, loop, source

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

# Exercises the paths that every script takes, so that their caches are in the snapshot.
WARM_UP = """
import asyncio, json
async def work(n):
    await asyncio.sleep(0)
    return json.loads(json.dumps({"n": f"{n:>3}"}))
await asyncio.gather(work(1), work(2))
"""

# RustPython empties its method cache at every collection, so frequent ones are dear.
OBJECTS_BETWEEN_COLLECTIONS = 100_000


def prepare() -> None:
    loop.install()
    api.install()
    for name in POPULAR_MODULES.split():
        importlib.import_module(name)
    atexit._clear()

    # A collection writes to every object that it visits, which would copy the whole snapshot.
    gc.collect()
    gc.freeze()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    for _ in range(20):
        loop.run_to_end(eval(source.compile_script(WARM_UP, "<warm-up>"), {}))
        loop.cancel_everything()
    gc.freeze()
