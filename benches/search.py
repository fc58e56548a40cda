#!/usr/bin/env python3
"""Measures `search_tools` through `wasm-exec serve`: time over 10,000 tools, and recall on graded queries."""

import argparse
import json
import random
import re
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from serve_client import Json, Serve, saved_list_server

VERBS = ["get", "list", "create", "update", "delete", "search", "move", "copy", "archive", "export"]
NOUNS = [
    "file",
    "issue",
    "comment",
    "user",
    "order",
    "invoice",
    "message",
    "event",
    "page",
    "branch",
    "table",
    "report",
    "ticket",
    "image",
    "note",
]
SERVERS, TOOLS_EACH, SEARCHES = 10, 1000, 500


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="a release build of wasm-exec")
    parser.add_argument("--graded", type=Path, metavar="DIR", help="holds mcpproxy-go's retrieval corpus and queries")
    parser.add_argument("--catalogs", type=Path, metavar="DIR", help="holds SERVER.json, the tools/list of each")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measure_time(options.binary, Path(folder))
    if options.catalogs:
        with tempfile.TemporaryDirectory() as folder:
            measure_everyday_words(options.binary, Path(folder), options.catalogs)
    else:
        print("everyday words: skipped, since there is no --catalogs folder")
    if not options.graded:
        print("recall: skipped, since there is no --graded folder")
        return
    with tempfile.TemporaryDirectory() as folder:
        measure_recall(options.binary, Path(folder), options.graded)


def measure_time(binary: Path, folder: Path) -> None:
    rng = random.Random(0)
    # Word frequencies fall off as in real text, so a query's common words match nearly every tool.
    words = NOUNS + VERBS + ["".join(rng.choices("abcdefghiklmnoprstuv", k=7)) for _ in range(5000)]
    weights = [1 / rank for rank in range(1, len(words) + 1)]

    def phrase(length: int) -> str:
        return " ".join(rng.choices(words, weights, k=length))

    def tool(number: int) -> Json:
        properties = {phrase(1): {"type": "string", "description": phrase(10)} for _ in range(4)}
        name = f"{rng.choice(VERBS)}_{rng.choice(NOUNS)}_{number}"
        return {"name": name, "description": phrase(40), "inputSchema": {"type": "object", "properties": properties}}

    catalogs = {f"server{n}": [tool(number) for number in range(TOOLS_EACH)] for n in range(SERVERS)}
    with serve_catalogs(binary, folder, catalogs) as serve:

        def milliseconds(query: str) -> float:
            start = time.perf_counter()
            reply = serve.call("search_tools", {"query": query})
            elapsed = time.perf_counter() - start
            assert "server" in reply, reply
            return elapsed * 1000

        first = milliseconds("list files")
        for server, tools in catalogs.items():
            name = tools[-1]["name"]
            assert name in serve.call("search_tools", {"query": name, "server": server}), f"{server} is not indexed"
        times = [milliseconds(f"{rng.choice(VERBS)} {rng.choice(NOUNS)} {phrase(3)}") for _ in range(SEARCHES)]
    median, slow = statistics.median(times), statistics.quantiles(times, n=100)[98]
    print(f"{SERVERS * TOOLS_EACH:,} tools, round trip: median {median:.2f} ms, 99th percentile {slow:.2f} ms")
    print(f"the first search, which starts the servers and builds the index: {first:.0f} ms")


def measure_recall(binary: Path, folder: Path, graded: Path) -> None:
    catalogs: dict[str, list[Json]] = defaultdict(list)
    for tool in json.loads((graded / "corpus_v1.tools.json").read_text())["tools"]:
        listed = {"name": tool["tool"], "description": tool["description"], "inputSchema": {"type": "object"}}
        catalogs[tool["server"]].append(listed)
    recalls = []
    with serve_catalogs(binary, folder, catalogs) as serve:
        for query in json.loads((graded / "retrieval_golden_v1.json").read_text())["queries"]:
            reply = serve.call("search_tools", {"query": query["query"], "detail": "name", "limit": 5})
            shown = set(re.findall(r"[\w-]+\.[\w-]+", reply))
            relevant = {label["tool_id"].replace(":", ".") for label in query["labels"] if label["relevance"]}
            recalls.append(len(shown & relevant) / len(relevant))
    print(f"recall@5 over {len(recalls)} queries: {statistics.mean(recalls):.3f}")


def measure_everyday_words(binary: Path, folder: Path, saved: Path) -> None:
    """The requests are model-written, from the servers' names alone. Search was not tuned on those held out."""
    catalogs = {path.stem: json.loads(path.read_text())["tools"] for path in sorted(saved.glob("*.json"))}
    with serve_catalogs(binary, folder, catalogs) as serve:
        for part, requests in json.loads((Path(__file__).parent / "requests.json").read_text()).items():
            found = weak = 0
            for request in requests:
                reply = serve.call("search_tools", {"query": request["query"], "detail": "name", "limit": 5})
                found += any(tool in reply.splitlines()[:5] for tool in request["right"])
                weak += "To browse" in reply
            print(f"{part}: a right tool in the first five for {found} of {len(requests)}; {weak} called weak")


def serve_catalogs(binary: Path, folder: Path, catalogs: dict[str, list[Json]]) -> Serve:
    for server, tools in catalogs.items():
        (folder / f"{server}.json").write_text(json.dumps({"tools": tools}))
    return Serve(binary, {server: saved_list_server(folder / f"{server}.json") for server in catalogs}, folder)


if __name__ == "__main__":
    main()
