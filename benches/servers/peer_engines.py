"""Runs a script in Monty, Eryx or quickjs-rs. Only the script is timed: not the set-up, and not this protocol."""

import time
from collections.abc import Callable

import eryx  # type: ignore[import-not-found, unused-ignore]
import pydantic_monty  # type: ignore[import-not-found, unused-ignore]
import quickjs_rs  # type: ignore[import-not-found, unused-ignore]
from tiny import serve, text


def monty(code: str) -> bytes:
    printed: list[str] = []
    with POOL.checkout() as session:
        session.feed_run("1")
        started = time.perf_counter()
        session.feed_run(code, print_callback=lambda _, part: printed.append(part))
        return text({"ms": (time.perf_counter() - started) * 1000, "stdout": "".join(printed)})


def in_eryx(code: str) -> bytes:
    started = time.perf_counter()
    stdout = ERYX.execute(code).stdout_text
    return text({"ms": (time.perf_counter() - started) * 1000, "stdout": stdout})


def quickjs(code: str) -> bytes:
    with quickjs_rs.Runtime(memory_limit=512 << 20) as runtime, runtime.new_context(timeout=300) as context:
        context.eval("var printed = [], console = { log(...parts) { printed.push(parts.join(' ')) } }; 0")
        started = time.perf_counter()
        context.eval(code)
        return text({"ms": (time.perf_counter() - started) * 1000, "stdout": context.eval("printed.join('\\n')")})


def or_refusal(run: Callable[[str], bytes]) -> Callable[[str], bytes]:
    def attempt(code: str) -> bytes:
        try:
            return run(code)
        except Exception as error:
            return text({"refusal": str(error)})

    return attempt


ERYX = eryx.Sandbox(resource_limits=eryx.ResourceLimits(max_memory_bytes=512 << 20))
with pydantic_monty.Monty() as POOL:
    serve({"Monty": or_refusal(monty), "Eryx": or_refusal(in_eryx), "quickjs-rs": or_refusal(quickjs)})
