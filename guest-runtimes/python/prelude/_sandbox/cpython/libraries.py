"""Loads numpy, pandas, matplotlib and Pillow into the snapshot, so that no run pays for them."""

import importlib
import sys

# What these libraries import only at its first use, and `warm_up` does not reach.
MODULES = """
    numpy.char numpy.fft numpy.linalg numpy.ma numpy.polynomial numpy.random numpy.rec numpy.strings
    numpy.typing pandas.io.formats.excel pandas.io.formats.html pandas.io.formats.xml
    pandas.plotting._matplotlib pandas.tseries.holiday dateutil.relativedelta dateutil.rrule
    matplotlib.pyplot matplotlib.backends.backend_svg matplotlib.dates
    PIL.ImageDraw PIL.ImageFont PIL.ImageOps
"""


def load() -> None:
    from . import dates

    dates.install()
    importlib.import_module("matplotlib").use("agg")
    for name in MODULES.split():
        importlib.import_module(name)
    from . import pictures, warm_up

    pictures.install()
    warm_up.run()


def seed(run_seed: int) -> None:
    """Starts numpy's global generator, which the snapshot froze. A session carries it on."""
    # Without the third word, it would give the same numbers as `random`.
    sys.modules["numpy.random"].seed((*divmod(run_seed, 2**32), 1))


def generator_state() -> object:
    _, words, *position = sys.modules["numpy.random"].get_state()
    return words.tobytes(), position
