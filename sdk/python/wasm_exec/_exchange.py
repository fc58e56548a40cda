"""One request, from sending it to its result, with the calls and approvals that it brings."""

import asyncio
import concurrent.futures
import inspect
import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from ._cancellation import Cancellation
from ._client import Client
from ._errors import InvalidArguments, SandboxError, ToolError
from ._json import decode, encode
from ._link import Message, Receiver
from ._options import ApprovalRequest, Approver, OutputHandler
from ._tools import is_async

LOG = logging.getLogger("wasm_exec")


@dataclass
class Request:
    kind: str
    body: object = None
    approve: Approver | None = None
    on_output: OutputHandler | None = None
    cancel: Cancellation | None = None


class Exchange:
    """Leaving its `with` block cancels whatever is still under way."""

    def __init__(self, client: Client, request: Request, receive: Receiver) -> None:
        self._body = encode(request.body)
        self._request, self._tools, self._receive = request, client.tools, receive
        self._tasks: dict[int, asyncio.Future[None] | concurrent.futures.Future[None]] = {}
        self._failure: BaseException | None = None
        self._is_cancelled = False
        self.link = client.link(request.kind)

    def __enter__(self) -> "Exchange":
        self._number = self.link.register(self._receive)
        try:
            self.link.send(self._request.kind, self._number, self._body)
            if self._request.cancel:
                self._request.cancel._watch(self._cancel)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._is_cancelled = True
        self.link.forget(self._number)
        if self._request.cancel:
            self._request.cancel._unwatch(self._cancel)
        for task in self._tasks.copy().values():
            task.cancel()

    def result(self, last: Message) -> Any:
        if self._failure:
            raise self._failure
        if last.kind == "lost":
            raise last.body
        if last.kind == "error":
            raise SandboxError(decode(last.body))
        return decode(last.body)

    def is_wanted(self, question: Message) -> bool:
        return not self._is_cancelled and self.link.is_wanted(question.number)

    def is_async(self, question: Message) -> bool:
        if question.kind == "approve":
            return is_async(self._request.approve)
        return self._tools[question.body["server"], question.body["tool"]]._is_async

    def perform(self, question: Message) -> object:
        """Calls the application. A function's exception comes out as a `ToolError`."""
        body = question.body
        if question.kind == "approve":
            assert self._request.approve
            return self._request.approve(ApprovalRequest(body["tool"], body["arguments"], body["question"]))
        try:
            return self._tools[body["server"], body["tool"]].run(body["arguments"])
        except Exception as error:
            raise _for_script(error) from error

    def answer(self, question: Message, value: object) -> None:
        try:
            body = encode(value is True if question.kind == "approve" else value)
        except Exception as error:
            self.refuse(question, ToolError(f"the function completed, but its result cannot be JSON: {error}"))
        else:
            self.link.answer("return", question.number, body)

    def refuse(self, question: Message, error: BaseException) -> None:
        """A function's exception goes to the script. Any other ends the run, and goes to its caller."""
        if question.kind == "call" and isinstance(error, Exception | asyncio.CancelledError):
            LOG.debug("%s.%s failed", question.body["server"], question.body["tool"], exc_info=error)
            message = str(_for_script(error)).encode(errors="backslashreplace").decode()
            self.link.answer(
                "reject" if isinstance(error, InvalidArguments) else "raise", question.number, encode(message)
            )
        else:
            self._failure = self._failure or error
            self._cancel()

    async def answer_later(self, question: Message, work: Callable[[], object]) -> None:
        try:
            value = work()
            while inspect.isawaitable(value):
                value = await value
        except BaseException as error:
            if self.is_wanted(question):
                self.refuse(question, error)
        else:
            self.answer(question, value)

    def track(self, question: Message, task: "asyncio.Future[None] | concurrent.futures.Future[None]") -> None:
        self._tasks[question.number] = task
        task.add_done_callback(partial(self._tasks.pop, question.number))

    def abandon(self, question: int) -> None:
        if task := self._tasks.get(question):
            task.cancel()

    def _cancel(self) -> None:
        self._is_cancelled = True
        self.link.send("cancel", self._number)


def _for_script(error: BaseException) -> ToolError:
    if isinstance(error, ToolError):
        return error
    return ToolError(f"{type(error).__name__}: {error}".removesuffix(": "))
