#!/usr/bin/env bash
# Lints and type-checks the dashboard. Installs its tools into .tools/ on first use.
# Arguments go to Biome: `--write` applies its formatting.
set -euo pipefail
cd "$(dirname "$0")"

tools=../../../../.tools/javascript-lint
npm install --prefix $tools --silent --no-save typescript@7.1.2 @biomejs/biome@2.6.11

$tools/node_modules/.bin/biome check --error-on-warnings "$@"
$tools/node_modules/.bin/tsc
