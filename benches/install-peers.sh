#!/usr/bin/env bash
# Installs what `peers.py` compares against into the given folder. Needs micromamba. Safe to run again.
set -euo pipefail

recipe=$(cksum <"$0")
mkdir -p "$1"
cd "$1"
[[ -f installed && $(<installed) == "$recipe" ]] && exit

rm -rf conda venv
micromamba create --quiet --yes --prefix "$PWD/conda" --override-channels --channel conda-forge \
    deno=2.8.0 nodejs=24 python=3.14.8
export PATH=$PWD/conda/bin:$PATH

python3 -m venv venv
venv/bin/pip install --quiet --disable-pip-version-check \
    'fastmcp[code-mode]==4.2.10' mcp==2.4.1 pydantic-monty==1.7.0 pyeryx==0.11.0 quickjs-rs==0.2.6 \
    toolplane==0.5.2 wasmtime==51.0.0

echo '{"private": true}' >package.json
npm install --save-exact --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel=error \
    @modelcontextprotocol/server-everything@2026.8.31

echo "$recipe" >installed
