import asyncio
import contextvars
import functools
import sqlite3
import threading
import time

import pytest
from wasm_exec import AsyncSandbox, Sandbox, Tool, ToolError, tool

USER = contextvars.ContextVar("user")


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (KeyError("sku"), "KeyError: 'sku'"),
        (ToolError("sold out"), "sold out"),
        (StopIteration(), "StopIteration"),
        (OSError("\udcff"), "OSError: \\udcff"),
    ],
    ids=["named", "plain", "no message", "not UTF-8"],
)
def test_an_exception_becomes_a_tool_error(start, error, message):
    def fail():
        raise error

    assert start(fail).run("servers.app.fail().catch(e => [e.name, e.message])").value == ["ToolError", message]


def test_an_async_function_that_is_cancelled_by_another_still_answers(start):
    async def fail():
        raise asyncio.CancelledError

    assert start(fail).run("await servers.app.fail()").error.message.endswith("CancelledError")


def test_async_calls_overlap(start):
    arrived = []

    async def meet() -> int:
        arrived.append(1)
        while len(arrived) < 10:
            await asyncio.sleep(0.01)
        return len(arrived)

    script = "await Promise.all(Array.from({length: 10}, () => servers.app.meet()))"
    assert start(meet).run(script, limits={"timeout": "20s"}).value == [10] * 10


def test_an_abandoned_call_is_cancelled_while_its_run_goes_on(start):
    cancelled = threading.Event()

    async def hang():
        try:
            await asyncio.sleep(100)
        finally:
            cancelled.set()

    box = start(
        hang, tool(lambda: cancelled.wait(10), name="check"), config={"wasmExec": {"limits": {"callTimeout": "500ms"}}}
    )
    assert box.run("[await servers.app.hang().catch(e => e.kind), await servers.app.check()]").value == [
        "timeout",
        True,
    ]


def test_queued_calls_are_not_made_after_their_run_has_ended():
    made = []

    def slow(n: int) -> None:
        made.append(n)
        time.sleep(2)

    with Sandbox({"app": [slow]}) as box:
        box.run("1")
        report = box.run("await Promise.all([1, 2, 3].map(n => servers.app.slow({n})))", limits={"timeout": "1s"})
    assert (report.error.kind, len(made)) == ("timeout", 1)


def test_sandbox_calls_functions_on_its_callers_thread_and_in_its_context():
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row

    def query():
        yield from database.execute("select ? as user", [USER.get()])

    async def user():
        return USER.get()

    with Sandbox({"app": [query, user]}) as box:
        for name in "ann", "bo":
            USER.set(name)
            assert box.run("[await servers.app.query(), await servers.app.user()]").value == [[{"user": name}], name]
    database.close()


def test_async_sandbox_keeps_the_loop_free_and_each_callers_context():
    both = threading.Barrier(2)

    def blocking():
        both.wait(20)
        return USER.get()

    async def user():
        return USER.get()

    async def run_as(box, name):
        USER.set(name)
        return (await box.run("[await servers.app.blocking(), await servers.app.user()]")).value

    async def main():
        async with AsyncSandbox({"app": [blocking, user]}) as box:
            return await asyncio.gather(run_as(box, "ann"), run_as(box, "bo"))

    assert asyncio.run(main()) == [["ann", "ann"], ["bo", "bo"]]


def test_cancelling_the_task_cancels_the_run_and_its_calls():
    async def main():
        started, cancelled = asyncio.Event(), asyncio.Event()

        async def hang():
            started.set()
            try:
                await asyncio.sleep(100)
            finally:
                cancelled.set()

        async with AsyncSandbox({"app": [hang]}, config={"wasmExec": {"limits": {"maxRuns": 1}}}) as box:
            task = asyncio.create_task(box.run("await servers.app.hang().catch(() => {}); for (;;);"))
            await started.wait()
            task.cancel()
            await cancelled.wait()
            return (await box.run("1")).value

    assert asyncio.run(asyncio.wait_for(main(), 30)) == 1


@pytest.mark.parametrize("is_async", [False, True])
def test_a_function_can_call_the_sandbox(start, is_async):
    def factorial(n: int) -> int:
        return n * box.run(f"await servers.app.factorial({{n: {n - 1}}})").value if n else 1

    async def on_the_loop(n: int) -> int:
        if isinstance(box, Sandbox) or not n:
            return factorial(n)
        return n * (await box.box.run(f"await servers.app.factorial({{n: {n - 1}}})")).value

    box = start(tool(on_the_loop, name="factorial") if is_async else factorial)
    assert box.run("await servers.app.factorial({n: 3})").value == 6


def test_kinds_of_callable(start):
    class Shop:
        @tool(read_only=True)
        async def stock(self, sku: str) -> str:
            return sku

        def __call__(self, a: int, /, **rest: float):
            return [a, repr(rest)]

    def logged(function):
        return functools.wraps(function)(lambda **arguments: function(**arguments))

    @logged
    async def wrapped(n: int):
        return n

    def orders(user: str, limit: int = 3):
        return [user, limit]

    raw = Tool("raw", "", {"type": "object"}, sorted)
    box = start(Shop().stock, tool(Shop(), name="shop"), wrapped, functools.partial(orders, user="ann"), raw)
    calls = "stock({sku: 'a'})", "shop({a: 1, b: 2})", "wrapped({n: 1})", "orders()", "raw({b: 1, a: 2})"
    values = [box.run(f"await servers.app.{call}").value for call in calls]
    assert values == ["a", [1, "{'b': 2.0}"], 1, ["ann", 3], ["a", "b"]]
    assert box.run("await servers.app.stock({sku: 'a'})", read_only=True).ok
    assert box.run("servers.app.orders({user: 'bo'}).catch(e => e.kind)").value == "invalid_arguments"


def test_what_cannot_be_a_tool_is_refused_at_once():
    def query(database: sqlite3.Connection): ...
    def total(*numbers: int): ...

    for tools, problem in [
        ({"app": [lambda: 1]}, "has no name"),
        ({"app": [query]}, "`query` cannot be described"),
        ({"app": [total]}, r"`\*args`"),
        ([total], "needs a name"),
    ]:
        with pytest.raises(TypeError, match=problem):
            Sandbox(tools)
