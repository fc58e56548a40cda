"""Shows the model a figure or an image, where a desktop would open a window."""

import io
import sys
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from PIL.Image import Image

from ..stdlib import patch

# The modes that PNG holds. An image in another, such as CMYK, is converted.
_PNG_MODES = ("1", "L", "LA", "I;16", "P", "RGB", "RGBA")


def install() -> None:
    patch(Figure, show=lambda figure, warn=True: _show_figure(figure))
    patch(pyplot, show=_show_open_figures)
    patch(Image, show=lambda image, title=None: _show_image(image))


def show_if_picture(value: Any) -> bool:
    if isinstance(value, Image):
        _show_image(value)
    elif figure := _figure_of(value):
        _show_figure(figure)
        # Or a session's next chart would be drawn on top of it.
        pyplot.close(figure)
    else:
        return False
    return True


def _figure_of(value: Any) -> Any:
    """What `df.plot()`, `df.hist()`, `plt.bar()` and seaborn give stands for its figure."""
    if isinstance(value, np.ndarray) and value.dtype == object and value.size:
        value = value.flat[0]
    elif (
        isinstance(value, list | tuple)
        and value
        and all(isinstance(part, Artist) for part in value)
    ):
        value = value[0]
    elif str(type(value).__module__).startswith("seaborn."):
        value = getattr(value, "figure", None)
    return value.get_figure(root=True) if isinstance(value, Artist) else None


def _show_open_figures(*_: object, block: bool | None = None) -> None:
    """Closes them too, as a desktop's user would before the script went on."""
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
    # `mcp.emit`, which is made after this module.
    sys.modules["mcp"].emit({"type": "image", "mimeType": "image/png", "data": png.getvalue()})
