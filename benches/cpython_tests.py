#!/usr/bin/env python3
"""Runs parts of CPython's own test suite inside the sandbox, and prints the pass rates.

    benches/cpython_tests.py /usr/lib/python3.11/test --reference python3.14

Only tests that pass on the reference interpreter count, which leaves out those that have gone
stale if the suite is older than the language. Tests of CPython's internals skip themselves.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

SUITES = {
    "json": "test.test_json",
    "re": "test.test_re",
    "csv": "test.test_csv",
    "datetime": "test.datetimetester",
    "decimal": "test.test_decimal",
    "collections": "test.test_collections",
    "itertools": "test.test_itertools",
    "asyncio tasks": "test.test_asyncio.test_tasks",
}

# Runs on both sides. It names each test before starting it, so that a trap costs only that test.
DRIVER = """
import asyncio, contextlib, importlib, io, sys, types, unittest
package = sys.modules["test"] = types.ModuleType("test")
package.__path__, package.__file__ = [FOLDER], FOLDER + "/__init__.py"
report, sys.stdout, sys.stderr = sys.stdout, io.StringIO(), io.StringIO()

import test.support.import_helper
# The sandbox's library is all frozen, and the tests of tasks use no socket.
test.support.import_helper.frozen_modules = lambda enabled: contextlib.nullcontext()
test.support.has_socket_support = True
# Suites older than 3.14 ask for this after every asyncio test.
def no_child_watcher(policy):
    raise NotImplementedError
asyncio.events._BaseDefaultEventLoopPolicy.get_child_watcher = no_child_watcher

class Result(unittest.TestResult):
    def startTest(self, test):
        self.verdict = "skipped"
        print("started", test.id(), file=report, flush=True)
    def addSuccess(self, test):
        self.verdict = "passed"
    def addFailure(self, test, error):
        self.verdict = "failed"
    addError = addFailure
    def addSubTest(self, test, subtest, error):
        if error:
            self.verdict = "failed"
    def stopTest(self, test):
        print(self.verdict, test.id(), file=report, flush=True)

def leaves(suite):
    for test in suite:
        yield from leaves(test) if isinstance(test, unittest.TestSuite) else [test]

module = importlib.import_module(MODULE)
tests = leaves(unittest.defaultTestLoader.loadTestsFromModule(module))
if MODULE == "test.test_decimal":  # The rest are the same tests again, for the C module.
    module.init(module.P)
    tests = [test for test in tests if getattr(test, "decimal", None) is module.P]
unittest.TestSuite(test for test in tests if test.id() not in DONE).run(Result())
None
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tests", type=Path, help="the installed `test` package")
    parser.add_argument("--reference", default="python3.14", help="a CPython 3.14")
    parser.add_argument("--wasm-exec", default="wasm-exec")
    parser.add_argument("--only", choices=SUITES, action="append")
    parser.add_argument("--failures", action="store_true", help="name the tests that fail")
    options = parser.parse_args()

    folder = str(options.tests.resolve())
    sandbox = [options.wasm_exec, "run", "--lang", "python", "--dir", f"{folder}:/suite/test", "-"]
    print("| Suite | Passed | Failed | Skipped | Pass rate |\n|---|---|---|---|---|")
    for name in options.only or SUITES:
        expected = verdicts([options.reference, "-I", "-"], folder, SUITES[name], set())
        stale = {test for test, verdict in expected.items() if verdict != "passed"}
        actual = verdicts(sandbox, "/suite/test", SUITES[name], stale)
        # A test that exists only for one of CPython's C modules is not found here at all.
        counted = {test: actual.get(test, "skipped") for test in expected.keys() - stale}
        passed, skipped = (list(counted.values()).count(kind) for kind in ("passed", "skipped"))
        failed = sorted(test for test in counted if counted[test] in ("failed", "started"))
        if not passed:
            raise SystemExit(f"no test of {name} passed: is {folder} CPython's `test` package?")
        rate = passed / (passed + len(failed))
        print(f"| {name} | {passed} | {len(failed)} | {skipped} | {rate:.1%} |", flush=True)
        if options.failures:
            print(*failed, sep="\n")


def verdicts(command: list[str], folder: str, module: str, left_out: set[str]) -> dict[str, str]:
    """Starts the interpreter again after each test that kills it. That test stays `started`."""
    found: dict[str, str] = {}
    while True:
        done = json.dumps(sorted(left_out | found.keys()))
        script = f"FOLDER, MODULE, DONE = {folder!r}, {module!r}, set({done})\n{DRIVER}"
        with tempfile.TemporaryDirectory() as scratch:
            run = subprocess.run(command, input=script, capture_output=True, text=True, cwd=scratch)
        lines = [line.split(" ", 1) for line in run.stdout.splitlines()]
        found |= {test: verdict for verdict, test in lines}
        if not lines or lines[-1][0] != "started":
            return found


if __name__ == "__main__":
    main()
