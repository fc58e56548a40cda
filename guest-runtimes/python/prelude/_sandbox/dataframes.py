"""What the shared prelude does about numpy, pandas and charts, which only CPython has."""

from typing import Any

from . import IS_CPYTHON

__all__ = ["generator_state", "plain_data", "seed", "show_if_picture"]

if IS_CPYTHON:
    from .cpython.libraries import generator_state, seed
    from .cpython.pictures import show_if_picture
    from .cpython.tables import plain_data
else:

    def seed(run_seed: int) -> None:
        pass

    def generator_state() -> object:
        return None

    def show_if_picture(value: Any) -> bool:
        return False

    def plain_data(value: object) -> object:
        return value
