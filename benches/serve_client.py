"""Just enough of an MCP client to measure `wasm-exec serve` and its peers."""

import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

Json = dict[str, Any]

PROJECT = Path(__file__).resolve().parent.parent


class Client:
    """Starts any stdio MCP server and shakes hands with it."""

    def __init__(self, command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> None:
        environment = {**os.environ, **(env or {})}
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
        self.last_id = 0
        client = {"name": "benchmark", "version": "1"}
        hello = self.request("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
        self.instructions: str = hello.get("instructions", "")
        self.send({"method": "notifications/initialized"})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.process.communicate(timeout=30)
        finally:
            self.process.kill()

    def call(self, tool: str, arguments: Json) -> str:
        result = self.request("tools/call", name=tool, arguments=arguments)
        if result.get("isError"):
            raise RuntimeError(text_of(result))
        return text_of(result)

    def request(self, method: str, **params: object) -> Json:
        self.begin(method, **params)
        return self.receive()[1]

    def begin(self, method: str, **params: object) -> int:
        self.last_id += 1
        self.send({"id": self.last_id, "method": method, "params": params})
        return self.last_id

    def receive(self) -> tuple[int, Json]:
        """The next response's id and result."""
        assert self.process.stdout
        for message in map(json.loads, self.process.stdout):
            if "error" in message:
                raise RuntimeError(message["error"])
            if "result" in message:
                return message["id"], message["result"]
        raise RuntimeError(f"the server ended without answering, with status {self.process.wait()}")

    def send(self, message: Json) -> None:
        assert self.process.stdin
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")
        self.process.stdin.flush()


class Serve(Client):
    """Serves `servers`, with the config and all state in `folder`."""

    def __init__(self, binary: Path, servers: Json, folder: Path, settings: Json | None = None) -> None:
        config = folder / "config.json"
        config.write_text(json.dumps({"mcpServers": servers, "wasmExec": settings or {}}))
        super().__init__([binary.resolve(), "serve", "--config", config], {"WASM_EXEC_HOME": str(folder / "home")})

    def execute(self, language: str, code: str, **arguments: object) -> str:
        return self.call("execute_code", {"language": language, "code": code} | arguments)


def text_of(result: Json) -> str:
    return "\n".join(block["text"] for block in result["content"] if block["type"] == "text")


def saved_list_server(path: Path) -> Json:
    """A server that lists the tools in a saved `tools/list`."""
    return {"command": "python3", "args": [str(PROJECT / "fixtures/upstream/server.py"), "--catalog", str(path)]}
