"""Replicas on loopback, with the nginx configuration that is shipped in front of them.

`cluster.py PORT,PORT COMMAND…` runs a command with nginx before those ports, and its address in place of `{URL}`.
"""

import contextlib
import http.client
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from postgres import free_port
from serve_client import PROJECT, Json


class Replica:
    """Has a home of its own, and one upstream, `up`, that appends the key of each write to `folder/effects`."""

    def __init__(self, binary: Path, folder: Path, store: str | None) -> None:
        self.port = free_port()
        home = folder / f"home-{self.port}"
        (home / "cache").mkdir(parents=True)
        (folder / "engines").mkdir(mode=0o700, exist_ok=True)
        (home / "cache/engines").symlink_to(folder / "engines")
        ledger = {"command": sys.executable, "args": [str(PROJECT / "fixtures/upstream/ledger.py"), str(folder)]}
        config = {"mcpServers": {"up": ledger}, "wasmExec": {"store": store} if store else {}}
        (home / "config.json").write_text(json.dumps(config))
        self.command = [str(binary.resolve()), "serve", "--no-auth", "--http", str(self.port)]
        self.environment = {"PATH": os.environ["PATH"], "WASM_EXEC_HOME": str(home), "WASM_EXEC_STORE_KEY": "k" * 32}
        self.log = folder / "replicas.log"
        self.start()

    def start(self) -> None:
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self.command, env=self.environment, stderr=log)
        while not ask(self.port, "/execute", {"code": "await servers.up.look({})"})[1].get("ok"):
            if self.process.poll() is not None:
                sys.exit(self.log.read_text())
            time.sleep(0.05)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


def ask(port: int, path: str, body: Json | None = None, *, timeout: float = 60) -> tuple[int, Json]:
    """The status is 0 if no answer came."""
    data = None if body is None else json.dumps(body).encode()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(f"http://127.0.0.1:{port}{path}", data, timeout) as response:
            return response.status, json.load(response)
    except urllib.error.HTTPError as refusal:
        return refusal.code, json.load(refusal) if refusal.headers.get_content_subtype() == "json" else {}
    except (OSError, http.client.HTTPException):
        return 0, {}


@contextlib.contextmanager
def nginx(folder: Path, replica_ports: list[int]) -> Iterator[int]:
    port, site = free_port(), (PROJECT / "deploy/nginx.conf").read_text()
    site = site.replace("listen 8080", f"listen 127.0.0.1:{port}")
    site = re.sub(r"server wasm-exec:8080(.*)", "".join(rf"server 127.0.0.1:{each}\1" for each in replica_ports), site)
    folders = "".join(f"{kind}_temp_path tmp;" for kind in ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"])
    text = f"daemon off; pid nginx.pid; events {{}} http {{ access_log off; {folders}\n{site} }}"
    (folder / "nginx.conf").write_text(text)
    program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin") or sys.exit("nginx is not installed")
    with subprocess.Popen([program, "-p", str(folder), "-c", "nginx.conf", "-e", "nginx.log"]) as process:
        try:
            while process.poll() is None and not (folder / "nginx.pid").exists():
                time.sleep(0.01)
            yield port
        finally:
            process.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, nginx(Path(scratch), [*map(int, sys.argv[1].split(","))]) as front:
        sys.exit(subprocess.call([word.replace("{URL}", f"http://127.0.0.1:{front}") for word in sys.argv[2:]]))
