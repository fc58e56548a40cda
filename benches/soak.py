#!/usr/bin/env python3
"""Sends one `serve` a long mix of runs, one in ten of them hostile. Needs Linux.

Fails on a wrong answer, a crash, growth in memory, descriptors or threads, or a process left behind.
"""

import faulthandler
import random
import statistics
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from harness import LANGUAGES, binary_option, memory_mib, python_server, row, scratch, table
from serve_client import Json, Serve, text_of

# Low, so that a hostile run is over in milliseconds.
LIMITS = {"fuel": 300_000_000, "memory": "96MiB", "maxCalls": 20, "maxTmp": "1MiB"}
AT_ONCE = 8
STAGES = 20
STAGE_SECONDS = 300
# How far each may rise from the second quarter to the last. The first quarter fills pools and caches.
ALLOWED_GROWTH = {"Memory, MiB": 16, "Descriptors": 4, "Threads": 8, "Child processes": 1}

# JavaScript and Python that print twice NUMBER.
ORDINARY = [
    ("console.log(NUMBER * 2)", "print(NUMBER * 2)"),
    (
        "console.log((await servers.test.echo({n: NUMBER})).n * 2)",
        "print((await servers.test.echo(n=NUMBER))['n'] * 2)",
    ),
    (
        "const [a, b] = await Promise.all([1, 2].map(() => servers.test.echo({n: NUMBER}))); console.log(a.n + b.n)",
        "import asyncio\na, b = await asyncio.gather(*(servers.test.echo(n=NUMBER) for _ in 'ab'))\n"
        "print(a['n'] + b['n'])",
    ),
    (
        "try { await servers.test.fail({}) } catch { console.log(NUMBER * 2) }",
        "try:\n    await servers.test.fail()\nexcept ToolError:\n    print(NUMBER * 2)",
    ),
    (
        "import fs from 'fs'; fs.writeFileSync('/tmp/n', 'NUMBER'); console.log(fs.readFileSync('/tmp/n', 'utf8') * 2)",
        "from pathlib import Path\np = Path('/tmp/n')\np.write_text('NUMBER')\nprint(int(p.read_text()) * 2)",
    ),
]
# JavaScript, Python, and the error that the reply must name.
HOSTILE = [
    ("for (;;) {}", "while True: pass", "error (fuel)"),
    (
        "for (const all = []; ; ) all.push(new ArrayBuffer(5e7))",
        "all = []\nwhile True: all.append(bytes(50_000_000))",
        "error (memory)",
    ),
    ("const f = () => f() + 1; f()", "def f(): return f() + 1\nf()", "error (stack)"),
    ("for (const x = 'x'.repeat(999); ; ) console.log(x)", "while True: print('x' * 999)", "error (fuel)"),
    ("await servers.test.hang({})", "await servers.test.hang()", "error (timeout)"),
    (
        "for (;;) try { await servers.test.echo({}) } catch {}",
        "while True:\n    try: await servers.test.echo()\n    except BaseException: pass",
        "error (calls)",
    ),
    ("await servers.test.deep({depth: 100000})", "await servers.test.deep(depth=100000)", "error (tool)"),
    (
        "import fs from 'fs'; for (;;) fs.appendFileSync('/tmp/f', 'x'.repeat(1e5))",
        "while True:\n    with open('/tmp/f', 'a') as f: f.write('x' * 100_000)",
        "error (exception)",
    ),
]
# Rarer than the rest, because each makes an upstream start again.
FATAL_CALL = ("await servers.fragile.die({})", "await servers.fragile.die()", "error (tool)")


@dataclass
class Run:
    language: str
    code: str
    # The first line of an ordinary run's reply, or a part of a hostile one's.
    wanted: str
    fails: bool
    options: Json = field(default_factory=dict)


def main() -> None:
    parser = binary_option(__doc__)
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if options.runs < STAGES:
        parser.error(f"--runs must be at least {STAGES}")
    runs, started, samples = mix(random.Random(options.seed)), time.monotonic(), []
    with scratch(options.binary) as bench:
        start_log = bench.folder / "upstream-pids"
        upstream = python_server("fixtures/upstream/server.py", "--start-log", start_log)
        with bench.serve({"test": upstream, "fragile": upstream}, {"limits": LIMITS}) as server:
            for stage in range(1, STAGES + 1):
                faulthandler.dump_traceback_later(STAGE_SECONDS + options.runs / 1000, exit=True)
                drive(server, islice(runs, options.runs // STAGES))
                samples.append(resources(server.process.pid))
                print(f"{stage * (options.runs // STAGES):,} runs: {samples[-1]}", file=sys.stderr)
        faults = [f"the server exited with status {status}"] if (status := server.process.returncode) else []
        faults += [
            f"process {pid} was left behind" for pid in start_log.read_text().split() if is_running(pid, start_log)
        ]

    table(f"{options.runs:,} runs in {time.monotonic() - started:.0f} s", "Second quarter", "Last quarter")
    quarter = STAGES // 4
    for name, allowed in ALLOWED_GROWTH.items():
        values = [sample[name] for sample in samples]
        early, late = statistics.median(values[quarter : 2 * quarter]), statistics.median(values[-quarter:])
        row(name, str(early), str(late))
        if late > early + allowed:
            faults.append(f"{name} grew from {early} to {late}")
    sys.exit("\n".join(faults) or None)


def mix(chance: random.Random) -> Iterator[Run]:
    while True:
        side, language = chance.choice(list(enumerate(LANGUAGES)))
        if chance.random() < 0.1:
            hostile = FATAL_CALL if chance.random() < 0.02 else chance.choice(HOSTILE)
            yield Run(language, hostile[side], hostile[2], True, {"timeout": 30} if "timeout" in hostile[2] else {})
        else:
            number = chance.randrange(10**6)
            code = chance.choice(ORDINARY)[side].replace("NUMBER", str(number))
            session = {"session": f"{language}-{number % 8}", "reset": number % 10 == 0}
            yield Run(language, code, str(number * 2), False, session if chance.random() < 0.05 else {})


def drive(server: Serve, runs: Iterator[Run]) -> None:
    """Keeps `AT_ONCE` runs under way, and checks each reply."""
    waiting: dict[int, Run] = {}
    while True:
        for run in islice(runs, AT_ONCE - len(waiting)):
            arguments = {"language": run.language, "code": run.code} | run.options
            waiting[server.begin("tools/call", name="execute_code", arguments=arguments)] = run
        if not waiting:
            return
        request, result = server.receive()
        run, text = waiting.pop(request), text_of(result)
        is_right = run.wanted in text if run.fails else text.partition("\n")[0] == run.wanted
        if not is_right or bool(result.get("isError")) != run.fails:
            sys.exit(f"{run}\ngave: {text[-2000:]}")


def resources(pid: int) -> dict[str, int]:
    threads = list(Path(f"/proc/{pid}/task").iterdir())
    children = [child for thread in threads for child in read_if_there(thread / "children").split()]
    return {
        # The engines' mapped pages are shared, and the kernel may drop them.
        "Memory, MiB": round(memory_mib(pid, "RssAnon")),
        "Descriptors": len(list(Path(f"/proc/{pid}/fd").iterdir())),
        "Threads": len(threads),
        "Child processes": len(children),
    }


def is_running(pid: str, start_log: Path) -> bool:
    """A process id may have been reused, but only our upstreams name this file."""
    return str(start_log) in read_if_there(Path(f"/proc/{pid}/cmdline"))


def read_if_there(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


if __name__ == "__main__":
    main()
