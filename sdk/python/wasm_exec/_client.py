"""What both sandboxes share: the settings, and a child that is started whenever there is none."""

import os
import secrets
import threading
import weakref
from collections.abc import Mapping

from ._binary import find_binary
from ._child import Child
from ._errors import SandboxError
from ._json import encode
from ._link import RESTART, Link
from ._options import SandboxOptions, check_names
from ._tools import Servers, tools_of

PROTOCOL = 1


class Client:
    def __init__(self, servers: Servers | None, options: SandboxOptions) -> None:
        check_names(options, SandboxOptions)
        servers = servers or {}
        if not isinstance(servers, Mapping) or any(
            callable(each) or isinstance(each, Mapping) for each in servers.values()
        ):
            raise TypeError('`tools` needs a name and a list of functions, as in `{"shop": [price]}`')
        tools = {server: tools_of(functions) for server, functions in servers.items()}
        config = options.get("config")
        self.tools = {(server, tool.name): tool for server in tools for tool in tools[server]}
        self.name = options.get("name") or secrets.token_hex(16)
        self.approve = options.get("approve")
        self.start = {
            "protocol": PROTOCOL,
            "name": self.name,
            "config": os.path.abspath(config) if isinstance(config, str | os.PathLike) else config,
            "tools": {server: [tool._definition() for tool in tools[server]] for server in tools},
        }
        self._binary, self._folder = find_binary(options.get("binary")), os.getcwd()
        self._link: Link | None = None
        self._is_closed = False
        self._lock = threading.RLock()
        _CLIENTS.add(self)

    def pid(self) -> int | None:
        link = self._link
        return link.pid if link and link.is_alive() else None

    def link(self, kind: str) -> Link:
        """The link for a request of this kind."""
        with self._lock:
            if self._is_closed:
                raise SandboxError("the sandbox is closed")
            if self._link is None or not self._link.is_alive():
                if self._link:
                    self._link.read_in_background()  # To its end, which frees it.
                start = encode(self.start)
                try:
                    self._link = Link(Child(self._binary, self._folder))
                except OSError as error:
                    raise SandboxError(f"`{self._binary}` could not be started: {error}") from error
                if kind != "start":
                    self._link.send("start", RESTART, start)
            return self._link

    def close(self) -> None:
        with self._lock:
            link, self._link, self._is_closed = self._link, None, True
        if link:
            link.close()

    def _leave_to_parent(self) -> None:
        link, self._link, self._lock = self._link, None, threading.RLock()
        if link:
            link.disown()


_CLIENTS: weakref.WeakSet[Client] = weakref.WeakSet()


def _after_fork() -> None:
    for client in _CLIENTS:
        client._leave_to_parent()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
