"""Runs a script in Monty or quickjs-rs. Only the script is timed: not the set-up, and not this protocol."""

import time

import pydantic_monty  # type: ignore[import-not-found, unused-ignore]
import quickjs_rs  # type: ignore[import-not-found, unused-ignore]
from tiny import serve, text


def python(code: str) -> bytes:
    printed: list[str] = []
    with POOL.checkout() as session:
        session.feed_run("1")
        started = time.perf_counter()
        session.feed_run(code, print_callback=lambda _, part: printed.append(part))
        return text({"ms": (time.perf_counter() - started) * 1000, "stdout": "".join(printed)})


def javascript(code: str) -> bytes:
    with quickjs_rs.Runtime(memory_limit=512 << 20) as runtime, runtime.new_context(timeout=300) as context:
        context.eval("globalThis.printed = []; globalThis.console = { log(line) { printed.push(line) } }; 0")
        started = time.perf_counter()
        context.eval(code)
        return text({"ms": (time.perf_counter() - started) * 1000, "stdout": context.eval("printed.join('\\n')")})


with pydantic_monty.Monty() as POOL:
    serve({"python": python, "javascript": javascript})
