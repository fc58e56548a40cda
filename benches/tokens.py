#!/usr/bin/env python3
"""Counts the tokens that each example costs through wasm-exec, and as direct tool calls.

Needs `tests/install-tools.sh` and `pip install bpe-openai`. docs/performance.md has the method.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from string import Template

import bpe_openai  # type: ignore[import-not-found, import-untyped, unused-ignore]
from serve_client import PROJECT, Json, Serve, text_of

EXAMPLES = PROJECT / "fixtures/examples"
TOOLS = Path(os.environ.get("WASM_EXEC_TEST_TOOLS", PROJECT / ".tools"))
# What a model might ask for before writing each script.
SEARCHES: dict[str, list[Json]] = {
    "copy-document": [{"query": "read text file", "server": "drive"}, {"query": "write file", "server": "archive"}],
    "summarize-orders": [{"query": "select query"}, {"query": "write file", "server": "reports"}],
    "repair-timestamps": [{"query": "contacts"}],
    "comment-on-issues": [{"query": "issues"}, {"query": "search notes"}],
}
ENCODING = bpe_openai.get_encoding("o200k_base")


@dataclass
class Cost:
    definitions: int = 0
    written: int = 0
    read: int = 0

    @property
    def total(self) -> int:
        return self.definitions + self.written + self.read

    def __str__(self) -> str:
        return f"{self.definitions:,} + {self.written:,} + {self.read:,} = {self.total:,}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the wasm-exec to measure")
    binary = parser.parse_args().binary
    print("Tokens are definitions + written by the model + read by the model.\n")
    print("| Example | Calls | Direct | Through wasm-exec | Saved |\n|---|--:|--:|--:|--:|")
    for name in SEARCHES:
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            ours = run_example(binary, name, folder)
            direct, tools_called = direct_cost(folder)
        print_row(name, len(tools_called), direct, ours)
    with tempfile.TemporaryDirectory() as temporary:
        print_row("gitea-triage", *run_api_task(binary, Path(temporary)))


def print_row(name: str, calls: int, direct: Cost, ours: Cost) -> None:
    print(f"| `{name}` | {calls} | {direct} | {ours} | {1 - ours.total / direct.total:.1%} |")


def run_api_task(binary: Path, folder: Path) -> tuple[int, Cost, Cost]:
    """Directly, every operation of Gitea's API is a tool, and the calls are those in the run's trace."""
    tasks = PROJECT / "benches/tasks"
    queries = ["list issues of a repository", "add a comment to an issue", "edit an issue"]
    steps: list[tuple[str, Json]] = [
        ("search_tools", {"query": query, "detail": "full", "limit": 2}) for query in queries
    ]
    steps.append(("execute_code", {"code": (tasks / "gitea-triage.js").read_text()}))
    with gitea(folder) as entry:
        with Serve(binary, {"gitea": entry}, folder, {"expose": ["gitea.*"]}) as serve:
            serve.execute("javascript", (tasks / "gitea-seed.js").read_text().replace("mcp.input", "30"))
            direct = Cost(definitions=definitions(serve.request("tools/list")["tools"][4:]))
        with Serve(binary, {"gitea": entry}, folder, {"record": "traces"}) as serve:
            ours, _ = converse(serve, steps)
    [trace] = (folder / "traces").iterdir()
    events = [json.loads(line) for line in trace.read_text().splitlines()]
    calls = [{"name": event["tool"], "arguments": event["arguments"]} for event in events if event["event"] == "call"]
    direct.written = sum(tokens(compact(call)) for call in calls)
    direct.read = sum(
        tokens(compact(event["result"]["structuredContent"])) for event in events if event["event"] == "answer"
    )
    return len(calls), direct, ours


@contextmanager
def gitea(folder: Path) -> Iterator[Json]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    script, program = PROJECT / "fixtures/upstream/gitea.sh", TOOLS / "gitea/bin/gitea"
    token = subprocess.check_output(
        [script, "prepare", program, str(port)], cwd=folder, stderr=subprocess.DEVNULL, text=True
    )
    with subprocess.Popen([script, "serve", program], cwd=folder, stdout=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None and not is_listening(port):
                time.sleep(0.1)
            yield {
                "openapi": f"http://127.0.0.1:{port}/swagger.v1.json",
                "headers": {"Authorization": f"token {token.strip()}"},
            }
        finally:
            process.kill()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def converse(serve: Serve, steps: list[tuple[str, Json]]) -> tuple[Cost, list[str]]:
    cost = Cost(definitions=tokens(serve.instructions) + definitions(serve.request("tools/list")["tools"]))
    replies = [serve.call(tool, arguments) for tool, arguments in steps]
    cost.written = sum(tokens(compact({"name": tool, "arguments": arguments})) for tool, arguments in steps)
    cost.read = sum(map(tokens, replies))
    return cost, replies


def run_example(binary: Path, name: str, folder: Path) -> Cost:
    subprocess.run([sys.executable, EXAMPLES / "prepare.py", folder / "data"], check=True)
    config = Template((EXAMPLES / name / "config.json").read_text())
    servers = json.loads(config.substitute(TOOLS=TOOLS, EXAMPLES=EXAMPLES, DATA=folder / "data"))["mcpServers"]
    [script] = (EXAMPLES / name).glob("script.*")
    language = "python" if script.suffix == ".py" else "typescript"
    searches = [search | {"detail": "full", "limit": 2, "language": language} for search in SEARCHES[name]]
    steps = [("search_tools", search) for search in searches]
    steps.append(("execute_code", {"code": script.read_text(), "language": language}))

    with Serve(binary, {key: logged(server, folder / key) for key, server in servers.items()}, folder) as serve:
        cost, replies = converse(serve, steps)
    if (EXAMPLES / name / "expected.txt").read_text().strip() not in replies[-1]:
        sys.exit(f"{name} printed something else:\n{replies[-1]}")
    if unseen := {tool for tool in direct_cost(folder)[1] if tool not in "".join(replies[:-1])}:
        sys.exit(f"{name} calls {unseen}, which its searches did not show")
    return cost


def logged(server: Json, stem: Path) -> Json:
    """The same server, with both directions of its traffic copied to files."""
    pipeline = 'tee -a "$0.requests" | "$@" | tee -a "$0.replies"'
    return server | {"command": "sh", "args": ["-c", pipeline, str(stem), server["command"], *server.get("args", [])]}


def direct_cost(folder: Path) -> tuple[Cost, list[str]]:
    """What the logged traffic would have cost a model that made the same calls itself."""
    cost, tools_called = Cost(), []
    for log in folder.glob("*.requests"):
        for request in map(json.loads, log.read_text().splitlines()):
            if request.get("method") == "tools/call":
                tools_called.append(request["params"]["name"])
                cost.written += tokens(compact({key: request["params"][key] for key in ("name", "arguments")}))
        results = [json.loads(line).get("result", {}) for line in log.with_suffix(".replies").read_text().splitlines()]
        cost.definitions += definitions(next(result["tools"] for result in results if "tools" in result))
        cost.read += sum(result_tokens(result) for result in results if "content" in result)
    return cost, tools_called


def result_tokens(result: Json) -> int:
    """A client shows the text or the structured content. This assumes the cheaper."""
    forms = [text_of(result)] + ([compact(result["structuredContent"])] if "structuredContent" in result else [])
    return min(map(tokens, forms))


def definitions(tools: list[Json]) -> int:
    """Only the fields that clients pass on to a model."""
    return sum(
        tokens(compact({key: tool.get(key) for key in ("name", "description", "inputSchema")})) for tool in tools
    )


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def tokens(text: str) -> int:
    # The tokenizer takes only so much at a time. A cut costs a token or two.
    pieces = (text[start : start + 100_000] for start in range(0, len(text), 100_000))
    return sum(len(ENCODING.encode_ordinary(piece)) for piece in pieces)


if __name__ == "__main__":
    main()
