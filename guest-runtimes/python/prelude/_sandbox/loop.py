"""asyncio's event loop, on the host's clock and its queue of finished requests."""

from __future__ import annotations

import asyncio
import heapq
import itertools
import sys
from asyncio import events, tasks
from collections import deque
from collections.abc import Awaitable, Callable, Generator
from contextvars import Context
from typing import Any, cast

import _engine

from . import source
from .stdlib import clock, patch, scheduler

if sys.version_info >= (3, 14):
    _BasePolicy = events._BaseDefaultEventLoopPolicy
else:
    _BasePolicy = events.BaseDefaultEventLoopPolicy

# The clock stands still until a wait ends, so a loop that never idles must wait now and then.
BUSY_TURNS_BETWEEN_WAITS = 100
BUSY_WAIT_NS = 1_000_000
# A task may ignore its cancellation. It then gets this many turns, not the rest of the run.
TURNS_TO_UNWIND = 100

# Requests that the host has not answered yet, whichever loop waits for them.
requests: dict[int, asyncio.Future[_engine.Reply] | _Blocked] = {}
_loops_used: dict[Loop, None] = {}
_failed_tasks: list[asyncio.Task[Any]] = []
_task_numbers = itertools.count(1)


class DeadlockError(RuntimeError):
    """Every task is waiting, and nothing is left that could wake one."""

    def __init__(self, line: int | None) -> None:
        super().__init__(
            "this `await` can never finish: no tool call, timer or task is left to wake it"
        )
        self.line = line


class _Blocked:
    """Takes the reply for code that waits outside any loop."""

    reply: _engine.Reply | None = None

    def done(self) -> bool:
        return self.reply is not None

    def set_result(self, reply: _engine.Reply) -> None:
        self.reply = reply


def install() -> None:
    if sys.version_info >= (3, 14):
        events._set_event_loop_policy(_Policy())
        # RustPython's `get_event_loop` and `Future` ask by the deprecated name, which warns.
        patch(asyncio, get_event_loop_policy=events._get_event_loop_policy)
    else:
        events.set_event_loop_policy(_Policy())
    patch(asyncio, run=run, EventLoop=Loop, SelectorEventLoop=Loop)


def restart_task_numbers() -> None:
    global _task_numbers
    _task_numbers = itertools.count(1)


def run_to_end[T](work: Awaitable[T]) -> T:
    return _usable_loop().run_until_complete(work)


def run[T](main: Awaitable[T], *, debug: bool | None = None, loop_factory: object = None) -> T:
    """`asyncio.run`, except that it also works while a loop is running."""
    if not isinstance(main, Awaitable):
        raise TypeError("An asyncio.Future, a coroutine or an awaitable is required")
    loop = _usable_loop()
    older_tasks = set(loop.tasks)
    try:
        result = loop.run_until_complete(main)
        _warn_of_unfinished([task for task in loop.tasks if task not in older_tasks])
        return result
    finally:
        loop.cancel_tasks(spare=older_tasks)


def reply_to(request: int) -> Generator[Any, None, _engine.Reply]:
    """Waits for the host's reply. If the waiting task is cancelled, so is the request."""
    loop = events._get_running_loop()
    if not requests and (loop is None or (isinstance(loop, Loop) and loop.is_idle())):
        # Nothing else could run meanwhile, which makes two turns of the loop needless.
        finished = clock.wait(None)
        assert finished
        return finished[1]
    reply: asyncio.Future[_engine.Reply] = events.get_running_loop().create_future()
    requests[request] = reply
    try:
        return (yield from reply)
    finally:
        if requests.pop(request, None):
            _engine.cancel(request)


def block_for_reply(request: int, deadline: int | None) -> _engine.Reply | None:
    """Waits as a socket does: threads get a turn, and tasks do not. `None` if time runs out."""
    waiter = requests[request] = _Blocked()
    try:
        scheduler.run_each_once()
        while not waiter.done() and _deliver_next(deadline):
            pass
        return waiter.reply
    finally:
        if requests.pop(request, None):
            _engine.cancel(request)


