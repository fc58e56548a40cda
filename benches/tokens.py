#!/usr/bin/env python3
"""Counts the tokens that each example costs through wasm-exec, and as direct tool calls.

Needs `tests/install-tools.sh` and `pip install bpe-openai`. docs/discovery.md has the method.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from string import Template

import bpe_openai  # type: ignore[import-not-found, import-untyped, unused-ignore]
from serve_client import PROJECT, Json, Serve, text_of

EXAMPLES = PROJECT / "fixtures/examples"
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
        saved = 1 - ours.total / direct.total
        print(f"| `{name}` | {len(tools_called)} | {direct} | {ours} | {saved:.1%} |")


def run_example(binary: Path, name: str, folder: Path) -> Cost:
    subprocess.run([sys.executable, EXAMPLES / "prepare.py", folder / "data"], check=True)
    tools = os.environ.get("WASM_EXEC_TEST_TOOLS", PROJECT / ".tools")
    config = Template((EXAMPLES / name / "config.json").read_text())
    servers = json.loads(config.substitute(TOOLS=tools, EXAMPLES=EXAMPLES, DATA=folder / "data"))["mcpServers"]
    [script] = (EXAMPLES / name).glob("script.*")
    language = "python" if script.suffix == ".py" else "typescript"
    searches = [search | {"detail": "full", "limit": 2, "language": language} for search in SEARCHES[name]]
    steps = [("search_tools", search) for search in searches]
    steps.append(("execute_code", {"code": script.read_text(), "language": language}))

    with Serve(binary, {key: logged(server, folder / key) for key, server in servers.items()}, folder) as serve:
        cost = Cost(definitions=tokens(serve.instructions) + definitions(serve.request("tools/list")["tools"]))
        replies = [serve.call(tool, arguments) for tool, arguments in steps]
    if (EXAMPLES / name / "expected.txt").read_text().strip() not in replies[-1]:
        sys.exit(f"{name} printed something else:\n{replies[-1]}")
    if unseen := {tool for tool in direct_cost(folder)[1] if tool not in "".join(replies[:-1])}:
        sys.exit(f"{name} calls {unseen}, which its searches did not show")
    cost.written = sum(tokens(compact({"name": tool, "arguments": arguments})) for tool, arguments in steps)
    cost.read = sum(map(tokens, replies))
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
