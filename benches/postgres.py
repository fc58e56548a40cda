#!/usr/bin/env python3
"""Runs a command beside a PostgreSQL of its own, whose address it gets in WASM_EXEC_TEST_POSTGRES."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path


class Postgres:
    def __init__(self, folder: Path) -> None:
        self.folder, self.port = folder, free_port()
        self.url = f"postgres://postgres@127.0.0.1:{self.port}/postgres"
        debian = [str(path) for path in Path("/usr/lib/postgresql").glob("*/bin")]
        found = shutil.which("initdb", path=os.pathsep.join([*debian, os.environ["PATH"]]))
        self.programs = Path(found or sys.exit("PostgreSQL is not installed")).parent
        # It refuses to run as root.
        self.user = "postgres" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(folder, self.user)
        self.run("initdb", "--auth=trust", "--username=postgres", "--no-sync", "data")

    def start(self) -> None:
        options = f"-p {self.port} -k {self.folder} -c shared_preload_libraries=pg_stat_statements"
        self.run("pg_ctl", "start", "--pgdata=data", "--log=log", f"--options={options}")

    def crash(self) -> None:
        self.run("pg_ctl", "stop", "--pgdata=data", "--mode=immediate")

    def query(self, statement: str) -> str:
        return self.run("psql", self.url, "--tuples-only", "--no-align", "--command", statement).strip()

    def run(self, program: str, *arguments: str) -> str:
        command = [str(self.programs / program), *arguments]
        return subprocess.check_output(command, cwd=self.folder, user=self.user, text=True)


@contextlib.contextmanager
def running_postgres() -> Iterator[Postgres]:
    with tempfile.TemporaryDirectory() as folder:
        database = Postgres(Path(folder))
        database.start()
        try:
            yield database
        finally:
            database.crash()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return int(free.getsockname()[1])


if __name__ == "__main__":
    with running_postgres() as postgres:
        sys.exit(subprocess.call(sys.argv[1:], env=os.environ | {"WASM_EXEC_TEST_POSTGRES": postgres.url}))
