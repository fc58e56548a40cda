#!/usr/bin/env python3
"""Installs the peers, runs them and wasm-exec in turn on the same work, and prints Markdown tables.

The peers go into $WASM_EXEC_BENCH_TOOLS, else .tools/peers, which needs micromamba. docs/performance.md has the method.
"""

import contextlib
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from harness import (
    EXTENSIONS,
    LANGUAGES,
    Bench,
    Trial,
    expect,
    memory_mib,
    ms,
    output_of,
    parse_options,
    row,
    scratch,
    table,
    timed,
)
from run import pass_on
from serve_client import PROJECT, Client, Serve

BENCHES = PROJECT / "benches"
TOOLS = Path(os.environ.get("WASM_EXEC_BENCH_TOOLS", PROJECT / ".tools/peers")).resolve()
EVERYTHING = [
    str(TOOLS / "conda/bin/node"),
    str(TOOLS / "node_modules/@modelcontextprotocol/server-everything/dist/index.js"),
]
OFFLINE_AND_QUIET = {
    "DENO_NO_UPDATE_CHECK": "1",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "FASTMCP_DEPRECATION_WARNINGS": "false",
    "FASTMCP_LOG_LEVEL": "ERROR",
    "FASTMCP_SHOW_SERVER_BANNER": "false",
    "FASTMCP_TELEMETRY_MODE": "off",
    "OTEL_SDK_DISABLED": "true",
    "PYTHON_KEYRING_BACKEND": "keyring.backends.null.Keyring",
}

CALLS = 200
PYTHON_LOOP = f"""echoed = 0
for i in range({CALLS}):
    echoed += 1 if f"Echo: {{i}}" in str(await CALL) else 0
return echoed"""
ECHO_LOOPS = {
    "JavaScript": f"""let echoed = 0;
for (let i = 0; i < {CALLS}; i++) echoed += (await servers.everything.echo({{ message: `${{i}}` }})) === `Echo: ${{i}}`;
return echoed;""",
    "Python": PYTHON_LOOP.replace("CALL", "servers.everything.echo(message=str(i))"),
    "FastMCP": PYTHON_LOOP.replace("CALL", 'call_tool("echo", {"message": str(i)})'),
    "toolplane": PYTHON_LOOP.replace("CALL", "everything_echo(message=str(i))"),
}
SERVERS = list(ECHO_LOOPS)

ENGINE_PEERS = {"javascript": (["quickjs-rs"], 0.7), "python": (["Monty", "Eryx"], 2.0)}
IDLE_MIB = 40
ADDED_MIB = {"javascript": 100, "python": 150}
WORKLOAD_ROWS: list[tuple[str, ...]] = []


def main() -> None:
    measures: dict[str, Callable[[Bench], None]] = {
        "warm": warm,
        "spawn": spawn,
        "process": process,
        "calls": calls,
        "idle": idle,
        "python": partial(workloads, language="python"),
        "javascript": partial(workloads, language="javascript"),
        "large": large,
    }
    options = parse_options(__doc__, measures)
    subprocess.run([BENCHES / "install-peers.sh", TOOLS], check=True)
    with scratch(options.binary, quick=options.quick) as bench:
        # The peers keep their caches and state under the home folder.
        os.environ.update(OFFLINE_AND_QUIET, HOME=str(bench.folder), DENO_DIR=str(bench.folder / "deno"))
        table("Measure", "wasm-exec", "Peers", "Ratio", "Target", "Result")
        for name in options.measures:
            measures[name](bench)
    if WORKLOAD_ROWS:
        table("Workload", "wasm-exec", "Peers")
        for cells in WORKLOAD_ROWS:
            row(*cells)


