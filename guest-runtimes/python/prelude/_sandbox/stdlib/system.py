"""The process around a script: no signals, sockets or children, and chance only from the host."""

import _random
import _signal  # type: ignore[import-not-found]
import builtins
import errno
import os
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from . import patch

USE_A_TOOL = "call an MCP tool instead (`await mcp.search(...)` finds one)"
NO_SOCKETS = (
    "the sandbox has no sockets: use `urllib.request` for the URLs that the user has granted, "
    f"or {USE_A_TOOL}"
)


def install() -> None:
    patch(sys, argv=["script.py"])
    patch(builtins, exit=sys.exit, quit=sys.exit)
    patch(os, _exit=sys.exit, getpid=lambda: 1, getppid=lambda: 0, cpu_count=lambda: 1)
    patch(os.path, expanduser=_expand_user)
    _install_signals()
    _seed_from_the_host()
    _refuse_the_outside()


def _expand_user(path: Any) -> Any:
    """The environment is empty, so there is no `HOME` unless the script sets one."""
    path = os.fspath(path)
    if isinstance(path, str) and path.partition("/")[0] == "~":
        return os.environ.get("HOME", "/tmp") + path[1:]
    return path


def _install_signals() -> None:
    """Handlers can be set, as scripts do out of habit. No signal ever arrives."""
    handlers: dict[int, object] = {}

    def signal(number: int, handler: object) -> object:
        previous = handlers.get(number, 0)
        handlers[number] = handler
        return previous

    def default_int_handler(*_: object) -> NoReturn:
        raise KeyboardInterrupt

    patch(_signal, SIG_DFL=0, SIG_IGN=1, SIGHUP=1, SIGINT=2, SIGKILL=9, SIGPIPE=13, SIGTERM=15)
    patch(_signal, signal=signal, getsignal=lambda number: handlers.get(number, 0))
    patch(_signal, default_int_handler=default_int_handler)


def _seed_from_the_host() -> None:
    """An engine's own source of seeds may be a generator that the snapshot froze."""
    import random

    seed_with = random.Random.seed

    def seed(self: random.Random, a: Any = None, version: int = 2) -> None:
        seed_with(self, int.from_bytes(os.urandom(16)) if a is None else a, version)
        vars(self)["_is_seeded_by_script"] = a is not None

    patch(random.Random, seed=seed)
    patch(random, seed=vars(random)["_inst"].seed)


def _refuse_the_outside() -> None:
    import asyncio
    import socket
    import subprocess

    no_processes = _refusal(f"the sandbox cannot start programs: {USE_A_TOOL}")
    no_sockets = _refusal(NO_SOCKETS)
    patch(os, system=no_processes, popen=no_processes, fork=no_processes, pipe=no_processes)
    patch(subprocess.Popen, __init__=no_processes)
    patch(asyncio, create_subprocess_exec=no_processes, create_subprocess_shell=no_processes)
    patch(socket.socket, __init__=no_sockets)
    patch(socket, create_connection=no_sockets, getaddrinfo=no_sockets, gethostbyname=no_sockets)
    patch(socket, gethostname=lambda: "sandbox")
    patch(asyncio, open_connection=no_sockets, start_server=no_sockets)


def _refusal(message: str) -> Callable[..., NoReturn]:
    def refuse(*_: object, **__: object) -> NoReturn:
        raise OSError(errno.ENOTSUP, message)

    return refuse


def seed_random(seed: int) -> None:
    """Starts `random` from the run's seed, unless the session has already chosen its own."""
    generator = vars(sys.modules["random"])["_inst"]
    if not vars(generator).get("_is_seeded_by_script"):
        _random.Random.seed(generator, seed)
        generator.gauss_next = None
