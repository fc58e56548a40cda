"""Connects httpx when it is imported. Its transports are replaced: httpcore needs `ssl`."""

import asyncio
import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from ..stdlib import patch
from . import exchange


def adapt(module: Any) -> None:
    """Takes `httpx._transports.default`."""

    class HTTPTransport(module.BaseTransport):  # type: ignore[misc]
        __init__ = _check_options

        def handle_request(self, request: Any) -> Any:
            with _errors_of(module, request):
                response = exchange.send(_ours(request, request.read()), _timeout(request))
            return _theirs(module, response)

    class AsyncHTTPTransport(module.AsyncBaseTransport):  # type: ignore[misc]
        __init__ = _check_options

        async def handle_async_request(self, request: Any) -> Any:
            body = await request.aread()
            with _errors_of(module, request):
                async with asyncio.timeout(_timeout(request)):
                    response = await exchange.send_async(_ours(request, body))
            return _theirs(module, response)

    patch(module, HTTPTransport=HTTPTransport, AsyncHTTPTransport=AsyncHTTPTransport)


def _check_options(_: object, verify: object = True, cert: object = None, **options: Any) -> None:
    if cert or not isinstance(verify, bool):
        exchange.refuse("a certificate or an SSL context")
    if options.get("proxy") or options.get("uds"):
        exchange.refuse("a proxy or a Unix socket")


def _timeout(request: Any) -> Any:
    return request.extensions.get("timeout", {}).get("read")


def _ours(request: Any, body: bytes) -> exchange.Request:
    url = request.url
    address = f"{url.scheme}://{url.netloc.decode()}{url.raw_path.decode()}"
    return exchange.Request(request.method, address, request.headers.raw, body)


def _theirs(module: Any, response: exchange.Response) -> Any:
    return module.Response(
        response.status,
        headers=response.headers,
        stream=sys.modules["httpx"].ByteStream(response.body),
        extensions={"http_version": b"HTTP/1.1", "reason_phrase": response.reason.encode()},
    )


@contextlib.contextmanager
def _errors_of(module: Any, request: Any) -> Iterator[None]:
    if request.url.scheme not in exchange.DEFAULT_PORTS:
        raise module.UnsupportedProtocol(
            "Request URL is missing an 'http://' or 'https://' protocol."
        )
    try:
        yield
    except TimeoutError as error:
        raise module.ReadTimeout(str(error) or "timed out") from None
    except ConnectionResetError as error:
        raise module.RemoteProtocolError(str(error)) from None
    except OSError as error:
        kind = module.ConnectError if exchange.was_never_sent(error) else module.ReadError
        raise kind(str(error)) from None
