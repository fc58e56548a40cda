#!/usr/bin/env bash
# Rebuilds the committed engines in dist/, with their licence notices and locks.
#
#   guest-runtimes/build.sh [quickjs] [rustpython] [cpython] [rogue] [--quick]
#
# --quick skips link-time optimisation. See docs/development.md for the toolchain.
set -euo pipefail
export LC_ALL=C
cd "$(dirname "$0")"

engines=() optimise=(-Clto=fat -Ccodegen-units=1)
for argument in "$@"; do
    case $argument in
        quickjs | rustpython | cpython | rogue) engines+=("$argument") ;;
        --quick) optimise=() ;;
        *) echo "usage: $0 [quickjs] [rustpython] [cpython] [rogue] [--quick]" >&2 && exit 2 ;;
    esac
done
[ ${#engines[@]} -gt 0 ] || engines=(quickjs rustpython cpython rogue)

# CPython, numpy and the rest: static libraries, and the files that the guest sees in /engine.
libraries=cpython/target/out

build_libraries() {
    local argument
    cpython/libraries/build.sh
    link+=(-L "native=$PWD/$libraries/lib" -Clink-arg=--wrap=write)
    while read -r argument; do
        # As libraries of the crate they come before libc, parts of which they replace.
        link+=(-l "static=${argument#-l}")
    done <"$libraries/link-args.txt"
    # Cargo cannot tell that a library has changed.
    touch cpython/engine/src/lib.rs
}

pack_files() {
    find "$libraries/files" -mindepth 1 -printf '%P\n' | sort |
        tar --create --directory "$libraries/files" --no-recursion --files-from - --format=gnu \
            --mtime=@0 --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX --hard-dereference --dereference |
        zstd -q -f -17 --long=25 -o dist/cpython.files.tar.zst
}

mkdir -p dist
for engine in "${engines[@]}"; do
    crate=$engine/engine link=(-Clink-arg=-zstack-size=8388608)
    inputs=("$crate" ../wit) outputs=("dist/$engine.wasm.zst")
    [[ $engine != *python ]] || inputs+=(python/common)
    [[ $engine != cpython ]] || build_libraries
    [[ ! -d $crate/patches ]] || "$crate/patches/apply.sh"
    [[ ! -f $crate/fetch-python.sh ]] || "$crate/fetch-python.sh"
    # The path remapping in toolchain.sh needs the sources to be unpacked already.
    cargo fetch --manifest-path "$crate/Cargo.toml" --target wasm32-wasip2
    # shellcheck source=guest-runtimes/toolchain.sh
    . ./toolchain.sh
    # RustPython's parser declares a newer Rust than it needs.
    cargo rustc --manifest-path "$crate/Cargo.toml" --target-dir "$crate/target" --release \
        --target wasm32-wasip2 --ignore-rust-version -- "${link[@]}" "${optimise[@]}"
    zstd -q -f -17 --long=25 "$crate/target/wasm32-wasip2/release/${engine}_engine.wasm" -o "dist/$engine.wasm.zst"
    python3 notices.py "$crate/Cargo.toml" >"dist/$engine.licenses.txt"
    if [[ $engine == cpython ]]; then
        pack_files
        cat "$libraries/licenses.txt" >>dist/cpython.licenses.txt
        inputs+=(cpython/libraries) outputs+=(dist/cpython.files.tar.zst)
    fi
    chmod 644 "${outputs[@]}"
    {
        find "${inputs[@]}" \( -name target -o -name __pycache__ \) -prune -o -type f -print | sort
        printf '%s\n' build.sh toolchain.sh "${outputs[@]}"
    } | xargs sha256sum >"dist/$engine.lock"
done
