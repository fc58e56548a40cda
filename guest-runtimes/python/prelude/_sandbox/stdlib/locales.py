"""`locale`, which starts as C and can be switched to the sandbox's one locale, en-US."""

import locale
import re
from collections.abc import Callable
from typing import Any

from . import patch, patch_functions

_EN_US = "en_US.UTF-8"
_C_CONVENTIONS = locale.localeconv()
_EN_US_CONVENTIONS = {
    "thousands_sep": ",",
    "grouping": [3, 0],
    "mon_thousands_sep": ",",
    "mon_grouping": [3, 0],
    "currency_symbol": "$",
    "int_curr_symbol": "USD ",
    "mon_decimal_point": ".",
    "frac_digits": 2,
    "int_frac_digits": 2,
    "negative_sign": "-",
    "p_cs_precedes": 1,
    "p_sep_by_space": 0,
    "p_sign_posn": 1,
    "n_cs_precedes": 1,
    "n_sep_by_space": 0,
    "n_sign_posn": 1,
}
_current = "C"
_FORMATTERS: dict[type, Callable[[Any, str], str]] = {int: int.__format__, float: float.__format__}


def install() -> None:
    patch_functions(locale, localeconv)
    patch(locale, _setlocale=_setlocale)


def localeconv() -> dict[str, Any]:
    return {**_C_CONVENTIONS, **(_EN_US_CONVENTIONS if _current == _EN_US else {})}


def _setlocale(category: int, name: str | None = None) -> str:
    global _current
    if name is None:
        return _current
    language = name.partition(".")[0]
    if language not in ("", "en_US", "C", "POSIX"):
        raise locale.Error("unsupported locale setting")
    chosen = _EN_US if language in ("", "en_US") else "C"
    # The two differ only in how they write numbers and money.
    if category in (locale.LC_ALL, locale.LC_NUMERIC, locale.LC_MONETARY):
        _current = chosen
        for kind, plain in _FORMATTERS.items():
            patch(kind, __format__=_grouping(kind) if chosen == _EN_US else plain)
    return chosen


def _grouping(kind: type) -> Callable[[Any, str], str]:
    """The built-in `n` format knows only the C locale."""

    def __format__(number: Any, spec: str) -> str:
        spec = re.sub(r"(\.\d+)?n\Z", r",\1d" if kind is int else r",\1g", spec)
        return _FORMATTERS[kind](number, spec)

    return __format__
