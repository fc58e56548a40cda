#!/usr/bin/env bash
# Unpacks the packages in requirements.txt into target/python, from where the engine freezes them.
set -euo pipefail
cd "$(dirname "$0")"
cmp --silent requirements.txt target/python/requirements.txt && exit
rm -rf target/python
python3 -m pip install --quiet --disable-pip-version-check --require-hashes --no-deps --no-compile \
    --only-binary :all: --platform manylinux2014_x86_64 --python-version 3.14 \
    --target target/python --requirement requirements.txt
cp requirements.txt target/python
