import os
import weakref
from collections.abc import Mapping
from functools import partial
from typing import Any

from typing_extensions import Self, Unpack

from . import _requests
from ._blocking import ask, read_file
from ._cancellation import Cancellation
from ._client import Client
from ._exchange import Request
from ._options import Approver, Language, RunOptions, SandboxOptions
from ._report import InterruptedRun, Report, ToolReply
from ._tools import Servers


class Sandbox:
    """Runs scripts in a child process, with `tools={"server": [function]}` as what they can call.

    Any number of threads can share one. A sync function runs on the thread that called `run`, and async ones
    overlap on a loop in the background.
    """

    def __init__(self, tools: Servers | None = None, **options: Unpack[SandboxOptions]) -> None:
        self._client = Client(tools, options)
        weakref.finalize(self, self._client.close)
        try:
            ask(self._client, Request("start", self._client.start))
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def pid(self) -> int | None:
        """The child process's id, while there is one."""
        return self._client.pid()

    def run(self, code: str, language: Language = "typescript", **options: Unpack[RunOptions]) -> Report:
        """Runs a script. One that fails gives a report too. Ctrl-C cancels it."""
        return self._report(_requests.run(self._client, code, language, options))

    def replay(self, trace: str | os.PathLike[str]) -> Report:
        """Runs a recorded script again, without calling any tool."""
        return self._report(_requests.replay(trace))

    def tool_definitions(self) -> list[dict[str, Any]]:
        """The tools to give a model, each with a `name`, a `description` and an `inputSchema`."""
        return list(ask(self._client, Request("definitions"))["tools"])

    def instructions(self) -> str:
        """What to tell a model beside the definitions."""
        return str(ask(self._client, Request("definitions"))["instructions"])

    def call_tool(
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
        return ToolReply._read(ask(self._client, request))

    def interrupted(self) -> list[InterruptedRun]:
        """The runs with writes that were cancelled, or that an earlier child of this `name` left. Each comes once."""
        return [InterruptedRun._read(run) for run in ask(self._client, Request("interrupted"))]

    def close(self) -> None:
        """Cancels the runs that are under way, and ends the child process."""
        self._client.close()

    def _report(self, request: Request) -> Report:
        return Report._read(ask(self._client, request), partial(read_file, self._client))
