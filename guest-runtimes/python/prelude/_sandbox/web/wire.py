"""What `http.client` has in place of a socket: a request's bytes go in, a response's come out."""

import http.client
import io
import re
import socket
from typing import Any

from . import exchange
from .exchange import Request, Response

_FOLD = re.compile(rb"\r?\n[ \t]+")


class Wire:
    """Carries one request, which is sent when its response is asked for."""

    def __init__(self, connection: http.client.HTTPConnection) -> None:
        if vars(connection).get("_tunnel_host"):
            exchange.refuse("a proxy")
        scheme = "https" if connection.default_port == http.client.HTTPS_PORT else "http"
        host = connection.host if connection.host.isascii() else _to_ascii(connection.host)
        host = f"[{host}]" if ":" in host and host[0] != "[" else host
        port = "" if connection.port == connection.default_port else f":{connection.port}"
        self._origin = f"{scheme}://{host}{port}"
        self._written = bytearray()
        self.settimeout(connection.timeout)

    def settimeout(self, seconds: Any) -> None:
        is_default = seconds is vars(socket)["_GLOBAL_DEFAULT_TIMEOUT"]
        self._timeout = socket.getdefaulttimeout() if is_default else seconds

    def sendall(self, data: bytes) -> None:
        self._written += memoryview(data)

    def makefile(self, _: str) -> io.BufferedReader:
        try:
            return io.BufferedReader(io.BytesIO(self._exchange()))
        except Exception as error:
            # Raised here, it would leave a half-made response that complains when it is dropped.
            return io.BufferedReader(_Failing(error))

    def close(self) -> None:
        pass

    def _exchange(self) -> bytes:
        request = self._request()
        if request is None:
            raise http.client.CannotSendRequest("the body is shorter than its headers say")
        return _to_bytes(exchange.send(request, self._timeout))

    def _request(self) -> Request | None:
        """`None` until all of it has been written."""
        end = self._written.find(b"\r\n\r\n")
        if end < 0:
            return None
        first, *lines = _FOLD.sub(b" ", bytes(self._written[:end])).split(b"\r\n")
        headers = [(name, value.strip()) for name, _, value in (x.partition(b":") for x in lines)]
        framing = {name.lower(): value.lower() for name, value in headers}
        body: bytes | None
        if framing.get(b"transfer-encoding") == b"chunked":
            body = _unchunked(self._written, end + 4)
        elif len(self._written) < end + 4 + int(framing.get(b"content-length", 0)):
            body = None
        else:
            body = bytes(self._written[end + 4 :])
        method, target, _ = first.decode().split(" ")
        if not target.startswith(("/", "?")):
            exchange.refuse(f"a proxy, or a target without a leading slash such as `{target}`,")
        return None if body is None else Request(method, self._origin + target, headers, body)


class EagerWire(Wire):
    """Sends as soon as the request is whole: a script may never ask for the response.

    Each error comes where a socket's would, which decides whether `urlopen` wraps it.
    """

    _outcome: bytes | OSError | None = None

    def sendall(self, data: bytes) -> None:
        if self._outcome is not None:
            raise http.client.CannotSendRequest("the body is longer than its headers say")
        super().sendall(data)
        if request := self._request():
            try:
                self._outcome = _to_bytes(exchange.send(request, self._timeout))
            except (TimeoutError, ConnectionResetError) as error:
                self._outcome = error

    def _exchange(self) -> bytes:
        if isinstance(self._outcome, OSError):
            raise self._outcome
        return self._outcome or super()._exchange()


class _Failing(io.RawIOBase):
    def __init__(self, error: Exception) -> None:
        self._error = error

    def readable(self) -> bool:
        return True

    def readinto(self, _: object) -> int:
        raise self._error


def _to_ascii(host: str) -> str:
    return host.encode("idna").decode()


def _unchunked(data: bytearray, at: int) -> bytes | None:
    if not data.endswith(b"\r\n0\r\n\r\n"):
        return None
    chunks: list[bytearray] = []
    while (end := data.find(b"\r\n", at)) >= 0:
        size = int(bytes(data[at:end]), 16)
        if size == 0:
            return b"".join(chunks)
        chunks.append(data[end + 2 : end + 2 + size])
        at = end + size + 4
    return None


def _to_bytes(response: Response) -> bytes:
    status, reason, headers, body = response
    if (b"Transfer-Encoding", b"chunked") in headers:
        body = b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)
    lines = [f"HTTP/1.1 {status} {reason}".encode(), *map(b": ".join, headers), b"", body]
    return b"\r\n".join(lines)
