"""The least that a stdio MCP server can do, so that it adds little to a measurement."""

import json
import sys
from collections.abc import Callable, Mapping


def serve(tools: Mapping[str, Callable[..., bytes]]) -> None:
    """Each tool takes its arguments as keywords, and gives what `text` makes."""
    for request in map(json.loads, sys.stdin.buffer):
        if "id" not in request:
            continue
        match request["method"]:
            case "initialize":
                about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "tiny", "version": "1"}}
                result = json.dumps({"protocolVersion": "2025-11-25", **about}).encode()
            case "tools/list":
                listed = [{"name": name, "inputSchema": {"type": "object"}} for name in tools]
                result = json.dumps({"tools": listed}).encode()
            case "tools/call":
                result = tools[request["params"]["name"]](**request["params"].get("arguments", {}))
            case _:
                result = b"{}"
        sys.stdout.buffer.write(
            b'{"jsonrpc":"2.0","id":%b,"result":%b}\n' % (json.dumps(request["id"]).encode(), result)
        )
        sys.stdout.buffer.flush()


def text(value: object) -> bytes:
    return json.dumps({"content": [{"type": "text", "text": json.dumps(value)}]}).encode()
