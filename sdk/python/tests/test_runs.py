import pickle
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

import pytest
from wasm_exec import Cancellation, Output, SandboxError, tool
from wasm_exec._blocking import read_file


def test_both_languages_call_a_function(start):
    def price(sku: str, count: int = 1) -> float:
        return 2.5 * count

    box = start(price)
    assert box.run("await servers.app.price({sku: 'a'})").value == 2.5
    report = box.run("print('hi')\nawait servers.app.price(sku='a', count=2)", language="python")
    assert (report.ok, report.value, report.stdout, report.error) == (True, 5, "hi\n", None)
    assert [(call.server, call.tool, call.ok) for call in report.calls] == [("app", "price", True)]
    assert report.usage.fuel > 0


def test_large_integers_stay_exact(start):
    def following(number: int) -> int:
        return number + 1

    report = start(following).run("await servers.app.following(number=mcp.input) + 1", "python", input=10**30)
    assert report.value == 10**30 + 2
    assert start().run("-(7n ** 9000n)").value == -(7**9000)


def test_a_failed_script_is_a_report_and_a_bad_request_is_an_exception(start):
    box = start()
    error = box.run("\nthrow new Error('no')").error
    assert (error.kind, error.line) == ("exception", 2)
    assert box.run("process.exit(3)").error.exit_code == 3
    with pytest.raises(SandboxError, match="ruby"):
        box.run("1", language="ruby")
    with pytest.raises(TypeError, match="no option `sesion`"):
        box.run("1", sesion="a")
    with pytest.raises(ValueError, match="JSON"):
        box.run("1", input=float("nan"))
    assert box.run("1").value == 1


def test_limits(start):
    box = start()
    assert box.run("for (;;);", limits={"fuel": 10**7}).error.kind == "fuel"
    assert box.run("for (;;);", limits={"timeout": timedelta(milliseconds=50)}).error.kind == "timeout"
    assert box.run("console.log('x'.repeat(9999))", limits={"max_output": 2000}).truncated
    with pytest.raises(SandboxError, match="only lower"):
        box.run("1", limits={"timeout": "9h"})


def test_a_config_is_a_path_or_a_dict(start, tmp_path):
    (tmp_path / "mcp.json").write_text('{"wasmExec": {"timezone": "Asia/Tokyo"}}')
    for config in tmp_path / "mcp.json", {"wasmExec": {"timezone": "Asia/Tokyo"}}:
        assert start(config=config).run("new Date(0).getHours()").value == 9
    with pytest.raises(SandboxError, match=r"absent\.json"):
        start(config=tmp_path / "absent.json")


def test_large_messages_and_odd_text(start):
    def twice(text: str) -> str:
        return text * 2

    text = "é\n\u2028😀\0" * 50_000
    assert start(twice).run("await servers.app.twice({text: mcp.input})", input=text).value == text * 2


def test_output_arrives_during_the_run_and_can_cancel_it(start):
    seen, cancel = [], Cancellation()

    def on_output(output):
        seen.append(output)
        cancel.cancel()

    box = start()
    report = box.run(
        "console.error('a'); await new Promise(r => setTimeout(r, 1e5))", on_output=on_output, cancel=cancel
    )
    assert (seen, report.error.kind) == ([Output("stderr", "a\n")], "cancelled")
    assert box.run("for (;;);", cancel=cancel).error.kind == "cancelled"


def test_an_async_output_handler_is_awaited(start):
    seen = []

    async def on_output(output):
        seen.append(output.text)

    start().run("console.log(1); console.log(2)", on_output=on_output)
    assert "".join(seen) == "1\n2\n"


def test_another_thread_can_cancel(start):
    box, cancel = start(), Cancellation()
    threading.Timer(0.1, cancel.cancel).start()
    assert box.run("for (;;);", cancel=cancel).error.kind == "cancelled"


def test_files_can_be_read_after_closing(start):
    box = start()
    report = box.run("require('fs').writeFileSync('a.bin', Buffer.from([0, 255]))")
    [file] = pickle.loads(pickle.dumps(report)).files
    assert read_file(box._client, report.id, "a.bin") == b"\0\xff"
    box.close()
    assert (file.name, file.size, file.read()) == ("a.bin", 2, b"\0\xff")
    with pytest.raises(SandboxError, match="closed"):
        box.run("1")


