"""Finds the binary that came with this package. It never looks on the PATH, where another release may be."""

import os
import sys
from importlib.metadata import distributions
from pathlib import Path

from ._errors import SandboxError

NAME = "wasm-exec.exe" if sys.platform == "win32" else "wasm-exec"


def find_binary(chosen: str | os.PathLike[str] | None) -> str:
    if chosen := chosen or os.environ.get("WASM_EXEC_BIN"):
        return os.path.abspath(chosen)
    site = Path(__file__).parent.parent
    recorded = (file for found in distributions(name="wasm-exec") for file in found.files or ())
    # `pip install --target` moves the scripts after it has recorded their place.
    for path in site / "bin" / NAME, *(Path(file.locate()) for file in recorded if file.name == NAME):
        if path.is_file():
            return str(path.resolve())
    raise SandboxError(f"`{NAME}` is not installed with this package; install its wheel, or set WASM_EXEC_BIN")
