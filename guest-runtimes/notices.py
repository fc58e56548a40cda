"""Prints the licence notices of every crate linked into a program, and every package frozen into it.

notices.py MANIFEST [TARGET]
"""

import json
import re
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

NOTICE_FILE = re.compile(r"licen[cs]e|copying|notice", re.IGNORECASE)


def cargo(manifest: str, *arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments, "--manifest-path", manifest], text=True)


def linked_packages(manifest: str, target: str) -> list[dict[str, Any]]:
    tree = cargo(manifest, "tree", "--target", target, "-e=normal,no-proc-macro", "--prefix=none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    metadata = json.loads(cargo(manifest, "metadata", "--format-version=1"))
    others = [p for p in metadata["packages"] if p["id"] not in metadata["workspace_members"]]
    return [p for p in others if (p["name"], f"v{p['version']}") in linked]


def notice_texts(package: dict[str, Any]) -> list[str]:
    # One level down is where crates keep the C libraries that they bundle.
    root = Path(package["manifest_path"]).parent
    paths = sorted([*root.glob("*"), *root.glob("*/*")])
    return [
        path.read_text(encoding="utf-8", errors="replace").strip()
        for path in paths
        if NOTICE_FILE.match(path.name) and path.is_file()
    ]


def main(manifest: str, target: str = "wasm32-wasip2") -> None:
    users_by_text: dict[str, list[str]] = {}
    print(f"Third-party software in this {'engine' if target.startswith('wasm') else 'program'}\n")
    for package in linked_packages(manifest, target):
        print(package["name"], package["version"], f"({package['license']})", package["repository"] or "")
        for text in notice_texts(package):
            users_by_text.setdefault(text, []).append(package["name"])
    for frozen in distributions(path=[str(Path(manifest).parent / "target/python")]):
        print(frozen.name, frozen.version, f"({frozen.metadata['License']})", frozen.metadata["Home-page"])
        for file in frozen.files or []:
            if NOTICE_FILE.match(file.name):
                users_by_text.setdefault(file.read_text().strip(), []).append(frozen.name)
    for text, users in users_by_text.items():
        print(f"\n{'=' * 100}\n{', '.join(users)}\n\n{text}")
    # An engine's build script leaves here the notices of what it embeds that is not a crate.
    embedded = Path(manifest).parent / "target" / "notices.txt"
    if embedded.exists():
        print(embedded.read_text(encoding="utf-8"), end="")


if __name__ == "__main__":
    main(*sys.argv[1:])
