"""`threading` and `concurrent.futures` with one real thread.

A thread or a pool's job does not start until its starter has to wait. It then runs to its end, on
top of the waiter. It cannot be suspended: one that needs a thread beneath it to go on is ended.
"""

import _thread
import itertools
import sys
import time
from collections import deque
from collections.abc import Callable

import _engine

from . import clock, patch, patch_functions

TYPE_CHECKING = False  # `typing` must not be imported before `_thread` is repaired.
if TYPE_CHECKING:
    from typing import Any

MAIN_IDENT = 1

# Threads and jobs that have not started, each with whether it is a daemon.
waiting: deque[tuple[Callable[[], object], bool]] = deque()
_idents = itertools.count(MAIN_IDENT + 1)
_ident = MAIN_IDENT
_is_daemon = False


class _Stuck(SystemExit):
    """Ends a thread that cannot go on. `threading` keeps quiet about a `SystemExit`."""


def install() -> None:
    patch_functions(time, sleep)
    patch(_thread, allocate_lock=Lock, LockType=Lock, _ThreadHandle=_Handle, get_ident=get_ident)
    patch(_thread, start_joinable_thread=_start, _get_main_thread_ident=lambda: MAIN_IDENT)
    patch(_thread, _make_thread_handle=_Handle, daemon_threads_allowed=lambda: True)
    import threading

    patch(threading, _CRLock=None, excepthook=_report, __excepthook__=_report)
    from _threading_local import local

    patch(threading, local=local)
    import concurrent.futures
    import queue

    pool = concurrent.futures.ThreadPoolExecutor
    patch(queue, SimpleQueue=vars(queue)["_PySimpleQueue"])
    patch(queue.Queue, put=_never_blocking(queue.Queue.put))
    patch(pool, _adjust_thread_count=_queue_job)
    patch(concurrent.futures, ProcessPoolExecutor=pool)


def get_ident() -> int:
    return _ident


def run_next() -> bool:
    """Runs the thread that has waited longest, if there is one."""
    global _ident, _is_daemon
    if not waiting:
        return False
    outer = _ident, _is_daemon
    work, _is_daemon = waiting.popleft()
    _ident = next(_idents)
    try:
        work()
    finally:
        _ident, _is_daemon = outer
    return True


def finish() -> None:
    """As at CPython's exit, threads run on unless they are daemons."""
    while waiting and any(not is_daemon for _, is_daemon in waiting):
        if waiting[0][1]:
            waiting.popleft()
        else:
            run_next()


def abandon() -> None:
    waiting.clear()


def sleep(seconds: float, /) -> None:
    if not isinstance(seconds, int | float):
        kind = type(seconds).__name__
        raise TypeError(f"'{kind}' object cannot be interpreted as an integer or float")
    if not seconds >= 0:
        raise ValueError("sleep length must be non-negative")
    deadline = _deadline(seconds)
    while _ident == MAIN_IDENT and _engine.now() <= deadline and run_next():
        pass
    _engine.sleep(deadline)


def _deadline(seconds: float) -> int:
    return min(_engine.now() + clock.to_instant(seconds), clock.LAST_INSTANT)


def _wait_until(is_over: Callable[[], bool], timeout: float | None) -> bool:
    deadline = None if timeout is None or timeout < 0 else _deadline(timeout)
    while not is_over():
        if run_next():
            continue
        if deadline is not None:
            _engine.sleep(deadline)
            return False
        if _ident == MAIN_IDENT:
            raise RuntimeError(
                "this wait can never finish: threads run one after another here, and none is "
                "left to run; use asyncio for work that must take turns"
            )
        if not _is_daemon:
            _engine.write_stderr(
                "warning: a thread was ended while it waited for another, because threads run "
                "one after another here; use asyncio for work that must take turns\n"
            )
        raise _Stuck
    return True


class Lock:
    def __init__(self) -> None:
        self._held = False

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        if self._held and not (blocking and _wait_until(lambda: not self._held, timeout)):
            return False
        self._held = True
        return True

    __enter__ = acquire

    def release(self) -> None:
        if not self._held:
            raise RuntimeError("release unlocked lock")
        self._held = False

    def __exit__(self, *_: object) -> None:
        self.release()

    def locked(self) -> bool:
        return self._held

    def _at_fork_reinit(self) -> None:
        self._held = False


class _Handle:
    def __init__(self, ident: int | None = None) -> None:
        self.ident = ident
        self._done = False

    def is_done(self) -> bool:
        return self._done

    def _set_done(self) -> None:
        self._done = True

    def join(self, timeout: float | None = None) -> None:
        _wait_until(self.is_done, timeout)


def _start(bootstrap: Any, handle: _Handle, daemon: bool = True) -> _Handle:
    def work() -> None:
        try:
            bootstrap()
        finally:
            handle._set_done()

    # `Thread.start` waits for this event, which would run the thread before it has any input.
    bootstrap.__self__._started.set()
    waiting.append((work, daemon))
    return handle


def _report(failure: Any) -> None:
    import traceback

    if not issubclass(failure.exc_type, SystemExit):
        print(f"Exception in thread {failure.thread.name}:", file=sys.stderr)
        traceback.print_exception(failure.exc_value)


def _never_blocking(put: Callable[..., None]) -> Callable[..., None]:
    """Lets a producer overfill a queue, as it could not be resumed after the consumer's turn."""

    def put_now(self: Any, item: object, block: bool = True, timeout: float | None = None) -> None:
        limit = self.maxsize
        if block and timeout is None and (waiting or _ident != MAIN_IDENT):
            self.maxsize = 0
        try:
            put(self, item, block, timeout)
        finally:
            self.maxsize = limit

    return put_now


def _queue_job(pool: Any) -> None:
    """Gives the job that was just submitted a thread of its own, which `shutdown` joins."""
    import threading

    def work() -> None:
        job = None if pool._work_queue.empty() else pool._work_queue.get_nowait()
        if job is not None:
            context = pool._create_worker_context()
            context.initialize()
            job.run(context)

    thread = threading.Thread(target=work, name=f"{pool._thread_name_prefix}_0", daemon=False)
    pool._threads.add(thread)
    thread.start()