def _deliver_next(deadline: int | None) -> bool:
    """Hands the next reply to whatever waits for it. False if none came in time."""
    finished = clock.wait(deadline)
    if finished:
        request, reply = finished
        waiter = requests.pop(request, None)
        if waiter and not waiter.done():
            waiter.set_result(reply)
    return finished is not None


def cancel_everything() -> None:
    """Leaves no task, timer or request behind a script."""
    if requests:
        _engine.write_stderr(f"warning: the script's end cancelled {len(requests)} call(s)\n")
    elif _loops_used:
        _warn_of_unfinished([task for loop in _loops_used for task in loop.tasks])
    while _loops_used:
        loop = next(iter(_loops_used))
        if not loop.is_closed():
            loop.cancel_tasks(spare=set())
        loop.forget()
        del _loops_used[loop]
    while requests:
        _engine.cancel(requests.popitem()[0])
    for task in _failed_tasks:
        if task._log_traceback:
            _engine.write_stderr(
                f"warning: a task that nothing awaited raised {task.exception()!r}\n"
            )
    _failed_tasks.clear()


def _warn_of_unfinished(left: list[asyncio.Task[Any]]) -> None:
    if count := len([task for task in left if not (task.done() or task.cancelling())]):
        _engine.write_stderr(
            f"warning: {count} task(s) were cancelled unfinished: `await` a task whose work "
            "must be done\n"
        )


def _usable_loop() -> Loop:
    return cast(Loop, events.get_event_loop())


class _Policy(_BasePolicy):
    _local: Any

    def get_event_loop(self) -> asyncio.AbstractEventLoop:
        """Makes a loop when there is none, as Python did before 3.14 and scripts still expect."""
        loop: asyncio.AbstractEventLoop | None = self._local._loop
        if loop is None or loop.is_closed():
            loop = self._local._loop = Loop()
        return loop

    def new_event_loop(self) -> Loop:
        return Loop()


