#!/usr/bin/env bash
# Builds CPython and its packages as static wasm32 libraries, into ../target/out. See docs/development.md.
#
#   guest-runtimes/cpython/libraries/build.sh [STEP...]
#
# Without arguments it runs the steps from the first that is unfinished or has changed. With them it runs only those.
# A step is its function in steps/, its line in sources.txt, patches/STEP and support/STEP.
# After a change to anything else, or to a compiler's flags, remove ../target.
set -euo pipefail
shopt -s nullglob inherit_errexit
here=$(cd "$(dirname "$0")" && pwd)
work=$(dirname "$here")/target
sysroot=$work/sysroot out=$work/out jobs=${JOBS:-$(nproc)}
export JOBS=$jobs LC_ALL=C.UTF-8 SOURCE_DATE_EPOCH=0 PYTHONHASHSEED=0 PATH=$work/bin:$work/venv/bin:$PATH
export CC=wasi-cc CXX=wasi-c++ AR=llvm-ar-22 RANLIB=llvm-ranlib-22 PKG_CONFIG_LIBDIR=$sysroot/lib/pkgconfig
mkdir -p "$work"/{bin,done,downloads,logs} "$out/lib"

# shellcheck source=guest-runtimes/cpython/libraries/sources.sh
. "$here/sources.sh"
for file in "$here"/steps/*.sh; do
    # shellcheck source=/dev/null
    . "$file"
done

steps=(tools sysroot zlib bzip2 xz sqlite cpython cxx numpy pandas pyyaml
    freetype jpeg qhull pillow kiwisolver contourpy matplotlib link files)
for step in "$@"; do
    [[ " ${steps[*]} " == *" $step "* ]] || { echo "error: \`$step\` is not one of: ${steps[*]}" >&2 && exit 2; }
done

state=""
for step in "${steps[@]}"; do
    state=$({
        echo "$state"
        declare -f "build_$step"
        sed -n "/^$step /p" "$here/sources.txt"
        cat /dev/null "$here"/{patches,support}/"$step"/*
    } | sha256sum)
    if (($#)); then
        [[ " $* " == *" $step "* ]] || continue
    elif [[ -f $work/done/$step && $(<"$work/done/$step") == "$state" ]]; then
        continue
    fi
    echo "$step"
    rm -f "$work/done/$step"
    trap 'tail -n 30 "$work/logs/$step.log"; echo "error: $step failed: see $work/logs/$step.log"' EXIT
    ("build_$step") >"$work/logs/$step.log" 2>&1
    trap - EXIT
    echo "$state" >"$work/done/$step"
done