def start(bench: Bench, name: str, upstream: Sequence[str] = ()) -> Client:
    """One of `SERVERS`. Ours goes by the language that it will be asked to run."""
    if name == "FastMCP":
        return Client([TOOLS / "venv/bin/python", BENCHES / "servers/peer_fastmcp.py", *upstream])
    if name == "toolplane":
        entry = (
            f"[mcp.servers.everything]\ncommand = {json.dumps(upstream[0])}\nargs = {json.dumps(upstream[1:])}"
            if upstream
            else ""
        )
        return Client([TOOLS / "venv/bin/toolplane", "serve", "mcp", "--config", bench.write("toolplane.toml", entry)])
    return bench.serve({"everything": {"command": upstream[0], "args": upstream[1:]}} if upstream else {})


def execute(name: str, server: Client, code: str) -> str:
    """What the script returned."""
    if isinstance(server, Serve):
        return server.execute(name.lower(), code)
    if name == "FastMCP":
        return server.call("execute", {"code": code})
    reply = json.loads(server.call("execute_code", {"code": code}))
    return str(reply["error"] or reply["value"])


def warm(bench: Bench) -> None:
    with contextlib.ExitStack() as stack:
        servers = {name: stack.enter_context(start(bench, name)) for name in SERVERS}
        trials = {name: timed("2", execute, name, server, "return 1 + 1") for name, server in servers.items()}
        trials["Eryx"] = self_timed(stack.enter_context(peer_engines()), "Eryx", "print(1 + 1)", "2")
        times = bench.medians(trials, rounds=10, batch=50, warm_up=20)
    for name in LANGUAGES.values():
        compare(f"Warm trivial `execute_code`, {name}", times, name, ["FastMCP", "toolplane", "Eryx"], 1 / 15)


def spawn(bench: Bench) -> None:
    def first_result(name: str) -> float:
        started = time.perf_counter()
        with start(bench, name) as server:
            expect(execute(name, server, "return 1 + 1"), "2")
            return (time.perf_counter() - started) * 1000

    times = bench.medians({name: partial(first_result, name) for name in SERVERS}, rounds=5)
    for name in LANGUAGES.values():
        compare(f"Spawn to first result, {name}", times, name, ["FastMCP", "toolplane"], 1 / 30)


def process(bench: Bench) -> None:
    commands: dict[str, list[str | Path]] = {
        "JavaScript": [bench.binary, "run", bench.folder / "line.js"],
        "Deno": [TOOLS / "conda/bin/deno", "run", bench.folder / "line.js"],
        "Python": [bench.binary, "run", bench.folder / "line.py"],
        "CPython": [TOOLS / "conda/bin/python3", bench.folder / "line.py"],
    }
    trials = {name: timed("2", output_of, command) for name, command in commands.items()}
    times = bench.medians(trials, rounds=10, batch=5, warm_up=3)
    compare("`run` of one line, JavaScript", times, "JavaScript", ["Deno"], 1 / 4)
    compare("`run` of one line, Python", times, "Python", ["CPython"], 1)


def calls(bench: Bench) -> None:
    def directly(upstream: Client) -> str:
        return str(sum(upstream.call("echo", {"message": str(i)}) == f"Echo: {i}" for i in range(CALLS)))

    with contextlib.ExitStack() as stack:
        trials = {"direct": timed(str(CALLS), directly, stack.enter_context(Client(EVERYTHING)))}
        for name, code in ECHO_LOOPS.items():
            trials[name] = timed(str(CALLS), execute, name, stack.enter_context(start(bench, name, EVERYTHING)), code)
        times = bench.medians(trials, rounds=11, warm_up=3)
    for name, most in ("JavaScript", 1.2), ("Python", 1.4):
        compare(f"{CALLS} calls in a row, {name}", times, name, ["direct", "toolplane", "FastMCP"], most)


