"""The event loop on which `Sandbox` runs async functions."""

import asyncio
import concurrent.futures
import os
import threading
from collections.abc import Coroutine

_loops: dict[int, asyncio.AbstractEventLoop] = {}
_thread = threading.local()


def spawn(work: Coroutine[object, None, None]) -> concurrent.futures.Future[None]:
    """Runs `work` with this thread's context variables."""
    # An async function that calls the sandbox blocks its own loop, so what that run calls needs another.
    depth = getattr(_thread, "depth", 0) + 1
    if depth not in _loops:
        loop = asyncio.new_event_loop()
        if _loops.setdefault(depth, loop) is loop:
            threading.Thread(target=_serve, args=(loop, depth), name="wasm-exec functions", daemon=True).start()
        else:
            loop.close()
    return asyncio.run_coroutine_threadsafe(work, _loops[depth])


def _serve(loop: asyncio.AbstractEventLoop, depth: int) -> None:
    _thread.depth = depth
    loop.run_forever()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_loops.clear)
