"""What the benchmarks share: options, a scratch home, timing and table rows. Memory figures need Linux."""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from serve_client import PROJECT, Json, Serve

LANGUAGES = {"javascript": "JavaScript", "python": "Python"}
EXTENSIONS = {"javascript": ".js", "python": ".py"}
ONE_LINE = {"javascript": "console.log(1 + 1)", "python": "print(1 + 1)"}

# Does the work once, checks the answer, and gives the milliseconds that it took.
Trial = Callable[[], float]


@dataclass
class Bench:
    binary: Path
    folder: Path
    quick: bool

    def serve(self, servers: Json | None = None, settings: Json | None = None) -> Serve:
        return Serve(self.binary, servers or {}, self.folder, settings)

    def cli(self, *arguments: str | Path) -> str:
        return output_of([self.binary, *arguments])

    def write(self, name: str, contents: str | Json) -> Path:
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(contents if isinstance(contents, str) else json.dumps(contents))
        return path

    def medians(
        self, trials: Mapping[str, Trial], *, rounds: int, batch: int = 1, warm_up: int = 1
    ) -> dict[str, float]:
        """Gives each trial a turn of `batch` runs in every round, so that drift in the machine hits all alike."""
        for trial in trials.values():
            for _ in range(1 if self.quick else warm_up):
                trial()
        times: dict[str, list[float]] = {name: [] for name in trials}
        for _ in range(1 if self.quick else rounds):
            for name, trial in trials.items():
                times[name] += [trial() for _ in range(batch)]
        return {name: statistics.median(found) for name, found in times.items()}


def parse_options(description: str | None, measures: Iterable[str]) -> argparse.Namespace:
    """The options, with `measures` holding all of them if none was named."""
    known = list(measures)
    parser = binary_option(description)
    parser.add_argument("measures", nargs="*", help=f"any of {', '.join(known)}; by default all")
    parser.add_argument("--quick", action="store_true", help="one round, to see that everything works")
    options = parser.parse_args()
    if unknown := set(options.measures) - set(known):
        parser.error(f"there is no measure `{unknown.pop()}`; choose from {', '.join(known)}")
    options.measures = options.measures or known
    return options


def binary_option(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--binary", type=Path, help="the wasm-exec to measure; by default the release build is made")
    return parser


@contextlib.contextmanager
def scratch(binary: Path | None, *, quick: bool = False) -> Iterator[Bench]:
    """A home of its own, with the engines already unpacked and none of the user's config."""
    binary = (binary or build("--bin", "wasm-exec")).resolve()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["WASM_EXEC_HOME"] = f"{folder}/home"
        for name in "WASM_EXEC_CONFIG", "MCP_CONFIG_PATH":
            os.environ.pop(name, None)
        bench = Bench(binary, Path(folder), quick)
        for language, code in ONE_LINE.items():
            expect(bench.cli("run", bench.write(f"line{EXTENSIONS[language]}", code)), "2")
        yield bench


def build(*target: str) -> Path:
    command = ["cargo", "build", "--release", "--locked", "--message-format=json-render-diagnostics", *target]
    messages = subprocess.run(command, cwd=PROJECT, stdout=subprocess.PIPE, check=True).stdout.splitlines()
    return Path([path for line in messages if (path := json.loads(line).get("executable"))][-1])


def output_of(command: Sequence[str | Path]) -> str:
    return subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, check=True).stdout


def timed(answer: str, work: Callable[..., str], *arguments: object) -> Trial:
    def trial() -> float:
        started = time.perf_counter()
        found = work(*arguments)
        elapsed = time.perf_counter() - started
        expect(found, answer)
        return elapsed * 1000

    return trial


def expect(found: str, answer: str) -> None:
    if found.strip() != answer.strip():
        sys.exit(f"wrong answer: expected {answer!r}, got {found[:2000]!r}")


def memory_mib(pid: int, field: str) -> float:
    """A field of /proc/PID/status, such as VmRSS."""
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(fields[field].split()[0]) / 1024


def python_server(script: str, *arguments: str | Path) -> Json:
    return {"command": sys.executable, "args": [str(PROJECT / script), *map(str, arguments)]}


def ms(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f} ms"


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def table(*headings: str) -> None:
    print()
    row(*headings)
    print("|---" * len(headings) + "|")
