"""Turns the end of a script into the `outcome` of `wit/sandbox.wit`."""

import contextlib
import json
import linecache
import traceback
from collections.abc import Iterator

import _engine

from . import LIBRARY, api_hints, calls, dataframes, encoding, hints, loop, source

type Outcome = (
    tuple[str]  # finished
    | tuple[str, str, bool]  # finished, JSON, whether it came from `return`
    | tuple[str, int]  # exited, code
    | tuple[str, str, int | None, str]  # error kind, message, line, traceback
)

# Frames in these files tell a script's author nothing.
PLUMBING = ("_sandbox/", "asyncio", "_frozen_importlib", "<frozen importlib", "concurrent")
MAX_FRAMES = 12
MAX_GROUP_MEMBERS = 5
MAX_CAUSES = 5

_to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


def finished(value: object, returned: bool) -> Outcome:
    if value is None:
        return ("finished",)
    return ("finished", _engine.encode_exactly(value) or _json_or_printed(value), returned)


def _json_or_printed(value: object) -> str:
    plain = value
    with contextlib.suppress(Exception):
        plain = dataframes.plain_data(value)
        return _engine.encode_exactly(plain) or _losing_no_key(plain)
    if plain is not value:
        # A table stays one if it has decimals or bytes in it.
        with contextlib.suppress(Exception):
            return encoding.to_json(plain, "value")
    return _to_json(_printed(plain))


def _losing_no_key(value: object) -> str:
    """Raises if two keys, such as `1` and `"1"`, become the same."""

    def check(members: list[tuple[str, object]]) -> None:
        if len(dict(members)) < len(members):
            raise ValueError("two keys are the same in JSON")

    text = _to_json(value)
    json.loads(text, object_pairs_hook=check)
    return text


def refused(line: int, message: str) -> Outcome:
    return ("tool", f"ToolError: {message}", line, "")


def exited(code: object) -> Outcome:
    if code is None:
        return ("exited", 0)
    if isinstance(code, int):
        return ("exited", int(code) if -(2**31) <= code < 2**31 else 1)
    _engine.write_stderr(f"{_printed(code)}\n")
    return ("exited", 1)


def not_compiled(error: Exception, text: str) -> Outcome:
    if isinstance(error, SyntaxError):
        message = f"{type(error).__name__}: {error.msg}"
        line = "".join(text.split("\n")[(error.lineno or 0) - 1 : error.lineno or 0])
        if hint := api_hints.for_hyphens(line):
            message += f"\nhint: {hint}"
        return ("syntax", message, error.lineno or None, "")
    kind = "stack" if isinstance(error, RecursionError) else "syntax"
    return (kind, _headline(error), None, "")


def forgot_await() -> Outcome:
    call, line = next(iter(calls.unawaited.items()))
    message = f"RuntimeError: `{call.__name__}` was never awaited, so the call was not made"
    if others := len(calls.unawaited) - 1:
        message += f" (nor were {others} more)"
    return ("exception", f"{message}\nhint: put `await` before it", line, "")


def failed(error: BaseException) -> Outcome:
    members = list(_members(error))
    culprit = members[0]
    message = _headline(error)
    if culprit is not error:
        message += "".join(f"\n  {_headline(member)}" for member in members[:MAX_GROUP_MEMBERS])
    if hint := api_hints.hint_for(culprit, _failed_code(culprit)) or hints.hint_for(
        culprit, message
    ):
        message += f"\nhint: {hint}"
    return (_kind(culprit), message, _line(culprit) or _line(error), _traceback(culprit))


def _printed(value: object) -> str:
    try:
        return str(value)
    except Exception:
        return object.__repr__(value)


def _members(error: BaseException) -> Iterator[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        for member in error.exceptions:
            yield from _members(member)
    else:
        yield error


def _kind(error: BaseException) -> str:
    match error:
        case calls.ToolError():
            return "tool"
        case RecursionError():
            return "stack"
        case MemoryError():
            return "memory"
    return "exception"


def _headline(error: BaseException) -> str:
    if isinstance(error, loop.DeadlockError):
        return f"RuntimeError: {error}"
    # The traceback lets it add "Did you mean", and `limit` keeps it from reading any source.
    summary = traceback.TracebackException(
        type(error), error, error.__traceback__, limit=0, compact=True
    )
    return "".join(summary.format_exception_only()).rstrip()


def _frames(error: BaseException) -> list[tuple[str, int, str]]:
    frames = []
    for frame, line in traceback.walk_tb(error.__traceback__):
        file = frame.f_code.co_filename
        if file.startswith(LIBRARY):
            file = file.removeprefix(f"{LIBRARY}/").removeprefix("site-packages/")
        if file == source.filename or not file.startswith(PLUMBING):
            frames.append((file, line, frame.f_code.co_name))
    return frames


def _failed_code(error: BaseException) -> str:
    """The text of the line that raised, which may be in an earlier script of the session."""
    frames = _frames(error)
    if not frames or frames[-1][0] not in linecache.cache:
        return ""
    return linecache.getline(*frames[-1][:2])


def _line(error: BaseException) -> int | None:
    if isinstance(error, loop.DeadlockError) and error.line:
        return error.line
    lines = [line for file, line, _ in _frames(error) if file == source.filename]
    return lines[-1] if lines else None


def _traceback(error: BaseException) -> str:
    """The frames, outermost first, then each cause. Empty if the line alone says as much."""
    lines = _frame_lines(error)
    if len(lines) == 1 and _line(error):
        lines = []
    for _ in range(MAX_CAUSES):
        cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
        if cause is None:
            break
        relation = "caused by" if error.__cause__ else "while handling"
        lines += [f"{relation} {_headline(cause)}", *_frame_lines(cause)]
        error = cause
    return "\n".join(lines)


def _frame_lines(error: BaseException) -> list[str]:
    lines = [f'  File "{file}", line {line}, in {name}' for file, line, name in _frames(error)]
    if (hidden := len(lines) - MAX_FRAMES) > 1:
        lines[MAX_FRAMES // 2 : -MAX_FRAMES // 2] = [f"  [{hidden} more frames]"]
    return lines
