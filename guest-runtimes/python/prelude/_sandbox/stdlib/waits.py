"""The twins of the library's functions that wait (see `pausing`).

Most pause until the original would not have to wait, and then call it.
"""

import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from . import patch, pausing, scheduler, threads
from .scheduler import Steps, Wait
from .threads import deadline_after


def install() -> None:
    # A thread that is ended must stay among the waiters, so that a later `notify` is noticed.
    patch(threading.Condition, wait=_blocking_condition_wait)
    simple_queue: Any = queue.SimpleQueue
    pausing.twins |= {
        threads.sleep: _sleep,
        threads.Lock.acquire: _lock_acquire,
        vars(threading)["_PyRLock"].acquire: _reentrant_acquire,
        threading.Semaphore.acquire: _semaphore_acquire,
        threading.Event.wait: _event_wait,
        threading.Event.is_set: _event_is_set,
        threading.Condition.wait: _condition_wait,
        threading.Condition.wait_for: _condition_wait_for,
        threading.Barrier.wait: _barrier_wait,
        threading.Thread.join: _thread_join,
        threading.Thread.run: _thread_run,
        threading.Timer.run: _timer_run,
        queue.Queue.get: _queue_get,
        queue.Queue.put: _queue_put,
        queue.Queue.join: _queue_join,
        simple_queue.get: _simple_queue_get,
        Future.result: _future_result,
        Future.exception: _future_exception,
    }


def _until(holds: Callable[[], object], timeout: float | None, block: bool = True) -> Steps[bool]:
    if holds():
        return True
    if block:
        yield Wait(holds, deadline_after(timeout))
    else:
        yield scheduler.NEXT_TURN  # A thread that polls must let the others run.
    return bool(holds())


def _sleep(seconds: float, /) -> Steps[None]:
    yield threads.sleep_of(seconds)


def _lock_acquire(self: threads.Lock, blocking: bool = True, timeout: float = -1) -> Steps[bool]:
    yield from _until(lambda: not self.locked(), None if timeout < 0 else timeout, blocking)
    return self.acquire(False)


def _reentrant_acquire(self: Any, blocking: bool = True, timeout: float = -1) -> Steps[bool]:
    if not self._is_owned():
        yield from _until(lambda: not self.locked(), None if timeout < 0 else timeout, blocking)
    return bool(self.acquire(False))


def _semaphore_acquire(
    self: Any, blocking: bool = True, timeout: float | None = None
) -> Steps[bool]:
    yield from _until(lambda: self._value, timeout, blocking)
    return threading.Semaphore.acquire(self, False)


def _event_wait(self: Any, timeout: float | None = None) -> Steps[bool]:
    # By way of the condition, so that a `set` is seen even if a `clear` follows at once.
    with self._cond:
        return bool(self._flag or (yield from _condition_wait(self._cond, timeout)))


def _event_is_set(self: Any) -> Steps[bool]:
    return (yield from _until(lambda: self._flag, None, block=False))


def _condition_wait(self: Any, timeout: float | None = None) -> Steps[bool]:
    if not self._is_owned():
        raise RuntimeError("cannot wait on un-acquired lock")
    waiter = threads.Lock()
    waiter.acquire()
    self._waiters.append(waiter)
    saved = self._release_save()
    try:
        is_notified = yield from _until(lambda: not waiter.locked(), timeout)
        if not is_notified:
            self._waiters.remove(waiter)
        yield from _until(lambda: not self.locked(), None)
    finally:
        self._acquire_restore(saved)
    return is_notified


def _blocking_condition_wait(self: Any, timeout: float | None = None) -> bool:
    return scheduler.drive(_condition_wait(self, timeout))


def _condition_wait_for(
    self: Any, predicate: Callable[[], object], timeout: float | None = None
) -> Steps[object]:
    end = None if timeout is None else time.monotonic() + timeout
    while not (result := predicate()):
        left = None if end is None else end - time.monotonic()
        if left is not None and left <= 0:
            break
        yield from _condition_wait(self, left)
    return result


def _barrier_wait(self: Any, timeout: float | None = None) -> Steps[int]:
    """A barrier's state is 0 while it fills, 1 or -1 while it empties, and -2 once broken."""
    yield from _until(lambda: self._state not in (-1, 1), None)
    if self._count + 1 == self._parties or self._state:
        return threading.Barrier.wait(self)
    index: int = self._count
    self._count += 1
    try:
        yield from _until(lambda: self._state, self._timeout if timeout is None else timeout)
        if not self._state:
            self.abort()
        if self._state < 0:
            raise threading.BrokenBarrierError
    finally:
        with self._cond:
            self._count -= 1
            self._exit()
    return index


def _thread_join(self: Any, timeout: float | None = None) -> Steps[None]:
    threading.Thread.join(self, 0)  # Raises if it cannot be joined.
    yield from _until(self._os_thread_handle.is_done, timeout)


def _thread_run(self: Any) -> Steps[None]:
    try:
        if self._target is not None:
            yield from pausing.call(self._target, *self._args, **self._kwargs)
    finally:
        del self._target, self._args, self._kwargs


def _timer_run(self: threading.Timer) -> Steps[None]:
    if not (yield from _event_wait(self.finished, self.interval)):
        yield from pausing.call(self.function, *self.args, **self.kwargs)
    self.finished.set()


def _queue_get(self: Any, block: bool = True, timeout: float | None = None) -> Steps[Any]:
    _check_timeout(block, timeout)
    yield from _until(lambda: self._qsize() or self.is_shutdown, timeout, block)
    return queue.Queue.get(self, False)


def _queue_put(
    self: Any, item: object, block: bool = True, timeout: float | None = None
) -> Steps[None]:
    _check_timeout(block, timeout)
    yield from _until(
        lambda: not 0 < self.maxsize <= self._qsize() or self.is_shutdown, timeout, block
    )
    queue.Queue.put(self, item, False)


def _queue_join(self: Any) -> Steps[None]:
    yield from _until(lambda: not self.unfinished_tasks, None)


def _simple_queue_get(self: Any, block: bool = True, timeout: float | None = None) -> Steps[Any]:
    _check_timeout(block, timeout)
    yield from _until(lambda: self._queue, timeout, block)
    return queue.SimpleQueue.get(self, False)


def _check_timeout(block: bool, timeout: float | None) -> None:
    if block and timeout is not None and timeout < 0:
        raise ValueError("'timeout' must be a non-negative number")


def _future_result(self: Future[Any], timeout: float | None = None) -> Steps[Any]:
    if not (yield from _until(self.done, timeout)):
        raise TimeoutError
    return Future.result(self)


def _future_exception(self: Future[Any], timeout: float | None = None) -> Steps[Any]:
    if not (yield from _until(self.done, timeout)):
        raise TimeoutError
    return Future.exception(self)
