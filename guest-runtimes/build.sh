#!/usr/bin/env bash
# Rebuilds the committed engines in dist/, with their licence notices and locks.
#
#   guest-runtimes/build.sh [quickjs] [rustpython] [rogue] [--quick]
#
# --quick skips link-time optimisation. See docs/development.md for the toolchain.
set -euo pipefail
export LC_ALL=C
cd "$(dirname "$0")"

engines=() optimise=(-Clto=fat -Ccodegen-units=1)
for argument in "$@"; do
    case $argument in
        quickjs | rustpython | rogue) engines+=("$argument") ;;
        --quick) optimise=() ;;
        *) echo "usage: $0 [quickjs] [rustpython] [rogue] [--quick]" >&2 && exit 2 ;;
    esac
done
[ ${#engines[@]} -gt 0 ] || engines=(quickjs rustpython rogue)

mkdir -p dist
for engine in "${engines[@]}"; do
    crate=$engine/engine
    [[ ! -d $crate/patches ]] || "$crate/patches/apply.sh"
    [[ ! -f $crate/fetch-python.sh ]] || "$crate/fetch-python.sh"
    # The path remapping in toolchain.sh needs the sources to be unpacked already.
    cargo fetch --manifest-path "$crate/Cargo.toml" --target wasm32-wasip2
    # shellcheck source=guest-runtimes/toolchain.sh
    . ./toolchain.sh
    # RustPython's parser declares a newer Rust than it needs.
    cargo rustc --manifest-path "$crate/Cargo.toml" --target-dir "$crate/target" --release \
        --target wasm32-wasip2 --ignore-rust-version -- -Clink-arg=-zstack-size=8388608 "${optimise[@]}"
    zstd -q -f -17 --long=25 "$crate/target/wasm32-wasip2/release/${engine}_engine.wasm" -o "dist/$engine.wasm.zst"
    chmod 644 "dist/$engine.wasm.zst"
    python3 notices.py "$crate/Cargo.toml" >"dist/$engine.licenses.txt"
    {
        find "$crate" ../wit -name target -prune -o -type f -print | sort
        printf '%s\n' build.sh toolchain.sh "dist/$engine.wasm.zst"
    } | xargs sha256sum >"dist/$engine.lock"
done
