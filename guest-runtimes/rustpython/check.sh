#!/usr/bin/env bash
# Lints and type-checks the Python prelude. Installs its tools into .tools/ on first use.
set -euo pipefail
cd "$(dirname "$0")"

tools=../../.tools/python-lint
[ -x $tools/bin/pip ] || python3 -m venv $tools
$tools/bin/pip install --quiet --disable-pip-version-check ruff==0.17.8 mypy==2.5.0

$tools/bin/ruff check prelude
$tools/bin/ruff format --check prelude
$tools/bin/mypy
