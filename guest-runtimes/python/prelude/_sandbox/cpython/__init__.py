"""The repairs that only CPython needs."""


def install_early() -> None:
    """Comes before the repairs in `stdlib`."""


def install() -> None:
    """Comes after them."""
