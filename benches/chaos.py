#!/usr/bin/env python3
"""Loads three replicas behind nginx while they are killed and paused and the database crashes.

Fails if anything that was acknowledged is lost, or a write is made twice. Needs Linux, nginx and PostgreSQL.
"""

import argparse
import contextlib
import itertools
import json
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cluster import Replica, ask, nginx
from postgres import Postgres, running_postgres
from serve_client import Json

# Longer than a lease, so that another replica takes over.
PAUSE_SECONDS = 14
PATIENCE_SECONDS = 3
SETTLING_SECONDS = 120


class Load:
    def __init__(self, port: int, effects: Path, think_seconds: float) -> None:
        self.port, self.effects, self.think_seconds = port, effects, think_seconds
        self.is_over = threading.Event()
        self.events: list[str] = []
        self.faults: list[str] = []
        self.acknowledged_writes: list[str] = []

    def execute(self, code: str, **arguments: object) -> Json:
        status, report = ask(self.port, "/execute", {"code": code} | arguments, timeout=PATIENCE_SECONDS)
        self.events.append("requests")
        if status not in (200, 202):
            self.events.append("requests refused or unanswered")
            return {}
        return report

    def steps(self, name: str) -> Iterator[str]:
        for number in itertools.count():
            if self.is_over.wait(self.think_seconds):
                return
            yield f"{name}-{number}"

    def use_session(self, name: str) -> None:
        kept: list[str] = []

        def add(key: str) -> bool:
            code = f"await servers.up.pay({{key: '{key}'}}); (globalThis.keys ??= []).push('{key}'); keys"
            if not (report := self.execute(code, session=name)).get("ok"):
                return False
            kept.append(key)
            self.acknowledged_writes.append(key)
            self.events.append("session executions acknowledged")
            if lost := set(kept) - set(report["value"]):
                self.faults.append(f"session {name} lost {sorted(lost)[:5]}")
            return True

        for key in self.steps(name):
            add(key)
        if not any(add(f"{name}-last-{number}") for number in settling()):
            self.faults.append(f"session {name} never came back")

    def resume_runs(self, name: str) -> None:
        for key in self.steps(name):
            keys = [f"{key}-{part}" for part in "abc"]
            if resume_id := self.execute(pay(keys[:2]) + "throw new Error('a slip')").get("resume"):
                self.events.append("resume ids acknowledged")
                self.resume(resume_id, keys)

    def resume(self, resume_id: str, keys: list[str]) -> None:
        report: Json = {}
        for _ in settling():
            if (report := self.execute(pay(keys), resume=resume_id)).get("ok"):
                self.acknowledged_writes += keys
                return self.events.append("resumes finished")
            if report.get("unsettled"):
                return self.events.append("resumes stopped at a write in doubt")
        return self.faults.append(f"resume {resume_id} never finished: {report}")

    def run_in_the_background(self, name: str) -> None:
        runs: dict[str, list[str]] = {}
        for key in self.steps(name):
            keys = [f"{key}-{part}" for part in "abcd"]
            code = pay(keys[:2]) + "await new Promise((wake) => setTimeout(wake, 2000));" + pay(keys[2:])
            if run_id := self.execute(code, background=True).get("id"):
                self.events.append("background runs acknowledged")
                runs[run_id] = keys
        for _ in settling():
            for run_id in list(runs):
                if report := ask(self.port, f"/runs/{run_id}")[1].get("report"):
                    self.judge_background_run(report, runs.pop(run_id))
            if not runs:
                return
        self.faults.append(f"background runs never ended: {list(runs)[:5]}")

    def judge_background_run(self, report: Json, keys: list[str]) -> None:
        if report["ok"]:
            self.acknowledged_writes += keys
            self.events.append("background runs finished")
        elif report.get("unsettled"):
            self.events.append("background runs stopped at a write in doubt")
        else:
            self.faults.append(f"a background run failed: {report['error']}")

    def check_writes(self) -> None:
        made = Counter(map(json.loads, self.effects.read_text().splitlines()))
        self.events += ["writes made"] * made.total()
        self.faults += [f"{key} was written {times} times" for key, times in made.items() if times > 1]
        self.faults += [f"{key} was never written" for key in self.acknowledged_writes if key not in made]


def pay(keys: list[str]) -> str:
    return f"for (const key of {keys}) await servers.up.pay({{key}});"


def settling() -> Iterator[int]:
    deadline = time.monotonic() + SETTLING_SECONDS
    for number in itertools.takewhile(lambda _: time.monotonic() < deadline, itertools.count()):
        yield number
        time.sleep(0.3)


def break_things(load: Load, replicas: list[Replica], database: Postgres, turn: int) -> None:
    killed, paused, spared = (replicas[(turn + offset) % len(replicas)] for offset in range(3))
    time.sleep(2)
    paused.process.send_signal(signal.SIGSTOP)
    time.sleep(PAUSE_SECONDS / 2)
    killed.kill()
    killed.start()
    time.sleep(PAUSE_SECONDS / 2)
    paused.process.send_signal(signal.SIGCONT)
    time.sleep(3)
    database.crash()
    try:
        read, write = (
            ask(spared.port, "/execute", {"code": f"await servers.up.{tool}({{}})"})[1] for tool in ["look", "note"]
        )
        statuses = [ask(spared.port, path)[0] for path in ["/health", "/ready"]]
        if not read.get("ok") or "store" not in write["error"]["message"] or statuses != [200, 503]:
            load.faults.append(f"without the database: {read}, {write}, {statuses}")
        time.sleep(1)
    finally:
        database.start()
    load.events += ["replicas killed", "replicas paused", "database crashes"]
    time.sleep(2)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--rounds", type=int, default=6, help="each has a pause, a kill and a crash")
    parser.add_argument("--think", type=float, default=0.02, metavar="SECONDS", help="between a client's requests")
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        folder, database = (
            Path(stack.enter_context(tempfile.TemporaryDirectory())),
            stack.enter_context(running_postgres()),
        )
        replicas = [Replica(options.binary, folder, database.url) for _ in range(3)]
        for replica in replicas:
            stack.callback(replica.kill)
        load = Load(
            stack.enter_context(nginx(folder, [each.port for each in replicas])), folder / "effects", options.think
        )
        kinds = [load.use_session, load.resume_runs, load.run_in_the_background] * 3
        with ThreadPoolExecutor(len(kinds)) as pool:
            clients = [pool.submit(kind, f"client{number}") for number, kind in enumerate(kinds)]
            try:
                for turn in range(options.rounds):
                    break_things(load, replicas, database, turn)
            finally:
                load.is_over.set()
            for client in clients:
                client.result()
        load.check_writes()
    print(json.dumps(dict(sorted(Counter(load.events).items())) | {"faults": load.faults[:20]}, indent=2))
    return 1 if load.faults else 0


if __name__ == "__main__":
    sys.exit(main())
