"""One request and its response. Redirects are left to the library that asked."""

import binascii
import errno
import hashlib
import http.client
import re
import types
from collections.abc import Generator, Iterable
from typing import Any, NamedTuple, NoReturn
from urllib.parse import urlsplit

import _engine

from .. import calls, loop
from ..encoding import to_json
from ..stdlib.threads import deadline_after

DEFAULT_PORTS = {"http": 80, "https": 443}
# The host sets these itself.
_CONNECTION_HEADERS = ("accept-encoding", "connection", "content-length", "transfer-encoding")
# With its version in it, a call would not match its trace after an upgrade.
_LIBRARY_AGENT = re.compile(r"python-(?:urllib3?|requests|httpx)/\S+", re.IGNORECASE)
_RANDOM_BOUNDARY = re.compile(r"multipart/form-data; boundary=([0-9a-f]{32})")

type Fields = Iterable[tuple[bytes, bytes]]


class Request(NamedTuple):
    method: str
    url: str
    headers: Fields
    body: bytes


class Response(NamedTuple):
    status: int
    reason: str
    headers: list[tuple[bytes, bytes]]
    body: bytes


def send(request: Request, timeout: float | None) -> Response:
    """Blocks as a socket would, and raises what one would."""
    try:
        server, call = _start(request)
        reply = loop.block_for_reply(call, deadline_after(timeout))
        if reply is None:
            raise TimeoutError("timed out")
        return _response(request, calls.unpack(reply, server, request.method.lower()))
    except calls.ToolError as error:
        failure = _as_os_error(error)
    raise failure


@types.coroutine
def send_async(request: Request) -> Generator[Any, None, Response]:
    try:
        server, call = _start(request)
        reply = yield from loop.reply_to(call)
        return _response(request, calls.unpack(reply, server, request.method.lower()))
    except calls.ToolError as error:
        failure = _as_os_error(error)
    raise failure


def was_never_sent(error: OSError) -> bool:
    return error.errno in (errno.EACCES, errno.EINVAL, errno.ECONNREFUSED, errno.EHOSTUNREACH)


def refuse(what: str) -> NoReturn:
    raise NotImplementedError(
        f"{what} cannot be used in the sandbox, where the host makes each connection and checks "
        "its certificate: leave that option out"
    )


def _start(request: Request) -> tuple[str, int]:
    [server] = calls.ask("list-servers", url=request.url, method=request.method)
    headers = _headers(request)
    body = _with_steady_boundary(request.body, headers)
    arguments = {"url": request.url, "headers": headers, "redirect": "manual"}
    if body:
        try:
            arguments["body"] = body.decode()
        except UnicodeDecodeError:
            arguments["base64"] = binascii.b2a_base64(body, newline=False).decode()
    calls.made += 1
    tool = request.method.lower()
    return server, _engine.call_tool(server, tool, to_json(arguments, "arguments"), "raw")


def _headers(request: Request) -> dict[str, str]:
    headers: dict[str, str] = {}
    for raw_name, raw_value in request.headers:
        name = raw_name.decode("latin-1").lower()
        try:
            value = raw_value.decode()
        except UnicodeDecodeError:
            value = raw_value.decode("latin-1")
        if not _goes_without_saying(name, value, request.url):
            separator = "; " if name == "cookie" else ", "
            headers[name] = f"{headers[name]}{separator}{value}" if name in headers else value
    return headers


def _goes_without_saying(name: str, value: str, url: str) -> bool:
    match name:
        case "host":
            scheme, own, *_ = urlsplit(url.lower())
            port = f":{DEFAULT_PORTS.get(scheme)}"
            return value.lower().removesuffix(port) == own.removesuffix(port)
        case "user-agent":
            return bool(_LIBRARY_AGENT.fullmatch(value))
        case "accept":
            return value == "*/*"
    return name in _CONNECTION_HEADERS


def _with_steady_boundary(body: bytes, headers: dict[str, str]) -> bytes:
    """A resumed run knows a call by its arguments, so a random boundary would repeat an upload."""
    found = _RANDOM_BOUNDARY.fullmatch(headers.get("content-type", ""))
    if not found:
        return body
    parts = body.split(found[1].encode())
    boundary = hashlib.sha256(b"".join(parts)).hexdigest()[:32]
    headers["content-type"] = f"multipart/form-data; boundary={boundary}"
    return boundary.encode().join(parts)


def _response(request: Request, result: dict[str, Any]) -> Response:
    # A write that a resume was told is done has no response of its own.
    result = {"status": 204, "statusText": "No Content", "headers": {}, **result}
    match result["content"]:
        case [{"text": text}]:
            body = text.encode()
        case [{"resource": {"blob": blob}}]:
            body = binascii.a2b_base64(blob)
        case _:
            body = b""
    fields = result["headers"]
    # Redaction changes a body's length, and libraries cut or refuse a body by this header.
    if "content-length" in fields and request.method.upper() != "HEAD" and result["status"] != 304:
        fields["content-length"] = str(len(body))
    headers = [
        # As most servers spell it, for a script that makes a plain dict of them.
        (name.title().replace("Etag", "ETag").encode(), value.encode())
        for name, values in fields.items()
        for value in (values if isinstance(values, list) else [values])
    ]
    return Response(result["status"], result["statusText"], headers, body)


def _as_os_error(error: calls.ToolError) -> OSError:
    message = error.message
    match error.kind:
        case "denied":
            return PermissionError(errno.EACCES, message)
        case "invalid_arguments":
            return OSError(errno.EINVAL, message)
        case "timeout":
            return TimeoutError(message)
        case "too_large":
            return OSError(errno.EMSGSIZE, message)
        case "unavailable" if "cannot be reached" not in message:
            return http.client.RemoteDisconnected(message)
        case "unavailable" if "refused" in message:
            return ConnectionRefusedError(errno.ECONNREFUSED, message)
        case "unavailable":
            return OSError(errno.EHOSTUNREACH, message)
    return OSError(errno.EIO, message)
