#!/usr/bin/env python3
"""Runs parts of CPython's own test suite inside the sandbox, and prints the pass rates.

    benches/cpython_tests.py /usr/lib/python3.13/test --reference python3.14

Only tests that pass on the reference interpreter count, which leaves out those that have gone
stale if the suite is older than the language. Tests of CPython's internals skip themselves.
"""

import argparse
import json
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

# The 25 modules and types that data work uses most.
NAMES = """
    base64 bisect bytes collections csv dataclasses datetime decimal dict fractions functools heapq
    itertools json list math re set sqlite3 statistics str string strptime textwrap urllib.parse
"""
SUITES = {name: f"test.test_{name}" for name in NAMES.split()}
SUITES |= {"datetime": "test.datetimetester", "urllib.parse": "test.test_urlparse"}

# A test's verdict, and the traceback or the reason for skipping it.
Results = dict[str, tuple[str, str]]

# Runs on both sides. It names each test before starting it, so that a trap costs only that test.
DRIVER = """
import contextlib, importlib, io, json, sys, types, unittest
package = sys.modules["test"] = types.ModuleType("test")
package.__path__, package.__file__ = [FOLDER], FOLDER + "/__init__.py"
# Or else `unittest` would put it first, with whatever older library is in it.
sys.path.append(FOLDER.rpartition("/")[0])
report, sys.stdout, sys.stderr = sys.stdout, io.StringIO(), io.StringIO()

import test.support.import_helper
# The sandbox's library is all frozen.
test.support.import_helper.frozen_modules = lambda enabled: contextlib.nullcontext()
# As `python -m test` does, leave out the tests that take minutes or gigabytes.
test.support.use_resources = []

def say(test, verdict, detail):
    print(json.dumps([test.id(), verdict, detail[-1500:]]), file=report, flush=True)

class Result(unittest.TestResult):
    def startTest(self, test):
        self.verdict = "skipped", ""
        say(test, "started", "")
    def addSuccess(self, test):
        self.verdict = "passed", ""
    def addSkip(self, test, reason):
        if self.verdict[0] != "failed":
            self.verdict = "skipped", reason
    def addFailure(self, test, error):
        self.verdict = "failed", self._exc_info_to_string(error, test)
    addError = addFailure
    def addSubTest(self, test, subtest, error):
        if error and self.verdict[0] != "failed":
            self.addFailure(test, error)
    def stopTest(self, test):
        say(test, *self.verdict)

def leaves(suite):
    for test in suite:
        yield from leaves(test) if isinstance(test, unittest.TestSuite) else [test]

if MODULE == "test.test_bytes":  # It would not load. Tests that use this fail on both sides.
    sys.modules["_testlimitedcapi"] = types.ModuleType("_testlimitedcapi")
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
    parser.add_argument("--failures", action="store_true", help="show the tests that fail")
    parser.add_argument("--keep", type=Path, help="a folder for results: passes are not run again")
    options = parser.parse_args()

    print("| Suite | Passed | Failed | Skipped | Pass rate |\n|---|---|---|---|---|")
    total: Counter[str] = Counter()
    for name in options.only or SUITES:
        results = measure(name, options)
        counts = Counter(verdict for verdict, _ in results.values())
        total += counts
        print_row(name, counts)
        for test, (verdict, detail) in sorted(results.items()):
            if options.failures and verdict == "failed":
                print(f"\n{test}\n{detail}")
    print_row("All", total)


def print_row(name: str, counts: Counter[str]) -> None:
    passed, failed, skipped = counts["passed"], counts["failed"], counts["skipped"]
    rate = passed / ((passed + failed) or 1)
    print(f"| {name} | {passed} | {failed} | {skipped} | {rate:.1%} |", flush=True)


def measure(name: str, options: argparse.Namespace) -> Results:
    """The sandbox's results for the tests that the reference passes."""
    folder, module = str(options.tests.resolve()), SUITES[name]
    kept = options.keep and options.keep / f"{name}.json"
    if kept and kept.exists():
        expected, actual = json.loads(kept.read_text())
    else:
        expected, actual = run([options.reference, "-I", "-"], folder, module, set()), {}
    counted = {test for test, (verdict, _) in expected.items() if verdict == "passed"}
    if not counted:
        raise SystemExit(f"no test of {name} passed: is {folder} CPython's `test` package?")

    sandbox = [options.wasm_exec, "run", "--lang", "python", "--dir", f"{folder}:/suite/test"]
    sandbox += ["--timeout", "15m", "-"]
    passed = {test for test, (verdict, _) in actual.items() if verdict == "passed"}
    actual |= run(sandbox, "/suite/test", module, expected.keys() - counted | passed)
    if kept:
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps([expected, actual]))
    # A test that exists only for one of CPython's C modules is not found here at all.
    missing = ("skipped", "not found") if actual else ("failed", "the suite did not load")
    return {test: actual.get(test, missing) for test in counted}


def run(command: list[str], folder: str, module: str, left_out: set[str]) -> Results:
    """Starts the interpreter again after each test that kills it."""
    found: Results = {}
    while True:
        done = json.dumps(sorted(left_out | found.keys()))
        script = f"FOLDER, MODULE, DONE = {folder!r}, {module!r}, set({done})\n{DRIVER}"
        with tempfile.TemporaryDirectory() as scratch:
            ran = subprocess.run(command, input=script, capture_output=True, text=True, cwd=scratch)
        lines = [json.loads(line) for line in ran.stdout.splitlines() if line.startswith('["')]
        found |= {test: (verdict, detail) for test, verdict, detail in lines}
        if not lines or lines[-1][1] != "started":
            return found
        found[lines[-1][0]] = "failed", ran.stderr[-1500:]


if __name__ == "__main__":
    main()
