"""What the binary answers, as typed objects. `docs/cli.md` describes the report's fields."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal

Json = dict[str, Any]
ErrorKind = Literal[
    "syntax", "exception", "tool", "exit", "fuel", "memory", "stack", "timeout",
    "calls", "cancelled", "divergence", "host"
]  # fmt: skip


@dataclass(slots=True)
class RunError:
    """Why a run failed."""

    kind: ErrorKind
    message: str
    line: int | None = None
    excerpt: str = ""
    exit_code: int | None = None


@dataclass(slots=True)
class Call:
    """One call to a tool, with times on the script's clock."""

    server: str
    tool: str
    ok: bool
    start_us: int
    end_us: int
    error: str | None = None
    outcome_unknown: bool = False
    reused: bool = False


@dataclass(slots=True)
class Usage:
    fuel: int
    peak_memory_bytes: int
    duration_ms: float
    sandbox_bytes: int
    model_bytes: int


@dataclass(slots=True)
class UnsettledCall:
    """A write that may or may not have taken effect. A resume needs its `number` in `done` or `not_done`."""

    number: int
    server: str
    tool: str
    arguments: str


@dataclass
class File:
    """A file that a script left in its working directory. It is kept for a day, unless newer ones need the room."""

    name: str
    size: int
    # None on a machine with no home folder, where the child process holds it.
    path: Path | None
    _fetch: Callable[[], bytes] | None = field(default=None, repr=False)

    def read(self) -> bytes:
        if self.path:
            return self.path.read_bytes()
        assert self._fetch
        return self._fetch()

    @staticmethod
    def _read(file: Json, fetch: Callable[[str], bytes]) -> "File":
        if "path" in file:
            return File(file["name"], file["size"], Path(file["path"]))
        return File(file["name"], file["size"], None, partial(fetch, file["name"]))


@dataclass(slots=True)
class Report:
    """What a run did. If `ok` is false, `error` says why."""

    id: str
    ok: bool
    value: Any
    error: RunError | None
    stdout: str
    stderr: str
    truncated: bool
    calls: list[Call]
    usage: Usage
    seed: int
    now: str
    files: list[File]
    unsettled: list[UnsettledCall]
    resume: str | None = None
    content: list[Json] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @staticmethod
    def _read(ran: Json, read_file: Callable[[str, str], bytes]) -> "Report":
        report = ran["report"]
        report.update(
            error=report["error"] and RunError(**report["error"]),
            calls=[Call(**call) for call in report["calls"]],
            usage=Usage(**report["usage"]),
            files=[File._read(file, partial(read_file, ran["id"])) for file in report.get("files", ())],
            unsettled=[UnsettledCall(**call) for call in report.get("unsettled", ())],
        )
        return Report(id=ran["id"], **report)


@dataclass(slots=True)
class ToolReply:
    """What to hand back to a model: `content` as MCP's blocks, or `text` if it takes nothing else."""

    text: str
    content: list[Json]
    is_error: bool

    @staticmethod
    def _read(reply: Json) -> "ToolReply":
        return ToolReply(reply["text"], reply["content"], reply["isError"])


@dataclass(slots=True)
class InterruptedRun:
    """Pass `resume` to `run` to go on from where it stopped. `text` says the same to a model."""

    resume: str
    text: str
    unsettled: list[UnsettledCall]

    @staticmethod
    def _read(run: Json) -> "InterruptedRun":
        return InterruptedRun(run["resume"], run["text"], [UnsettledCall(**call) for call in run["unsettled"]])
