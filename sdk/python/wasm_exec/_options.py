"""What the application passes in, and what its callbacks are given."""

import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal, TypedDict

from ._cancellation import Cancellation

Language = Literal["typescript", "javascript", "python"]


@dataclass(frozen=True)
class Output:
    """Something that a script has just printed."""

    channel: Literal["stdout", "stderr"]
    text: str


@dataclass(frozen=True)
class ApprovalRequest:
    """A call that waits to be allowed. `tool` is `server.tool`, and `question` is ready to show to a person."""

    tool: str
    arguments: dict[str, Any]
    question: str


Approver = Callable[[ApprovalRequest], bool | Awaitable[bool]]
OutputHandler = Callable[[Output], object]


class SandboxOptions(TypedDict, total=False):
    config: str | os.PathLike[str] | Mapping[str, Any] | None
    """MCP servers, policy, limits and packages: a config file, or what one would hold."""
    name: str | None
    """Whose sessions and interrupted runs these are. Give one to keep them when the application restarts."""
    approve: Approver | None
    """Asked before each call that needs approval. Only `True` allows it."""
    binary: str | os.PathLike[str] | None
    """In place of `WASM_EXEC_BIN`, or else the binary that came with this package."""


class Limits(TypedDict, total=False):
    """A run can only lower the config's limits. Text has a unit, as in `"5s"` and `"64MiB"`."""

    timeout: timedelta | str
    memory: int | str
    fuel: int
    max_calls: int
    max_output: int | str


class RunOptions(TypedDict, total=False):
    input: object
    """What the script finds in `mcp.input`."""
    limits: Limits | None
    allowed_tools: Sequence[str] | None
    """Globs of `server.tool`."""
    read_only: bool
    """Refuses every tool that is not read-only."""
    session: str | None
    """Runs that share this name keep their variables and files."""
    scope: str | None
    """Each scope, such as a user's id, has sessions of its own."""
    reset: bool
    """Clears the session first."""
    resume: str | None
    """The `resume` of a failed run, whose finished calls are then not repeated."""
    done: Sequence[int]
    """The numbers of its unsettled calls that took effect."""
    not_done: Sequence[int]
    """Those that did not."""
    seed: int | None
    now: datetime | None
    """When the script's clock starts. It needs a time zone."""
    deterministic: bool
    record: str | os.PathLike[str] | None
    """Where to write a trace for `replay`."""
    on_output: OutputHandler | None
    approve: Approver | None
    """In place of the sandbox's own."""
    cancel: Cancellation | None


def check_names(options: Mapping[str, object], known: type) -> None:
    for name in options:
        if name not in known.__annotations__:
            raise TypeError(f"there is no option `{name}`; choose from {', '.join(known.__annotations__)}")