def idle(bench: Bench) -> None:
    def resident_mib(*names: str) -> float:
        with start(bench, names[0]) as server:
            for name in names:
                expect(execute(name, server, "return 1 + 1"), "2")
            time.sleep(1)
            return memory_mib(server.process.pid, "VmRSS")

    ours, peers = resident_mib(*LANGUAGES.values()), {name: resident_mib(name) for name in ["FastMCP", "toolplane"]}
    others = ", ".join(f"{name} {mib:.0f} MiB" for name, mib in peers.items())
    ratio = f"{ours / peers['FastMCP']:.2f}× FastMCP"
    row(
        "Idle memory, both engines used",
        f"{ours:.0f} MiB",
        others,
        ratio,
        f"≤ {IDLE_MIB} MiB",
        verdict(ours <= IDLE_MIB),
    )


def peer_engines() -> Client:
    return Client([TOOLS / "venv/bin/python", BENCHES / "servers/peer_engines.py"])


def workloads(bench: Bench, language: str) -> None:
    peers, most = ENGINE_PEERS[language]
    with bench.serve() as server, peer_engines() as engines:
        for group, folder in ("Workloads", "workloads"), ("Held-out workloads", "workloads/held_out"):
            paths = sorted((BENCHES / folder).glob(f"*{EXTENSIONS[language]}"))
            found = [workload(bench, server, engines, language, path) for path in paths]
            for peer in peers:
                if shared := [times for times in found if peer in times]:
                    means = {
                        name: statistics.geometric_mean(times[name] for times in shared) for name in ["ours", peer]
                    }
                    measure = f"{group}, {LANGUAGES[language]} ({len(shared)} of {len(found)})"
                    compare(measure, means, "ours", [peer], most if peer == peers[0] else None)


def workload(bench: Bench, server: Serve, engines: Client, language: str, path: Path) -> dict[str, float]:
    """A peer that cannot run it, or prints something else, is left out."""
    code, answer, peers = path.read_text(), Path(f"{path}.out").read_text(), ENGINE_PEERS[language][0]
    trials = {"ours": timed(answer, server.execute, language, code)}
    for peer in peers:
        if json.loads(engines.call(peer, {"code": code})).get("stdout", "").strip() == answer.strip():
            trials[peer] = self_timed(engines, peer, code, answer)
    times = bench.medians(trials, rounds=3, warm_up=0)
    cells = [
        f"{peer} {ms(times[peer])} ({times['ours'] / times[peer]:.2f}×)" if peer in times else f"{peer} cannot run it"
        for peer in peers
    ]
    WORKLOAD_ROWS.append((f"`{path.name}`", ms(times["ours"]), ", ".join(cells)))
    return times


def self_timed(engines: Client, peer: str, code: str, answer: str) -> Trial:
    def trial() -> float:
        reply = json.loads(engines.call(peer, {"code": code}))
        expect(reply["stdout"], answer)
        return float(reply["ms"])

    return trial


def large(bench: Bench) -> None:
    for language, name in LANGUAGES.items():
        small, big = pass_on(bench, language, 1), pass_on(bench, language, 10)
        time_ratio, memory_ratio = big.ms / small.ms, big.added_mib / small.added_mib
        row(
            f"10 MB result filtered and passed on, {name}",
            f"{ms(big.ms)}, +{big.added_mib:.0f} MiB",
            "not measured",
            f"{time_ratio:.1f}× the time and {memory_ratio:.1f}× the memory of 1 MB",
            f"≤ +{ADDED_MIB[language]} MiB, and ≤ 12×",
            verdict(big.added_mib <= ADDED_MIB[language] and max(time_ratio, memory_ratio) <= 12),
        )


def compare(measure: str, times: dict[str, float], ours: str, peers: list[str], most: float | None) -> None:
    """The ratio and its target are against the first of `peers`."""

    def show(ratio: float) -> str:
        return f"1/{1 / ratio:.1f}" if ratio < 0.3 else f"{ratio:.2f}×"

    ratio, others = times[ours] / times[peers[0]], ", ".join(f"{name} {ms(times[name])}" for name in peers)
    judgement = ("", "") if most is None else (f"≤ {show(most)}", verdict(ratio <= most))
    row(measure, ms(times[ours]), others, f"{show(ratio)} {peers[0]}", *judgement)


def verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


if __name__ == "__main__":
    main()
