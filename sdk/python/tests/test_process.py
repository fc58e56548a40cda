import gc
import os
import signal
import subprocess
import sys
import textwrap
import time
import uuid

import pytest
from wasm_exec import Sandbox, SandboxDied, SandboxError

on_unix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and fork")


def child_of(box):
    return box._client._link._child.process


def application(code):
    code = "import os, time\nfrom wasm_exec import *\n" + textwrap.dedent(code)
    return subprocess.Popen([sys.executable, "-uc", code], stdout=subprocess.PIPE, text=True, start_new_session=True)


def test_a_dead_child_fails_its_run_and_is_replaced(start):
    paid = []

    def pay(invoice: int) -> None:
        paid.append(invoice)
        if invoice == 2:
            child_of(box).kill()
            child_of(box).wait()

    box, script = start(pay), "for (const invoice of [1, 2, 3]) await servers.app.pay({invoice})"
    box.run("globalThis.kept = 7", session="s")
    with pytest.raises(SandboxDied):
        box.run(script)
    assert (box.run("kept", session="s").value, paid) == (7, [1, 2])
    [run] = box.interrupted()
    assert box.run(script, resume=run.resume, done=[run.unsettled[0].number]).ok
    assert paid == [1, 2, 3]


def test_a_child_that_dies_while_idle_fails_nothing_unless_its_config_has_gone(start, tmp_path):
    config = tmp_path / "mcp.json"
    config.write_text('{"mcpServers": {}}')
    box = start(config=config)
    child_of(box).kill()
    child_of(box).wait()
    assert box.run("1").value == 1
    config.unlink()
    child_of(box).kill()
    child_of(box).wait()
    with pytest.raises(SandboxError, match=r"mcp\.json"):
        box.run("1")


def test_a_run_that_ctrl_c_ended_can_be_resumed_after_a_restart():
    paid, name = [], uuid.uuid4().hex

    def pay(invoice: int) -> None:
        paid.append(invoice)
        if invoice == 2:
            raise KeyboardInterrupt

    script = "for (const invoice of [1, 2, 3]) await servers.app.pay({invoice})"
    with pytest.raises(KeyboardInterrupt), Sandbox({"app": [pay]}, name=name) as box:
        box.run(script)
    with Sandbox({"app": [pay]}, name=name) as box:
        [run] = box.interrupted()
        assert box.run(script, resume=run.resume, done=[run.unsettled[0].number]).ok
    assert paid == [1, 2, 3]


def test_a_run_whose_report_was_lost_is_listed_at_once():
    def pay() -> None:
        raise KeyboardInterrupt

    with Sandbox({"app": [pay]}) as box:
        with pytest.raises(KeyboardInterrupt):
            box.run("await servers.app.pay()")
        runs = box.interrupted()
    assert [call.tool for run in runs for call in run.unsettled] == ["pay"]


def test_a_missing_binary_is_named(tmp_path):
    with pytest.raises(SandboxError, match="absent"):
        Sandbox(binary=tmp_path / "absent")


def test_a_forgotten_sandbox_ends_its_child():
    child = child_of(Sandbox())
    gc.collect()
    assert child.poll() == 0


@on_unix
def test_ctrl_c_cancels_the_run_and_spares_the_child():
    with application("""
        with Sandbox(config={"wasmExec": {"limits": {"maxRuns": 1}}}) as box:
            child = box.pid
            try:
                box.run("console.log('ready'); await new Promise(r => setTimeout(r, 1e5))", on_output=print)
            except KeyboardInterrupt:
                print(box.run("1 + 1").value, box.pid == child)
    """) as process:
        process.stdout.readline()
        os.killpg(process.pid, signal.SIGINT)
        assert process.communicate(timeout=30)[0] == "2 True\n"


@on_unix
def test_the_child_ends_when_its_parent_is_killed():
    with application("""
        box = Sandbox()
        box.run("console.log(1); for (;;);", on_output=lambda _: print(box.pid))
    """) as process:
        child = process.stdout.readline().strip()
        process.kill()
    deadline = time.monotonic() + 20
    while subprocess.run(["ps", "-o", "stat=", "-p", child], capture_output=True).stdout.strip()[:1] not in b"Z":
        assert time.monotonic() < deadline
        time.sleep(0.1)


@on_unix
def test_a_fork_gets_a_child_of_its_own():
    with application("""
        async def pid():
            return os.getpid()

        box = Sandbox({"app": [pid]})
        check = lambda: print(box.run("await servers.app.pid()").value == os.getpid())
        check()
        child = box.pid
        if os.fork():
            os.wait()
            print(box.pid == child)
        check()
    """) as process:
        assert process.communicate(timeout=30)[0].split() == ["True"] * 4
