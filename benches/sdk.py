#!/usr/bin/env python3
"""Measures the SDKs from their packages: sizes, the time from installing to a first result, runs and calls.

It needs Node and npm, and installs pydantic-monty and pyeryx to compare against.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

from harness import binary_option, expect, output_of, row, scratch, table
from serve_client import PROJECT

PEERS = ["pydantic-monty==1.7.0", "pyeryx==0.11.0"]
HELLO = PROJECT / "fixtures/scripts/hello.py"


def main() -> None:
    parser = binary_option(__doc__)
    parser.add_argument("--python", default=sys.executable, help="the Python to install into; pyeryx needs 3.12")
    parser.add_argument("--quick", action="store_true", help="one round and no compression, to see that it works")
    options = parser.parse_args()
    os.environ.pop("WASM_EXEC_BIN", None)
    with scratch(options.binary) as bench:
        quick = ["--quick"] if options.quick else []
        packages, scripts = bench.folder / "packages", bench.folder / "venv/bin"
        output_of([sys.executable, PROJECT / "sdk/pack", "--binary", bench.binary, "--out", packages, *quick])
        table("File", "Size")
        for path in bench.binary, *sorted(packages.iterdir()):
            row(f"`{path.name}`", f"{path.stat().st_size / 1e6:.2f} MB")

        output_of([options.python, "-m", "venv", scripts.parent])
        os.chdir(bench.write("project/package.json", {"private": True}).parent)
        pip: list[str | Path] = [scripts / "pip", "install", "--quiet", "--no-cache-dir", "--only-binary", ":all:"]
        npm: list[str | Path] = ["npm", "install", "--no-audit", "--no-fund", "--cache", bench.folder / "npm"]
        table("With empty caches", "Installing", "`wasm-exec run hello.py`", "Together")
        first_result("pip", [*pip, *packages.glob("*.whl")], [scripts / "wasm-exec"], bench.folder)
        first_result(
            "npm", [*npm, *packages.glob("wasm-exec-[0-9]*.tgz")], ["npx", "--offline", "wasm-exec"], bench.folder
        )

        output_of([*pip, *PEERS])
        table("From", "Script", "A trivial run", "Each of 1,000 calls")
        subprocess.run([scripts / "python", PROJECT / "benches/sdk_python.py", *quick], check=True)
        # Node looks for packages beside the script.
        script = bench.write("project/bench.mjs", (PROJECT / "benches/sdk_node.mjs").read_text())
        subprocess.run(["node", script, *quick], check=True)


def first_result(name: str, install: list[str | Path], command: list[str | Path], folder: Path) -> None:
    os.environ["WASM_EXEC_HOME"] = str(folder / f"home-{name}")
    started = time.perf_counter()
    output_of(install)
    installed = time.perf_counter()
    expect(output_of([*command, "run", HELLO]), "{'north': 20000, 'south': 25000}")
    ended = time.perf_counter()
    row(name, *(f"{seconds:.1f} s" for seconds in (installed - started, ended - installed, ended - started)))


if __name__ == "__main__":
    main()
