"""Turns the arguments of both sandboxes' methods into requests."""

import os
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from pydantic.alias_generators import to_camel

from ._cancellation import Cancellation
from ._client import Client
from ._exchange import Request
from ._options import Approver, Language, RunOptions, check_names

_WIRE_NAMES = {name: to_camel(name) for name in RunOptions.__annotations__.keys() - {"approve", "on_output", "cancel"}}


def run(client: Client, code: str, language: Language, options: RunOptions) -> Request:
    check_names(options, RunOptions)
    body = {_WIRE_NAMES[name]: value for name, value in options.items() if name in _WIRE_NAMES and value is not None}
    if limits := options.get("limits"):
        body["limits"] = {to_camel(name): _limit(value) for name, value in limits.items()}
    if record := options.get("record"):
        body["record"] = os.path.abspath(record)
    approve, on_output = options.get("approve") or client.approve, options.get("on_output")
    body.update(code=code, language=language, approves=approve is not None, stream=on_output is not None)
    return Request("run", body, approve, on_output, options.get("cancel"))


def replay(trace: str | os.PathLike[str]) -> Request:
    return Request("replay", os.path.abspath(trace))


def call_tool(
    client: Client,
    name: str,
    arguments: Mapping[str, Any] | None,
    scope: str | None,
    approve: Approver | None,
    cancel: Cancellation | None,
) -> Request:
    approve = approve or client.approve
    body = {"name": name, "arguments": arguments or {}, "scope": scope, "approves": approve is not None}
    return Request("callTool", body, approve, cancel=cancel)


def _limit(value: object) -> object:
    return f"{value // timedelta(microseconds=1)}us" if isinstance(value, timedelta) else value
