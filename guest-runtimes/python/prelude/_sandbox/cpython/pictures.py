"""Shows the model a figure or an image, where a desktop would open a window."""

import base64
import io
import json
import sys
from typing import Any

import _engine

from ..stdlib import patch

# The modes that PNG holds. An image in another, such as CMYK, is converted.
_PNG_MODES = ("1", "L", "LA", "I;16", "P", "RGB", "RGBA")


def install() -> None:
    from matplotlib.backend_bases import FigureManagerBase
    from matplotlib.figure import Figure
    from PIL.Image import Image

    patch(Figure, show=lambda figure, warn=True: _show_figure(figure))
    patch(FigureManagerBase, pyplot_show=staticmethod(_show_open_figures))
    patch(Image, show=lambda image, title=None: _show_image(image))


def show_if_picture(value: Any) -> bool:
    """Axes, which are what `df.plot()` gives, stand for their figure."""
    if type(value).__module__ == "builtins":
        return False
    modules = sys.modules
    if isinstance(value, modules["numpy"].ndarray) and value.dtype == object and value.size:
        # As from `df.hist()`.
        return isinstance(value.flat[0], modules["matplotlib.axes"].Axes) and show_if_picture(
            value.flat[0]
        )
    if isinstance(value, modules["matplotlib.figure"].Figure | modules["matplotlib.axes"].Axes):
        _show_figure(value.get_figure(root=True))
    elif isinstance(value, modules["PIL.Image"].Image):
        _show_image(value)
    else:
        return False
    return True


def _show_open_figures(*, block: bool | None = None) -> None:
    """Closes them too, as a desktop's user would before the script went on."""
    pyplot = sys.modules["matplotlib.pyplot"]
    for number in pyplot.get_fignums():
        _show_figure(pyplot.figure(number))
    pyplot.close("all")


def _show_figure(figure: Any) -> None:
    png = io.BytesIO()
    figure.savefig(png, format="png", bbox_inches="tight")
    _emit(png)


def _show_image(image: Any) -> None:
    if image.mode not in _PNG_MODES:
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    png = io.BytesIO()
    image.save(png, format="png")
    _emit(png)


def _emit(png: io.BytesIO) -> None:
    data = base64.b64encode(png.getvalue()).decode()
    _engine.emit(json.dumps({"type": "image", "mimeType": "image/png", "data": data}))
    vars(sys.modules["_sandbox.calls"])["made"] += 1