class Loop(asyncio.BaseEventLoop):
    _ready: deque[asyncio.Handle]
    _stopping: bool
    _thread_id: int | None

    def __init__(self) -> None:
        super().__init__()
        # Unfinished tasks, oldest first.
        self.tasks: dict[asyncio.Task[Any], None] = {}
        # Timers that are due together fire in the order they were set: the clock cannot tell.
        self._timers: list[tuple[int, int, asyncio.TimerHandle]] = []
        self._timer_order = itertools.count()
        self._cancelled_timers = 0
        self._busy_turns = 0
        self._awaited: asyncio.Future[Any] | None = None

    def time(self) -> float:
        return clock.now() / 1e9

    def create_task(self, coro: Any, **options: Any) -> asyncio.Task[Any]:
        if options.get("name") is None:
            options["name"] = f"Task-{next(_task_numbers)}"
        task = super().create_task(coro, **options)
        _loops_used[self] = self.tasks[task] = None
        task.add_done_callback(self._drop_task)
        return task

    def _drop_task(self, task: asyncio.Task[Any]) -> None:
        self.tasks.pop(task, None)
        if task._log_traceback:
            _failed_tasks.append(task)

    def call_at(
        self,
        when: float,
        callback: Callable[..., object],
        *args: object,
        context: Context | None = None,
    ) -> asyncio.TimerHandle:
        self._check_closed()  # type: ignore[attr-defined]
        timer = asyncio.TimerHandle(when, callback, args, self, context)
        heapq.heappush(self._timers, (clock.to_instant(when), next(self._timer_order), timer))
        _loops_used[self] = None
        return timer

    def _timer_handle_cancelled(self, _: asyncio.TimerHandle) -> None:
        self._cancelled_timers += 1
        if self._cancelled_timers > 100 + len(self._timers) // 2:
            self._timers[:] = sorted(entry for entry in self._timers if not entry[2].cancelled())
            self._cancelled_timers = 0

    def _write_to_self(self) -> None:
        """There is no other thread from which to wake the loop."""

    def is_idle(self) -> bool:
        """Whether the running task is the only thing that this loop has to do."""
        if self._ready or self._timers or scheduler.paused:
            return False
        task = tasks.current_task(self)
        return task is None or not task.cancelling()

    def run_until_complete[T](self, future: Awaitable[T]) -> T:
        self._check_closed()  # type: ignore[attr-defined]
        task = tasks.ensure_future(future, loop=self)
        outer, self._awaited = self._awaited, task
        try:
            self._run_until(lambda: task.done() or self._stopping)
        except BaseException:
            if task.done() and not task.cancelled():
                task.exception()  # It is being raised, so it must not be logged as well.
            raise
        finally:
            self._awaited = outer
        if not task.done():
            raise RuntimeError("Event loop stopped before Future completed.")
        return task.result()

    def cancel_tasks(self, spare: set[asyncio.Task[Any]]) -> None:
        doomed = [task for task in self.tasks if task not in spare and task.cancel()]
        turns = iter(range(TURNS_TO_UNWIND))
        try:
            if doomed:
                self._run_until(lambda: all(t.done() for t in doomed) or next(turns, None) is None)
        except (DeadlockError, SystemExit, KeyboardInterrupt):
            pass  # The script's outcome is already settled.

    def forget(self) -> None:
        self.tasks.clear()
        self._ready.clear()
        self._timers.clear()

    def _run_until(self, is_over: Callable[[], bool]) -> None:
        """Runs this loop, even from inside a task of a loop that is already running."""
        outer_loop, outer_thread = events._get_running_loop(), self._thread_id
        outer_task = outer_loop and tasks.current_task(outer_loop)
        outer_hooks = sys.get_asyncgen_hooks()
        if outer_task:
            tasks._leave_task(outer_loop, outer_task)  # type: ignore[arg-type]
        self._thread_id = scheduler.get_ident()
        events._set_running_loop(self)
        sys.set_asyncgen_hooks(self._asyncgen_firstiter_hook, self._asyncgen_finalizer_hook)  # type: ignore[attr-defined]
        try:
            while not is_over():
                self._run_once()
        finally:
            self._stopping, self._thread_id = False, outer_thread
            sys.set_asyncgen_hooks(*outer_hooks)
            events._set_running_loop(outer_loop)
            if outer_task:
                tasks._enter_task(outer_loop, outer_task)  # type: ignore[arg-type]

    def _run_once(self) -> None:
        ready, timers = self._ready, self._timers
        while timers and timers[0][2].cancelled():
            heapq.heappop(timers)
        if not ready and not self._stopping:
            self._idle()
        elif timers or requests or scheduler.paused:
            self._count_busy_turn()

        if timers:
            now = _engine.now()
            while timers and timers[0][0] <= now:
                ready.append(heapq.heappop(timers)[2])
        for _ in range(len(ready)):
            # A callback that ran the loop itself may have emptied the queue.
            if ready and not (handle := ready.popleft())._cancelled:
                handle._run()

    def _idle(self) -> None:
        if scheduler.run_next():
            self._count_busy_turn()
            return
        deadline = scheduler.earliest(None)
        if deadline is None and not (self._timers or requests):
            raise DeadlockError(_waiting_line(self._awaited))
        self._wait(deadline)

    def _count_busy_turn(self) -> None:
        self._busy_turns += 1
        if self._busy_turns >= BUSY_TURNS_BETWEEN_WAITS:
            scheduler.run_next()
            self._wait(_engine.now() + BUSY_WAIT_NS)

    def _wait(self, deadline: int | None) -> None:
        self._busy_turns = 0
        if self._timers and (deadline is None or self._timers[0][0] < deadline):
            deadline = self._timers[0][0]
        _deliver_next(deadline)


def _waiting_line(task: asyncio.Future[Any] | None) -> int | None:
    """The innermost line of the script at which a task is suspended."""
    line = None
    while isinstance(task, asyncio.Task):
        coroutine = task.get_coro()
        while frame := getattr(coroutine, "cr_frame", None):
            if frame.f_code.co_filename == source.filename:
                line = frame.f_lineno
            coroutine = getattr(coroutine, "cr_await", None)
        task = getattr(task, "_fut_waiter", None)
    return line
