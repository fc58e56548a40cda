"""What every package says about itself, from `Cargo.toml` and `pyproject.toml`."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Release:
    root: Path
    version: str
    description: str
    license: str
    keywords: list[str]
    # The `project` table of `pyproject.toml`.
    python: dict[str, Any]
    license_files: list[Path]
    # Of compression.
    level: int

    @staticmethod
    def read(level: int) -> "Release":
        root = Path(__file__).resolve().parents[2]
        crate = tomllib.loads((root / "Cargo.toml").read_text("utf-8"))["package"]
        python = tomllib.loads((root / "pyproject.toml").read_text("utf-8"))["project"]
        files = [path for pattern in python["license-files"] for path in sorted(root.glob(pattern))]
        version, description, keywords = crate["version"], crate["description"], crate["keywords"]
        return Release(root, version, description, python["license"], keywords, python, files, level)

    @property
    def notices(self) -> dict[str, bytes]:
        return {path.name: path.read_bytes() for path in self.license_files}
