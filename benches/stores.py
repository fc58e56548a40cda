#!/usr/bin/env python3
"""Times each kind of request on the embedded store and on PostgreSQL, and counts what it costs the database."""

import argparse
import contextlib
import itertools
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from cluster import Replica, ask
from harness import ms, row, table
from postgres import Postgres, running_postgres

ROUNDS = 300
IDLE_SECONDS = 5
WRITE = "await servers.up.pay({key: 1})"

Port = Callable[[], int]


def execute(port: Port, code: str, **arguments: object) -> str:
    status, report = ask(port(), "/execute", {"code": code} | arguments)
    assert status == 202 or report["ok"], report
    return str(report["id"])


def in_the_background(port: Port) -> None:
    assert ask(port(), f"/runs/{execute(port, WRITE, background=True)}?wait=30s")[1]["report"]["ok"]


KINDS: dict[str, Callable[[Port], object]] = {
    "A run that only reads": lambda port: execute(port, "await servers.up.look({})"),
    "A run with one write": lambda port: execute(port, WRITE),
    "A session's execution": lambda port: execute(port, "globalThis.n = (globalThis.n ?? 0) + 1", session="s"),
    "A background run with one write, and its result": in_the_background,
}


def median_ms(request: Callable[[Port], object], replicas: list[Replica]) -> float:
    ports, times = itertools.cycle(replica.port for replica in replicas), []
    for _ in range(ROUNDS):
        started = time.perf_counter()
        request(ports.__next__)
        times.append(time.perf_counter() - started)
    return statistics.median(times) * 1000


def spent(database: Postgres) -> tuple[float, float, float]:
    """Statements, milliseconds of processor time in the replicas' connections, and seconds."""
    statements = database.query("SELECT sum(calls) FROM pg_stat_statements WHERE query NOT LIKE '%pg_stat%'")
    pids = database.query("SELECT pid FROM pg_stat_activity WHERE application_name = 'wasm-exec'").split()
    ticks = sum(int(field) for pid in pids for field in Path(f"/proc/{pid}/stat").read_text().split()[13:15])
    return float(statements), ticks * 1000 / os.sysconf("SC_CLK_TCK"), time.monotonic()


def cost(database: Postgres, before: tuple[float, float, float]) -> list[float]:
    """After a pause, since the history is stored in batches."""
    time.sleep(1)
    return [later - earlier for later, earlier in zip(spent(database), before, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    binary = parser.parse_args().binary
    with tempfile.TemporaryDirectory() as folder, running_postgres() as database, contextlib.ExitStack() as stack:
        database.query("CREATE EXTENSION pg_stat_statements")
        embedded, *shared = (Replica(binary, Path(folder), store) for store in [None, database.url, database.url])
        for replica in embedded, *shared:
            stack.callback(replica.kill)
        before = spent(database)
        time.sleep(IDLE_SECONDS)
        *idle, idle_seconds = cost(database, before)
        table("Request", "Embedded", "PostgreSQL", "Two replicas in turn", "Statements", "Database's processor")
        for name, request in KINDS.items():
            alone = [median_ms(request, [replica]) for replica in (embedded, shared[0])]
            before = spent(database)
            in_turn = median_ms(request, shared)
            *busy, seconds = cost(database, before)
            statements, cpu = ((a - b * seconds / idle_seconds) / ROUNDS for a, b in zip(busy, idle, strict=True))
            row(name, *map(ms, [*alone, in_turn]), f"{statements:.1f}", ms(cpu))
        statements, cpu = (amount / idle_seconds / len(shared) for amount in idle)
        row("An idle replica, each second", "", "", "", f"{statements:.1f}", ms(cpu))


if __name__ == "__main__":
    main()
