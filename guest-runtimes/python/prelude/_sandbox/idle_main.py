"""Notices a script that did nothing because all its work is in a `main` that it never calls."""

import re

import _engine

from . import calls
from .stdlib import streams

_MAIN = re.compile(r"\bmain\b")
_DEFINITION = re.compile(r"^(async )?def main\(", re.MULTILINE)


class IdleMain:
    """Made before the script runs, and only if `is_suspected`."""

    def __init__(self) -> None:
        self._printed = False
        self._calls_before = calls.made
        streams.watch(self._note_output)

    def _note_output(self) -> None:
        self._printed = True

    def warn(self, names: dict[str, object]) -> None:
        if "main" in names and not self._printed and calls.made == self._calls_before:
            _engine.write_stderr(
                "warning: `main` was defined but never called: end the script with `main()`\n"
            )


def is_suspected(text: str) -> bool:
    return "def main(" in text and len(_MAIN.findall(text)) == 1 and bool(_DEFINITION.search(text))