def test_sessions_belong_to_a_name_and_a_scope(start):
    name = uuid.uuid4().hex
    first, unnamed = start(name=name), start()
    for box in first, unnamed:
        box.run("globalThis.kept = 7", session="s")
    first.close()
    assert start(name=name).run("kept", session="s").value == 7
    assert start().run("typeof kept", session="s").value == "undefined"
    assert unnamed.run("typeof kept", session="s", scope="bo").value == "undefined"
    assert unnamed.run("typeof kept", session="s", reset=True).value == "undefined"


def test_a_resume_does_not_repeat_writes(start):
    paid = []

    def pay(invoice: int) -> None:
        paid.append(invoice)
        if invoice == 2:
            raise TimeoutError

    box, script = start(pay), "for (const invoice of [1, 2, 3]) await servers.app.pay({invoice})"
    failed = box.run(script)
    assert box.run(script, resume=failed.resume, done=[failed.unsettled[0].number]).ok
    assert paid == [1, 2, 3]


def test_a_replay_calls_nothing(start, tmp_path):
    calls = []

    def count() -> int:
        calls.append(1)
        return len(calls)

    box, now = start(count), datetime(2030, 1, 1, tzinfo=timezone.utc)
    script = "[await servers.app.count(), Math.random(), new Date().getUTCFullYear()]"
    report = box.run(script, record=tmp_path / "trace", seed=5, now=now)
    assert (report.seed, report.value[2]) == (5, 2030)
    assert (box.replay(tmp_path / "trace").value, calls) == (report.value, [1])


def test_an_exception_after_the_work_is_no_refusal(start):
    charged = []

    def charge() -> int:
        charged.append(1)
        return int("12.5")

    box = start(charge)
    failed = box.run("await servers.app.charge()")
    box.run("await servers.app.charge()", resume=failed.resume)
    assert (charged, len(failed.unsettled)) == ([1], 1)


def test_marks_are_found_on_a_callable_object_and_can_be_taken_back(start):
    class Refund:
        @tool(needs_approval=True)
        def __call__(self) -> None:
            pass

    @tool(read_only=True)
    def query() -> None:
        pass

    box = start(tool(Refund(), name="refund"), tool(query, read_only=False))
    assert box.run("await servers.app.refund()").calls[0].error == "denied"
    assert box.run("await mcp.call('app', 'query')").ok
    assert not box.run("await mcp.call('app', 'query')", read_only=True).ok


def test_approval(start):
    deleted, asked = [], []

    @tool(needs_approval=True)
    def delete(row: int) -> None:
        deleted.append(row)

    async def only_the_first(request):
        asked.append((request.tool, request.arguments))
        return request.arguments["row"] == 1

    def broken(_):
        raise LookupError("no terminal")

    box, script = start(delete), "for (const row of [1, 2]) await servers.app.delete({row})"
    assert not box.run(script).ok
    assert not box.run(script, approve=lambda _: "no").ok
    with pytest.raises(LookupError, match="no terminal"):
        box.run(script, approve=broken)
    assert deleted == []
    assert start(delete, approve=only_the_first).run(script).calls[1].error == "denied"
    assert (deleted, asked) == ([1], [("app.delete", {"row": 1}), ("app.delete", {"row": 2})])


def test_read_only_and_allowed_tools(start):
    box = start(tool(lambda: 1, name="look", read_only=True), tool(lambda: 2, name="change"))
    for options in {"read_only": True}, {"allowed_tools": ["app.look"]}:
        assert box.run("await servers.app.look()", **options).value == 1
        assert box.run("await servers.app.change()", **options).error.kind == "tool"


def test_the_four_tools(start):
    def price(sku: str) -> float:
        """What one costs."""
        return 2.5

    box = start(price)
    names = [each["name"] for each in box.tool_definitions()]
    assert names == ["execute_code", "search_tools", "get_tool_info", "list_mcp_tools"]
    assert "execute_code" in box.instructions()
    found = box.call_tool("search_tools", {"query": "costs", "detail": "full"})
    assert "What one costs.\nargs: {sku: string}\nreturns: number" in found.text
    reply = box.call_tool("execute_code", {"code": "await servers.app.price({sku: 'a'})"})
    assert (reply.text, reply.content, reply.is_error) == ("2.5", [{"type": "text", "text": "2.5"}], False)
    assert box.call_tool("execute_code").is_error


def test_threads_share_a_sandbox(start):
    box = start(tool(lambda n: n * 2, name="double", read_only=True))
    with ThreadPoolExecutor(8) as pool:
        values = pool.map(lambda n: box.run("await servers.app.double({n: mcp.input})", input=n).value, range(64))
        assert list(values) == [n * 2 for n in range(64)]
