#!/usr/bin/env python3
"""Runs each program in benches/scaling at one and ten times its size, and prints a Markdown table.

A program reads its size from `mcp.input` and checks its own answer. Linear work has ratios near 10, and quadratic
work near 100. Fuel does not count all bulk copying, so read both columns.
"""

import json
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from harness import EXTENSIONS, Bench, ms, parse_options, row, scratch, table
from serve_client import PROJECT

SMALL, LARGE = 1, 10
ROUNDS = 3


@dataclass
class Cost:
    fuel: int
    milliseconds: float


def main() -> None:
    folder = PROJECT / "benches/scaling"
    programs = [path.name for extension in EXTENSIONS.values() for path in sorted(folder.glob(f"*{extension}"))]
    options = parse_options(__doc__, programs)
    with scratch(options.binary, quick=options.quick) as bench:
        table("Program", f"Fuel at {SMALL}×", f"At {LARGE}×", "Ratio", f"Time at {SMALL}×", f"At {LARGE}×", "Ratio")
        for name in options.measures:
            small, large = (cost(bench, folder / name, size) for size in (SMALL, LARGE))
            row(
                f"`{name}`",
                *(f"{each.fuel / 1e6:,.0f} M" for each in (small, large)),
                f"{large.fuel / small.fuel:.1f}",
                *(ms(each.milliseconds) for each in (small, large)),
                f"{large.milliseconds / small.milliseconds:.1f}",
            )


def cost(bench: Bench, program: Path, size: int) -> Cost:
    runs = [run_once(bench, program, size) for _ in range(1 if bench.quick else ROUNDS)]
    return Cost(runs[0].fuel, statistics.median(run.milliseconds for run in runs))


def run_once(bench: Bench, program: Path, size: int) -> Cost:
    command: list[str | Path] = [bench.binary, "run", "--json", "--input", str(size), program]
    report = json.loads(subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE).stdout)
    if not report["ok"]:
        sys.exit(f"`{program.name}` failed at size {size}: {report['error']['message']}")
    return Cost(report["usage"]["fuel"], report["usage"]["duration_ms"])


if __name__ == "__main__":
    main()
