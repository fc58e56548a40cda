"""Connects urllib3, and so requests, when it is imported."""

import http.client
from typing import Any

from .. import PACKAGES
from ..stdlib import patch
from . import exchange
from .wire import Wire

_OWN_TLS = ("ssl_context", "cert_file", "assert_fingerprint", "ca_cert_dir", "ca_cert_data")
_CONNECTION_OPTIONS = ("timeout", "source_address", "blocksize", "proxy", "proxy_config")


def adapt(module: Any) -> None:
    """Takes `urllib3.connection`."""

    class PoolWire(Wire):
        def __init__(self, connection: Any) -> None:
            super().__init__(connection)
            self._connection = connection

        def _exchange(self) -> bytes:
            try:
                return super()._exchange()
            except OSError as error:
                if not exchange.was_never_sent(error):
                    raise
                reason = f"Failed to establish a new connection: {error}"
            # Only after this error does `Retry` send a write again.
            raise module.NewConnectionError(self._connection, reason)

    class HTTPSConnection(module.HTTPConnection):  # type: ignore[misc]
        default_port = http.client.HTTPS_PORT

        def __init__(self, host: str, port: int | None = None, **options: Any) -> None:
            # requests names certifi's bundle unless it is given another.
            bundle = str(options.get("ca_certs") or "").removesuffix("/certifi/cacert.pem")
            if bundle not in ("", PACKAGES) or any(map(options.get, _OWN_TLS)):
                exchange.refuse("a certificate or an SSL context")
            kept = {name: options[name] for name in _CONNECTION_OPTIONS if name in options}
            super().__init__(host, port, **kept)

        def connect(self) -> None:
            super().connect()
            self.is_verified = True

    patch(module.HTTPConnection, _new_conn=lambda self: PoolWire(self))
    patch(module, HTTPSConnection=HTTPSConnection, VerifiedHTTPSConnection=HTTPSConnection)
