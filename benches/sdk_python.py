"""The Python rows of `sdk.py`. Each run starts with fresh state, and each call is awaited before the next."""

import asyncio
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import eryx  # type: ignore[import-not-found, unused-ignore]
import pydantic_monty  # type: ignore[import-not-found, unused-ignore]
import wasm_exec  # type: ignore[import-not-found, unused-ignore]
from harness import LANGUAGES, Bench, Trial, expect, ms, row, timed

CALLS = 1000
PYTHON_CALLS = f"total = 0\nfor _ in range({CALLS}):\n    total = %s(a=total, b=1)\n"
SCRIPTS = {
    "javascript": f"let a = 0; for (let i = 0; i < {CALLS}; i++) a = await servers.app.add({{a, b: 1}}); a",
    "python": PYTHON_CALLS % "await servers.app.add" + "total",
}


def add(a: int, b: int) -> int:
    return a + b


async def add_async(a: int, b: int) -> int:
    return a + b


def main() -> None:
    runs: dict[str, Trial] = {}
    calls: dict[str, Trial] = {}
    with (
        wasm_exec.Sandbox({"app": [wasm_exec.tool(add, read_only=True)]}) as box,
        pydantic_monty.Monty() as pool,
        asyncio.Runner() as runner,
    ):
        async_box = wasm_exec.AsyncSandbox({"app": [wasm_exec.tool(add_async, name="add", read_only=True)]})

        def ours(language: str, code: str) -> str:
            return str(box.run(code, language).value)

        async def ours_async(language: str, code: str, answer: str) -> float:
            started = time.perf_counter()
            report = await async_box.run(code, language)
            elapsed = time.perf_counter() - started
            expect(str(report.value), answer)
            return elapsed * 1000

        def on_the_loop(language: str, code: str, answer: str) -> float:
            return runner.run(ours_async(language, code, answer))

        def monty(code: str) -> str:
            with pool.checkout() as session:
                return str(session.feed_run(code, external_lookup={"add": add}))

        limits = eryx.ResourceLimits(max_callback_invocations=2 * CALLS)
        eryx_box = eryx.Sandbox(callbacks=[{"name": "add", "fn": add, "description": ""}], resource_limits=limits)

        def pyeryx(code: str) -> str:
            return str(eryx_box.execute(code).stdout_text)

        def enter(name: str, run: Callable[[str], str], trivial: str, calling: str) -> None:
            runs[name], calls[name] = timed("2", run, trivial), timed(str(CALLS), run, calling)

        for language, script in SCRIPTS.items():
            enter(f"`Sandbox` | {LANGUAGES[language]}", partial(ours, language), "1 + 1", script)
        for language, script in SCRIPTS.items():
            name = f"`AsyncSandbox` | {LANGUAGES[language]}"
            runs[name] = partial(on_the_loop, language, "1 + 1", "2")
            calls[name] = partial(on_the_loop, language, script, str(CALLS))
        enter("pydantic-monty | Python", monty, "1 + 1", PYTHON_CALLS % "add" + "total")
        enter("pyeryx | Python", pyeryx, "print(1 + 1)", PYTHON_CALLS % "await add" + "print(total)")

        bench = Bench(Path(), Path(), quick="--quick" in sys.argv)
        run_ms, calls_ms = bench.medians(runs, rounds=10, batch=50, warm_up=20), bench.medians(calls, rounds=9)
        for name in runs:
            row(name, ms(run_ms[name]), f"{calls_ms[name] * 1000 / CALLS:,.0f} µs")


if __name__ == "__main__":
    main()
