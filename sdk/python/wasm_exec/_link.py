"""The messages of `sdk/PROTOCOL.md`, to and from one child.

A caller that is alone reads the child's output itself, which saves a thread switch on every call. As soon as
requests overlap, a thread takes the reading over for good.

Invariant: none of the application's code runs here.
"""

import contextlib
import itertools
import select
import sys
import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from ._child import Child
from ._errors import SandboxDied, SandboxError
from ._json import decode, encode

# The number of a `start` whose answer nobody waits for.
RESTART = 0
# Windows delivers Ctrl-C only between waits.
MAX_WAIT_SECONDS = 0.2


class Message(NamedTuple):
    kind: str
    number: int
    # Parsed for a question, an exception for `lost`, and otherwise JSON that its receiver parses.
    body: Any


Receiver = Callable[[Message], None]


class Link:
    def __init__(self, child: Child) -> None:
        self._child, self.pid = child, child.process.pid
        self._numbers = itertools.count(RESTART + 1)
        self._requests: dict[int, Receiver] = {}
        self._questions: dict[int, Receiver] = {}
        self._unfinished_line: list[bytes] = []
        self._failure: tuple[type[SandboxError], str] | None = None
        self._has_ended = self._has_reader = False
        # Reentrant, since a signal handler may cancel a run or close the sandbox.
        self._state, self._writing, self._reading = threading.RLock(), threading.RLock(), threading.Lock()
        self._poller: Any = None
        if sys.platform != "win32" and hasattr(select, "poll"):
            self._poller = select.poll()
            self._poller.register(child.fileno(), select.POLLIN)
        else:
            self.read_in_background()

    def is_alive(self) -> bool:
        return self._failure is None and self._child.is_running()

    def register(self, receive: Receiver) -> int:
        """Numbers a request. `receive` gets its messages, on whichever thread reads them."""
        with self._state:
            number = next(self._numbers)
            if self._has_ended:
                receive(self._lost(number))
                return number
            self._requests[number] = receive
            if len(self._requests) > 1:
                self.read_in_background()
            return number

    def forget(self, request: int) -> None:
        """Cancels a request, unless it has ended, and drops whatever else comes for it."""
        if self._requests.pop(request, None):
            self.send("cancel", request)

    def is_wanted(self, question: int) -> bool:
        return question in self._questions

    def answer(self, kind: str, question: int, body: bytes) -> None:
        if self._questions.pop(question, None):
            self.send(kind, question, body)

    def send(self, kind: str, number: int, body: bytes = b"null") -> None:
        line = b"%b %d %b\n" % (kind.encode(), number, body)
        with self._writing:
            try:
                self._child.write(line)
            except (OSError, ValueError):
                pass  # The child has gone, and the reader will say so.
            except BaseException:
                # Ctrl-C may have cut the line short. This ends it as a bad one, and after a whole one it does nothing.
                self.send("cancel", RESTART)
                raise

    def wait(self, inbox: SimpleQueue[Message]) -> Message:
        """The next message of the request whose receiver fills `inbox`."""
        if not self._has_reader:
            with self._reading:
                # Behind older messages it reads ahead, so that a call which has been abandoned since is not made.
                while not inbox.empty() and self._read_within(0):
                    pass
                while inbox.empty() and self._read_within(None):
                    pass
        while True:
            try:
                return inbox.get(timeout=MAX_WAIT_SECONDS)
            except Empty:
                continue

    def read_in_background(self) -> None:
        with self._state:
            if not self._has_reader:
                self._has_reader = True
                threading.Thread(target=self._read_to_end, name="wasm-exec reader", daemon=True).start()

    def close(self) -> None:
        self._fail(SandboxError, "the sandbox was closed")
        # No thread can start while the interpreter exits, and then the child's last words do not matter.
        with contextlib.suppress(RuntimeError):
            self.read_in_background()
        self._child.wait()

    def disown(self) -> None:
        """In a fork, leaves the child to the process that started it."""
        self._child.release()
        self._child.process.returncode = 0

    def _read_within(self, timeout_ms: int | None) -> bool:
        # Ctrl-C nearly always comes during `poll`, where nothing can be lost.
        if self._has_reader or self._has_ended or not self._poller.poll(timeout_ms):
            return False
        self._read()
        return True

    def _read_to_end(self) -> None:
        with self._reading:
            pass  # Waits for a caller that is reading. None starts to after this.
        while not self._has_ended:
            self._read()

    def _read(self) -> None:
        try:
            data = self._child.read()
            *lines, rest = data.split(b"\n")
            if lines and self._unfinished_line:
                lines[0] = b"".join([*self._unfinished_line, lines[0]])
                self._unfinished_line.clear()
            if rest:
                self._unfinished_line.append(rest)
            for line in lines:
                self._deliver(line)
        except OSError:
            data = b""
        except BaseException as error:
            # Messages may be lost, so this child is of no more use.
            self._fail(SandboxDied, f"wasm-exec was stopped, because reading from it ended in {error!r}")
            self._end()
            raise
        if not data:
            self._end()

    def _deliver(self, line: bytes) -> None:
        word, digits, body = line.split(b" ", 2)
        kind, number = word.decode(), int(digits)
        if kind in ("call", "approve"):
            return self._deliver_question(kind, number, body)
        if kind == "output":
            receive = self._requests.get(number)
        elif kind == "abandon":
            receive = self._questions.pop(number, None)
        else:
            receive = self._requests.pop(number, None)
        if receive:
            receive(Message(kind, number, body))
        elif kind == "error" and number == RESTART:
            self._fail(SandboxError, decode(body))

    def _deliver_question(self, kind: str, number: int, body: bytes) -> None:
        try:
            question = decode(body)
        except SandboxError as error:
            return self.send("reject", number, encode(f"invalid arguments: {error}"))
        if receive := self._requests.get(question["request"]):
            self._questions[number] = receive
            receive(Message(kind, number, question))
        else:
            self.send("raise", number, encode("the run was cancelled"))

    def _fail(self, kind: type[SandboxError], reason: str) -> None:
        self._failure = self._failure or (kind, reason)
        with contextlib.suppress(OSError):
            self._child.end_input()

    def _end(self) -> None:
        with contextlib.suppress(OSError):
            self._child.end_input()
        self._fail(SandboxDied, f"wasm-exec ended with status {self._child.wait()}")
        with self._writing:
            self._child.release()
        self._questions.clear()
        with self._state:
            self._has_ended = True
            for number, receive in self._requests.copy().items():
                receive(self._lost(number))

    def _lost(self, request: int) -> Message:
        assert self._failure
        kind, reason = self._failure
        return Message("lost", request, kind(reason))
