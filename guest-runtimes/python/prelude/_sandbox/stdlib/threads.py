"""`threading` on the `scheduler`."""

from __future__ import annotations

import _thread
import sys
import time
from contextvars import Context

from . import clock, patch, patch_functions, scheduler
from .scheduler import Steps, Wait

TYPE_CHECKING = False  # `typing` must not be imported before `_thread` is repaired.
if TYPE_CHECKING:
    from typing import Any


def install() -> None:
    patch_functions(time, sleep)
    patch(_thread, allocate_lock=Lock, LockType=Lock, _ThreadHandle=_Handle)
    patch(_thread, start_joinable_thread=_start, get_ident=scheduler.get_ident)
    patch(_thread, _get_main_thread_ident=lambda: scheduler.MAIN_IDENT)
    patch(_thread, _make_thread_handle=_Handle, daemon_threads_allowed=lambda: True)
    import threading

    patch(threading, _CRLock=None, excepthook=_report, __excepthook__=_report)
    from _threading_local import local

    patch(threading, local=local)
    import queue

    patch(queue, SimpleQueue=vars(queue)["_PySimpleQueue"])


def sleep(seconds: float, /) -> None:
    scheduler.block(sleep_of(seconds))


def sleep_of(seconds: float) -> Wait:
    if not isinstance(seconds, int | float):
        kind = type(seconds).__name__
        raise TypeError(f"'{kind}' object cannot be interpreted as an integer or float")
    if not seconds >= 0:
        raise ValueError("sleep length must be non-negative")
    return Wait(None, deadline_after(seconds))


def deadline_after(seconds: float | None) -> int | None:
    if seconds is None:
        return None
    return min(clock.now() + clock.to_instant(seconds), clock.LAST_INSTANT)


class Lock:
    def __init__(self) -> None:
        self._held = False

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        if self._held and blocking:
            deadline = deadline_after(None if timeout < 0 else timeout)
            scheduler.block(Wait(lambda: not self._held, deadline))
        if self._held:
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
        if not self._done and timeout != 0:
            scheduler.block(Wait(self.is_done, deadline_after(timeout)))


def _start(bootstrap: Any, handle: _Handle, daemon: bool = True) -> _Handle:
    """Does the bookkeeping of `Thread._bootstrap`, which could not pause."""
    thread, threading = bootstrap.__self__, vars(sys.modules["threading"])
    context = getattr(thread, "_context", Context())  # New in 3.14.
    scheduled = scheduler.Thread(_life(thread, handle), context, daemon)
    thread._ident = handle.ident = scheduled.ident
    threading["_active"][scheduled.ident] = threading["_limbo"].pop(thread)
    thread._started.set()
    scheduler.paused.append(scheduled)
    return handle


def _life(thread: Any, handle: _Handle) -> Steps[None]:
    from . import pausing

    pausing.admit(thread._target or thread.run)
    try:
        yield from pausing.call(thread.run)
    except scheduler.Stuck:
        return  # It has not finished, so nothing may join it.
    except BaseException:
        thread._invoke_excepthook(thread)
    thread._delete()
    handle._set_done()


def _report(failure: Any) -> None:
    import traceback

    if not issubclass(failure.exc_type, SystemExit):
        report = traceback.TracebackException.from_exception(failure.exc_value)
        report.stack[:] = [f for f in report.stack if not f.filename.startswith("_sandbox/")]
        print(f"Exception in thread {failure.thread.name}:", file=sys.stderr)
        print(*report.format(), sep="", end="", file=sys.stderr)
