#!/usr/bin/env python3
"""Measures packages and the CPython engine, and prints Markdown tables. docs/performance.md has the method."""

import os
import re
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from harness import LANGUAGES, Bench, expect, ms, output_of, parse_options, row, scratch, table, timed
from serve_client import PROJECT, Client

TASKS = PROJECT / "fixtures/packages"
REGISTRIES = {"python": "python", "javascript": "npm"}
TOOLS = Path(os.environ.get("WASM_EXEC_TEST_TOOLS", PROJECT / ".tools"))
MODULES = {"pyyaml": "yaml", "beautifulsoup4": "bs4", "python-dateutil": "dateutil.parser"}
# The engine cannot tell a module's name from this, so the import happens in the run.
LATE_IMPORT = {"python": "__import__({!r})\n1 + 1", "javascript": "await import({!r} + ''); 1 + 1"}
IMPORT = {"python": "import {}\n1 + 1", "javascript": "import * as all from {!r}; void all; 1 + 1"}
SMALL_FRAME = "import pandas as pd\nprint(pd.DataFrame({'k': ['a', 'b', 'a'], 'n': [1, 2, 3]})['n'].sum())"


def main() -> None:
    measures: dict[str, Callable[[Bench], None]] = {"imports": imports, "engines": engines, "report": report}
    options = parse_options(__doc__, measures)
    with scratch(options.binary, quick=options.quick) as bench:
        for name in options.measures:
            measures[name](bench)


def serve(bench: Bench, config: Path) -> Client:
    return Client([bench.binary, "serve", "--config", config])


def execute(server: Client, language: str, code: str) -> str:
    return server.call("execute_code", {"language": language, "code": code})


def imports(bench: Bench) -> None:
    table("Package", "Language", "A run that imports it", "From bytecode alone")
    for language, registry in REGISTRIES.items():
        specs = (TASKS / registry / "versions.txt").read_text().split()
        config = bench.write(f"{registry}.json", {})
        bench.cli("packages", "add", f"--{registry}", *specs, "--config", config)
        with serve(bench, config) as server:
            for name in sorted(path.name.split(".")[0] for path in (TASKS / registry).glob("*.out")):
                scripts = (form[language].format(MODULES.get(name, name)) for form in (IMPORT, LATE_IMPORT))
                trials = {code: timed("2", execute, server, language, code) for code in scripts}
                row(name, LANGUAGES[language], *map(ms, bench.medians(trials, rounds=5).values()))


def engines(bench: Bench) -> None:
    configs = [bench.write(f"{name}.json", {"wasmExec": {"python": name}}) for name in ("rustpython", "cpython")]
    started = time.perf_counter()
    expect(bench.cli("run", "--config", configs[1], "--lang", "python", "-e", SMALL_FRAME), "6")
    preparing = time.perf_counter() - started

    table("Python engine", "RustPython", "CPython")
    row("First use on a machine", "", f"{preparing:.0f} s")
    line = bench.folder / "line.py"
    trials = {str(config): timed("2", bench.cli, "run", line, "--config", config) for config in configs}
    row("`run` of one line, whole process", *map(ms, bench.medians(trials, rounds=15).values()))
    with serve(bench, configs[0]) as rustpython, serve(bench, configs[1]) as cpython:

        def on_both(code: str, answer: str, rounds: int) -> list[float]:
            trials = {
                str(id(server)): timed(answer, execute, server, "python", code) for server in (rustpython, cpython)
            }
            return list(bench.medians(trials, rounds=rounds).values())

        row("Warm trivial `execute_code`", *map(ms, on_both("1 + 1", "2", 100)))
        frame = bench.medians({"frame": timed("6", execute, cpython, "python", SMALL_FRAME)}, rounds=50)
        row("Warm `import pandas` and a small frame", "", ms(frame["frame"]))
        for script in sorted((PROJECT / "benches/workloads").glob("*.py")):
            row(f"`{script.name}`", *map(ms, on_both(script.read_text(), Path(f"{script}.out").read_text(), 3)))

    def on_each_engine(program: Path) -> list[float]:
        command = (program.with_suffix(".out").read_text(), bench.cli, "run", program, "--timezone", "UTC")
        trials = {str(config): timed(*command, "--config", config) for config in configs}
        return list(bench.medians(trials, rounds=1).values())

    corpus = sorted((PROJECT / "fixtures/corpus/python").glob("*.py"))
    # The others need Python 3.14, or print something else on it.
    programs = [program for program in corpus if not program.with_suffix(".3.13.out").exists()]
    times = [on_each_engine(program) for program in programs]
    medians = (ms(statistics.median(column)) for column in zip(*times, strict=True))
    row(f"`run` of each of {len(programs)} programs of the corpus, median", *medians)


def report(bench: Bench) -> None:
    server, database = TOOLS / "venv-legacy/bin/mcp-server-sqlite", bench.folder / "sales.db"
    entry = {"command": str(server), "args": ["--db-path", str(database)]}
    config = bench.write("sales.json", {"mcpServers": {"db": entry}})
    listed = bench.cli("packages", "add", "--python", "pandas", "numpy", "matplotlib", "openpyxl", "--config", config)
    pins = [f"--with={name}=={version}" for name, version in re.findall(r"^python (\S+) (\S+)$", listed, re.M)]
    natively: list[str | Path] = [
        TOOLS / "venv/bin/uv",
        "run",
        "--quiet",
        "--no-project",
        "--python=3.13",
        *pins,
        TASKS / "sales_natively.py",
    ]
    output_of([*natively, "make", database])
    answer = (TASKS / "sales_report.out").read_text()

    def native() -> float:
        ran = subprocess.run(
            [*natively, "run", server, database], cwd=bench.folder, capture_output=True, text=True, check=True
        )
        expect(ran.stdout, answer)
        return float(re.findall(r"([\d.]+) s without", ran.stderr)[0]) * 1000

    with serve(bench, config) as sandbox:
        code = (TASKS / "sales_report.py").read_text()
        # A list of the files follows the output.
        inside = timed(answer, lambda: execute(sandbox, "python", code)[: len(answer.strip())])
        ours, theirs = bench.medians({"sandbox": inside, "native": native}, rounds=3).values()
    table("100,000 rows to a workbook and a chart", "Native CPython", "Ratio")
    row(ms(ours), ms(theirs), f"{ours / theirs:.1f}×")


if __name__ == "__main__":
    main()
