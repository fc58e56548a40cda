#!/usr/bin/env python3
"""Grades right and subtly wrong solutions to three tasks on real servers. Needs tests/install-tools.sh.

The tasks, their data and all solutions in `grading/` are model-written, with no knowledge of the grader.
"""

import argparse
import json
import os
import runpy
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from harness import row, table
from serve_client import PROJECT, Json

MATERIAL = PROJECT / "benches/grading"
TOOLS = Path(os.environ.get("WASM_EXEC_TEST_TOOLS", PROJECT / ".tools"))
VALUES = {
    "files": {"overdue_count": 3, "overdue_cents": 106059, "archived": ["INV-101", "INV-108"]},
    "orders": {"cancelled": [102, 105, 108], "value_cents": 12960, "restocked": {"MUG": 7, "TEE": 3}},
    "people": {"new_leads": {"Atlas": "Bea Lindqvist", "Borealis": "Farah Osei"}, "people_to_notify": 5},
}


def on_fresh_data(task: str, data: Path, *server: str | Path) -> Json:
    prepare = (sys.executable, MATERIAL / f"tasks/{task}.py", data)
    steps = [("rm", "-rf", data / task), prepare, ("exec", *server)]
    return {"command": "sh", "args": ["-c", " && ".join(shlex.join(map(str, step)) for step in steps)]}


def set_up(folder: Path) -> None:
    """A checker gets its task's starting data as the case's input."""
    data, node = folder / "data", TOOLS / "node_modules/.bin"
    tasks = {task: runpy.run_path(str(MATERIAL / f"tasks/{task}.py")) for task in VALUES}
    for task in tasks.values():
        task["main"](data)
    root = data / "files"
    files = {str(path.relative_to(root)): path.read_text() for path in root.rglob("*") if path.is_file()}
    graph = [json.loads(line) for line in (data / "memory.jsonl").read_text().splitlines()]
    inputs = {"files": {"root": str(root), "files": files}, "orders": tasks["orders"]["SQL"], "people": graph}
    shutil.copytree(MATERIAL / "cases", folder / "suite")
    for name, value in VALUES.items():
        case = {"version": 1, "input": inputs[name], "checker": f"{name}.check.py", "expect": {"value": value}}
        case["readOnlyTools"] = ["db.read_query", "db.list_tables", "db.describe_table"]
        (folder / f"suite/{name}.case.json").write_text(json.dumps(case))
    sqlite = TOOLS / "venv-legacy/bin/mcp-server-sqlite"
    servers = {
        "fs": on_fresh_data("files", data, node / "mcp-server-filesystem", root),
        "db": on_fresh_data("orders", data, sqlite, "--db-path", data / "orders.db"),
        "memory": on_fresh_data(
            "people", data, "env", f"MEMORY_FILE_PATH={data}/memory.jsonl", node / "mcp-server-memory"
        ),
    }
    (folder / "config.json").write_text(json.dumps({"mcpServers": servers}))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    binary, is_fair = parser.parse_args().binary.resolve(), True
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        set_up(folder)
        command = [str(binary), "eval", "suite", "--config", "config.json"]
        environment = os.environ | {"WASM_EXEC_HOME": f"{folder}/home"}
        subprocess.run([*command, "--record"], cwd=folder, env=environment, check=True)
        outcomes = [(kind, outcome) for kind in ("right", "wrong") for outcome in ("pass", "fail", "inconclusive")]
        table("Flag, in this order", *(" ".join(pair) for pair in outcomes))
        for flags in [], ["--fill", "--restored"], ["--fill-writes"], []:
            grading = [*command, "--json", "--attempts", str(MATERIAL / "attempts"), *flags]
            results = json.loads(subprocess.run(grading, cwd=folder, env=environment, stdout=subprocess.PIPE).stdout)
            counts = Counter[tuple[str, str]]()
            for result in results["cases"]:
                counts[pair := (Path(result["name"]).name.split("-")[0], result["outcome"])] += 1
                if pair in (("right", "fail"), ("wrong", "pass")) or result["mode"] == "invalid":
                    is_fair = False
                    print(result, file=sys.stderr)
            row(" ".join(flags) or "none", *(str(counts[pair]) for pair in outcomes))
    return 0 if is_fair else 1


if __name__ == "__main__":
    sys.exit(main())
