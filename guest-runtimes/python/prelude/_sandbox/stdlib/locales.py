"""`locale`, which starts as C and can be switched to the sandbox's one locale, en-US."""

import locale
from typing import Any

from .. import engine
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
        engine.set_digit_grouping(chosen == _EN_US)
    return chosen
