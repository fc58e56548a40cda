"""`http.client` and `urllib.request`, which keep all their own code above the socket."""

import http.client
import urllib.request
from typing import Any
from urllib.parse import urlsplit

from ..stdlib import patch
from . import exchange
from .wire import EagerWire

_follow = urllib.request.HTTPRedirectHandler.redirect_request


def install() -> None:
    patch(http.client.HTTPConnection, connect=_connect)
    # So each request gets a wire of its own.
    patch(http.client.HTTPResponse, _check_close=lambda _: True)
    patch(urllib.request.HTTPRedirectHandler, redirect_request=_redirect_request)
    # Without `ssl`, the library leaves these out.
    for module, kind in ((http.client, HTTPSConnection), (urllib.request, HTTPSHandler)):
        kind.__module__ = module.__name__
        setattr(module, kind.__name__, kind)
        vars(module)["__all__"].append(kind.__name__)


def _connect(self: http.client.HTTPConnection) -> None:
    self.sock = EagerWire(self)


def _redirect_request(self: Any, req: urllib.request.Request, *args: Any, **keywords: Any) -> Any:
    """CPython would hand a script's credentials to the other origin."""
    following = _follow(self, req, *args, **keywords)
    if following and urlsplit(following.full_url.lower())[:2] != urlsplit(req.full_url.lower())[:2]:
        following.remove_header("Authorization")
        following.remove_header("Cookie")
    return following


class HTTPSConnection(http.client.HTTPConnection):
    default_port = http.client.HTTPS_PORT

    def __init__(self, *args: Any, context: object = None, **keywords: Any) -> None:
        if context is not None:
            exchange.refuse("an SSL context")
        super().__init__(*args, **keywords)


class HTTPSHandler(urllib.request.AbstractHTTPHandler):
    def __init__(
        self, debuglevel: int | None = None, context: object = None, check_hostname: object = None
    ) -> None:
        super().__init__(debuglevel)
        self._context = context

    def https_open(self, req: urllib.request.Request) -> http.client.HTTPResponse:
        return self.do_open(http.client.HTTPSConnection, req, context=self._context)

    https_request = urllib.request.AbstractHTTPHandler.do_request_
