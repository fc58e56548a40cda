"""Adds to 3.13's threads and pools the parts of 3.14's that the shared repairs are written for."""

import threading
from concurrent.futures import thread as pools
from types import SimpleNamespace
from typing import Any

from ..stdlib import patch


def install() -> None:
    patch(threading.Thread, _os_thread_handle=property(lambda thread: thread._handle))
    patch(vars(threading)["_PyRLock"], locked=lambda lock: lock._block.locked())
    patch(threading.Condition, locked=lambda condition: condition._lock.locked())
    patch(pools.ThreadPoolExecutor, _create_worker_context=_worker_context)
    patch(pools._WorkItem, task=property(lambda job: (job.fn, job.args, job.kwargs)))


def _worker_context(pool: Any) -> SimpleNamespace:
    return SimpleNamespace(initializer=pool._initializer, initargs=pool._initargs)
