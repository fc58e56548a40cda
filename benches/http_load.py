#!/usr/bin/env python3
"""Measures `serve` on loopback: round trips, throughput, waiting runs and a rolling stop. Needs Linux and nginx."""

import argparse
import asyncio
import contextlib
import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from cluster import nginx
from serve_client import PROJECT, Json

MEMORY_TARGET_MIB = 1536
BACKGROUND_TARGET_MIB = 200


async def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--seconds", type=float, default=5, help="length of each load")
    parser.add_argument("--connections", type=int, default=16)
    parser.add_argument("--waiting", type=int, default=1000, help="runs that wait on a tool at once")
    parser.add_argument("--background", type=int, default=10_000, help="background runs that wait at once")
    options = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options.binary.resolve(), Path(folder))
        bench.stdio()
        await bench.throughput(options.connections, options.seconds)
        held = [await bench.waiting(options.waiting), await bench.in_the_background(options.background)]
        held += [await bench.rolling_stop(options.connections, options.seconds)]
    return 0 if all(held) else 1


class Bench:
    def __init__(self, binary: Path, folder: Path) -> None:
        self.folder = folder
        self.log = folder / "writes"
        self.upstream = {
            "command": sys.executable,
            "args": [str(PROJECT / "fixtures/upstream/server.py")],
            "env": {"WRITE_LOG": str(self.log)},
        }
        self.command = [str(binary), "serve"]
        self.environment = {"PATH": os.environ["PATH"], "WASM_EXEC_HOME": str(folder / "home")}

    @contextlib.contextmanager
    def replica(self, **settings: Json) -> Iterator[tuple[subprocess.Popen[str], int]]:
        config = self.folder / "config.json"
        config.write_text(json.dumps({"mcpServers": {"up": self.upstream}, "wasmExec": settings}))
        command = [*self.command, "--config", str(config), "--no-auth", "--http", "127.0.0.1:0"]
        with subprocess.Popen(command, env=self.environment, stderr=subprocess.PIPE, text=True) as process:
            try:
                assert process.stderr
                listening = (re.search(r"Listening on http://[\d.]+:(\d+)", line) for line in process.stderr)
                yield process, int(next(filter(None, listening))[1])
            finally:
                process.terminate()

    def stdio(self) -> None:
        """`list_mcp_tools` runs no script, so it shows what the transport itself costs."""
        meta = {
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        }

        def round_trip(process: subprocess.Popen[bytes], name: str, arguments: Json) -> float:
            assert process.stdin and process.stdout
            params = {"name": name, "arguments": arguments, "_meta": meta}
            line = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).encode() + b"\n"
            started = time.perf_counter()
            process.stdin.write(line)
            process.stdin.flush()
            reply = process.stdout.readline()
            elapsed = time.perf_counter() - started
            assert not json.loads(reply)["result"]["isError"], reply
            return elapsed

        def spawn() -> subprocess.Popen[bytes]:
            return subprocess.Popen(self.command, env=self.environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

        first_results = []
        for _ in range(20):
            started = time.perf_counter()
            with spawn() as process:
                round_trip(process, "execute_code", {"code": "1 + 1"})
                first_results.append(time.perf_counter() - started)
        print(f"stdio, spawn to first result: {spread(first_results)}")
        with spawn() as process:
            print(f"stdio, no script: {spread([round_trip(process, 'list_mcp_tools', {}) for _ in range(1000)])}")
            for language in "javascript", "python":
                times = [
                    round_trip(process, "execute_code", {"code": "1 + 1", "language": language}) for _ in range(500)
                ]
                print(f"stdio, {language}: {spread(times)}")

    async def throughput(self, connections: int, seconds: float) -> None:
        async def load(port: int, language: str, until: float) -> list[float]:
            client, times = Client(port), []
            while (started := time.perf_counter()) < until:
                assert (await client.execute("1 + 1", language))["value"] == 2
                times.append(time.perf_counter() - started)
            return times

        with self.replica() as (_, port):
            for language in "javascript", "python":
                await Client(port).execute("0", language)
                started = time.perf_counter()
                loads = await asyncio.gather(*(load(port, language, started + seconds) for _ in range(connections)))
                times = [elapsed for one in loads for elapsed in one]
                rate = len(times) / (time.perf_counter() - started)
                print(f"POST /execute, {language}, {connections} connections: {rate:,.0f} a second, {spread(times)}")

    async def waiting(self, runs: int) -> bool:
        """Each run writes a line and then waits for a tool that never answers, so the lines count those waiting."""
        self.log.write_text("")
        code = "await servers.up.write({'record': 1})\nawait servers.up.hang({})"
        with self.replica(limits={"maxRuns": runs}) as (process, port):
            clients = [Client(port) for _ in range(runs)]
            languages = ["javascript", "python"] * runs
            tasks = [
                asyncio.create_task(client.execute(code, language))
                for client, language in zip(clients, languages, strict=False)
            ]
            while len(self.log.read_text().split()) < runs and not any(task.done() for task in tasks):
                await asyncio.sleep(0.2)
            await asyncio.sleep(1)
            ended = [task.exception() or task.result() for task in tasks if task.done()]
            proportional, described = memory(process.pid)
            for task, client in zip(tasks, clients, strict=False):
                task.cancel()
                client.close()
        print(f"{runs - len(ended)} runs waiting at once, half in each language: {described}", *ended[:1])
        return not ended and proportional < MEMORY_TARGET_MIB

    async def in_the_background(self, runs: int) -> bool:
        """Each run writes a line. Then half sleep for an hour, and half wait for a person."""
        self.log.write_text("")
        write = "await servers.up.write({'record': 1})\n"
        scripts = [
            ("javascript", write + "await new Promise((wake) => setTimeout(wake, 3_600_000))"),
            ("python", write + "await servers.up.fail()"),
            ("javascript", write + "await servers.up.fail({})"),
            ("python", write + "import time\ntime.sleep(3600)"),
        ]
        with self.replica(policy={"approve": ["up.fail"]}) as (process, port):
            client, started = Client(port), time.perf_counter()
            for number in range(runs):
                language, code = scripts[number % len(scripts)]
                await client.execute(code, language, background=True)
            while (await client.request("GET /runs?status=running&limit=1"))["runs"]:
                await asyncio.sleep(1)
            elapsed, done = time.perf_counter() - started, (await client.request("GET /runs?status=done"))["runs"]
            ended = [run for run in done if run["background"]]
            proportional, described = memory(process.pid)
        print(f"{len(self.log.read_text().split()):,} background runs waiting, after {elapsed:.0f} s: ", end="")
        print(described, *ended[:1])
        return not ended and proportional < BACKGROUND_TARGET_MIB

    async def rolling_stop(self, connections: int, seconds: float) -> bool:
        """Each request writes its own number upstream, so one that is lost or run twice shows."""
        self.log.write_text("")
        sent, failures = 0, Counter[str]()

        async def load(port: int, until: float) -> None:
            nonlocal sent
            client = Client(port)
            while time.perf_counter() < until:
                sent += 1
                code = f"await servers.up.sleep({{ms: 5}}); await servers.up.write({{record: {sent}}})"
                try:
                    report = await client.execute(code, "javascript")
                    assert report["ok"], report["error"]
                except (AssertionError, OSError, EOFError) as error:
                    failures[str(error)[:80]] += 1
                    client.close()

        with (
            self.replica() as (stopped, first),
            self.replica() as (_, second),
            nginx(self.folder, [first, second]) as port,
        ):
            for replica in first, second:
                await Client(replica).execute("await servers.up.count({})", "javascript")
            asyncio.get_running_loop().call_later(seconds / 2, stopped.terminate)
            await asyncio.gather(*(load(port, time.perf_counter() + seconds) for _ in range(connections)))
            stopped.wait(30)
        exactly_once = sorted(map(int, self.log.read_text().split())) == list(range(1, sent + 1))
        print(f"two replicas behind nginx, one stopped halfway: {sent:,} requests, {failures.total()} lost, ", end="")
        print("each ran exactly once" if exactly_once else "SOME DID NOT RUN EXACTLY ONCE", *failures)
        return exactly_once and not failures


class Client:
    """One kept-alive connection. A full HTTP library would cost more than the server that it measures."""

    def __init__(self, port: int) -> None:
        self.port = port
        self.streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def execute(self, code: str, language: str, **arguments: object) -> Json:
        return await self.request("POST /execute", json.dumps({"code": code, "language": language} | arguments))

    async def request(self, route: str, body: str = "") -> Json:
        reader, writer = self.streams = self.streams or await asyncio.open_connection("127.0.0.1", self.port)
        writer.write(f"{route} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
        status, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().lower().strip().split("\r\n")
        headers = dict(line.split(": ", 1) for line in lines)
        reply = await reader.readexactly(int(headers["content-length"]))
        if headers.get("connection") == "close":
            self.close()
        assert " 20" in status, status
        report: Json = json.loads(reply)
        return report

    def close(self) -> None:
        if self.streams:
            self.streams[1].close()
        self.streams = None


def memory(pid: int) -> tuple[float, str]:
    """PSS in MiB, and a description. RSS counts an engine's shared image again for each slot that has held it."""
    proportional = kib(Path(f"/proc/{pid}/smaps_rollup"), "Pss") / 1024
    anonymous, peak = (kib(Path(f"/proc/{pid}/status"), field) / 1024 for field in ["RssAnon", "VmHWM"])
    return proportional, f"{proportional:,.0f} MiB (PSS), {anonymous:,.0f} of it anonymous; peak RSS {peak:,.0f} MiB"


def kib(path: Path, field: str) -> int:
    return next(int(line.split()[1]) for line in path.read_text().splitlines() if line.startswith(f"{field}:"))


def spread(seconds: list[float]) -> str:
    ordered = sorted(seconds)
    return f"median {ordered[len(ordered) // 2] * 1000:.2f} ms, p99 {ordered[len(ordered) * 99 // 100] * 1000:.2f} ms"


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
