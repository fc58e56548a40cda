import asyncio
import contextlib
import contextvars
import inspect
import os
import weakref
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from typing_extensions import Self, Unpack

from . import _requests
from ._blocking import read_file
from ._cancellation import Cancellation
from ._client import Client
from ._exchange import Exchange, Request
from ._json import decode
from ._link import Message
from ._options import Approver, Language, Output, RunOptions, SandboxOptions
from ._report import InterruptedRun, Report, ToolReply
from ._tools import Servers


class AsyncSandbox:
    """`Sandbox` for asyncio. It starts its child process in `async with`, or else on first use.

    Async functions run on the caller's loop and sync ones on its executor, both with the caller's context variables.
    """

    def __init__(self, tools: Servers | None = None, **options: Unpack[SandboxOptions]) -> None:
        self._client = Client(tools, options)
        weakref.finalize(self, self._client.close)

    async def __aenter__(self) -> Self:
        if self.pid is None:
            try:
                await self._ask(Request("start", self._client.start))
            except BaseException:
                await self.close()
                raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def pid(self) -> int | None:
        """The child process's id, while there is one."""
        return self._client.pid()

    async def run(self, code: str, language: Language = "typescript", **options: Unpack[RunOptions]) -> Report:
        """Runs a script. One that fails gives a report too. Cancelling the task cancels it."""
        return await self._report(_requests.run(self._client, code, language, options))

    async def replay(self, trace: str | os.PathLike[str]) -> Report:
        """Runs a recorded script again, without calling any tool."""
        return await self._report(_requests.replay(trace))

    async def tool_definitions(self) -> list[dict[str, Any]]:
        """The tools to give a model, each with a `name`, a `description` and an `inputSchema`."""
        return list((await self._ask(Request("definitions")))["tools"])

    async def instructions(self) -> str:
        """What to tell a model beside the definitions."""
        return str((await self._ask(Request("definitions")))["instructions"])

    async def call_tool(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        scope: str | None = None,
        approve: Approver | None = None,
        cancel: Cancellation | None = None,
    ) -> ToolReply:
        """Makes a model's call to one of the definitions. Its mistakes come back as replies that it can act on."""
        request = _requests.call_tool(self._client, name, arguments, scope, approve, cancel)
        return ToolReply._read(await self._ask(request))

    async def interrupted(self) -> list[InterruptedRun]:
        """The runs with writes that were cancelled, or that an earlier child of this `name` left. Each comes once."""
        return [InterruptedRun._read(run) for run in await self._ask(Request("interrupted"))]

    async def close(self) -> None:
        """Cancels the runs that are under way, and ends the child process."""
        await asyncio.to_thread(self._client.close)

    async def _report(self, request: Request) -> Report:
        return Report._read(await self._ask(request), partial(read_file, self._client))

    async def _ask(self, request: Request) -> Any:
        loop, context, inbox = asyncio.get_running_loop(), contextvars.copy_context(), asyncio.Queue[Message]()

        def receive(message: Message) -> None:
            with contextlib.suppress(RuntimeError):  # The loop has been closed.
                loop.call_soon_threadsafe(dispatch, message, context=context)

        def dispatch(message: Message) -> None:
            if message.kind == "abandon":
                exchange.abandon(message.number)
            elif message.kind not in ("call", "approve"):
                inbox.put_nowait(message)
            elif exchange.is_wanted(message):
                work: Callable[[], object] = partial(exchange.perform, message)
                if not exchange.is_async(message):
                    work = partial(asyncio.to_thread, work)
                exchange.track(message, loop.create_task(exchange.answer_later(message, work)))

        exchange = Exchange(self._client, request, receive)
        with exchange:
            exchange.link.read_in_background()
            while (message := await inbox.get()).kind == "output" and request.on_output:
                if inspect.isawaitable(handled := request.on_output(Output(**decode(message.body)))):
                    await handled
            return exchange.result(message)
