"""Lets threads take turns on the one real thread.

A thread is a generator that yields what it waits for. It gets a turn when another has to wait.
Code that cannot yield, such as the script's own top level, waits by giving turns on top of itself.
"""

import itertools
from collections import deque
from collections.abc import Callable, Generator
from contextvars import Context

import _engine

from . import clock

MAIN_IDENT = 1
# Turns on top of turns use up the stack. Beyond this depth a timed wait only sleeps.
MAX_DEPTH = 16
# A daemon that never waits for anything must not keep the script from ending.
DAEMON_TURNS_AT_THE_END = 1000

CANNOT_PAUSE = (
    "a thread had to wait for the code that started its turn, in a place where it cannot pause "
    "(a comprehension, a callback or a library's function), and was ended: move the wait into a "
    "plain statement or `for` loop of the thread's own function, or use asyncio"
)


class Wait:
    """Until something holds, or the monotonic clock reaches a deadline."""

    __slots__ = ("deadline", "holds")

    def __init__(self, holds: Callable[[], object] | None, deadline: int | None) -> None:
        self.holds = holds
        self.deadline = deadline

    def is_over(self) -> bool:
        if self.holds and self.holds():
            return True
        return self.deadline is not None and _engine.now() >= self.deadline


type Steps[T] = Generator[Wait, None, T]

NEXT_TURN = Wait(None, 0)


class Stuck(BaseException):
    """Ends a thread that can neither go on nor pause."""


class Thread:
    def __init__(self, steps: Steps[None], context: Context, is_daemon: bool) -> None:
        self.ident = next(_idents)
        self.steps = steps
        self.context = context
        self.is_daemon = is_daemon
        self.wait = NEXT_TURN
        self.was_reported = False

    def is_idle(self) -> bool:
        """Whether it waits for something to do, and not merely for its turn or for time to pass."""
        return self.wait.holds is not None and not self.wait.holds()


# The threads that are neither running nor beneath the one that is, longest waiting first.
paused: deque[Thread] = deque()
_running: list[Thread] = []
# What ended threads were waiting for. It is an error as soon as one of them would have gone on.
_missed: list[Wait] = []
# Dropped, a generator would run its `finally` blocks, which a stopped thread does not.
_stopped: list[Thread] = []
_idents = itertools.count(MAIN_IDENT + 1)
_turns_given = 0


def get_ident() -> int:
    return _running[-1].ident if _running else MAIN_IDENT


def run_next() -> bool:
    """Gives a turn to the thread that has waited longest among those that can go on, if any."""
    global _turns_given
    for thread in paused:
        if thread.wait.is_over():
            break
    else:
        return False
    _turns_given += 1
    paused.remove(thread)
    _running.append(thread)
    try:
        wait = thread.context.run(next, thread.steps, None)
    finally:
        _running.pop()
    if wait:
        thread.wait = wait
        paused.append(thread)
    if wait is NEXT_TURN:
        clock.now()  # Or time would stand still for as long as this thread only polls.
    _raise_if_work_was_missed()
    return True


def run_each_once() -> None:
    """Lets the others start their requests too. Turns that they give in turn count.

    A second turn would start a new request on top of threads whose replies have come.
    """
    last = _turns_given + len(paused)
    while _turns_given < last and len(_running) < MAX_DEPTH and run_next():
        pass


def earliest(deadline: int | None) -> int | None:
    """This deadline, or that of a paused thread if it comes first."""
    for thread in paused:
        due = thread.wait.deadline
        if due is not None and (deadline is None or due < deadline):
            deadline = due
    return deadline


def drive[T](steps: Steps[T]) -> T:
    """Runs steps to their end without pausing."""
    try:
        wait = next(steps)
        while True:
            try:
                block(wait)
            except BaseException as error:
                wait = steps.throw(error)
            else:
                wait = next(steps)
    except StopIteration as end:
        return end.value  # type: ignore[no-any-return]


def block(wait: Wait) -> None:
    """Gives turns to the others until the wait is over."""
    if wait.deadline is not None and len(_running) >= MAX_DEPTH:
        clock.sleep_until(wait.deadline)
        return
    # Even the shortest wait lets each of the others have a turn.
    for _ in range(len(paused)):
        if (wait.holds and wait.holds()) or not run_next():
            break
    while not wait.is_over():
        if run_next():
            continue
        deadline = earliest(wait.deadline)
        if deadline is None:
            raise _give_up(wait)
        clock.sleep_until(deadline)


def finish(more_scripts_may_follow: bool) -> None:
    """As at CPython's exit, threads run on unless they are daemons."""

    def can_be_left(thread: Thread) -> bool:
        return thread.is_daemon or (
            more_scripts_may_follow and thread.is_idle() and not thread.wait.deadline
        )

    if paused:
        block(Wait(lambda: all(map(can_be_left, paused)), None))
        # CPython's daemons would have run alongside the script.
        for _ in range(DAEMON_TURNS_AT_THE_END):
            if not run_next():
                break
        _report_busy_daemons()
    if _missed:
        _raise_if_work_was_missed()


def stop_all() -> None:
    _stopped.extend(paused)
    paused.clear()
    _missed.clear()


def _give_up(wait: Wait) -> BaseException:
    if not _running:
        _raise_if_work_was_missed()
        if _missed:
            return RuntimeError(f"this wait can never finish: {CANNOT_PAUSE}")
        return RuntimeError("this wait can never finish: no thread is left that could end it")
    # Ending a daemon does no harm for as long as nothing more comes for it.
    _missed.append(wait if _running[-1].is_daemon else NEXT_TURN)
    return Stuck()


def _raise_if_work_was_missed() -> None:
    if _missed and not _running and any(wait.is_over() for wait in _missed):
        _missed.clear()
        raise RuntimeError(CANNOT_PAUSE)


def _report_busy_daemons() -> None:
    busy = [thread for thread in paused if not (thread.was_reported or thread.is_idle())]
    for thread in busy:
        thread.was_reported = True
    if busy:
        _engine.write_stderr(
            f"warning: the script ended while {len(busy)} daemon thread(s) were still at work: "
            "`join` a thread whose work must be done\n"
        )
