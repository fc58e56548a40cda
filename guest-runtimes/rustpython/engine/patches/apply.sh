#!/usr/bin/env bash
# Puts a changed copy of each crate named here into ../target/patched, where Cargo.toml looks for it.
# A crate's folder holds the files that we add, and `changes.patch` for its own.
set -euo pipefail
cd "$(dirname "$0")"
patches=$PWD
mkdir -p ../target/patched
cd ../target/patched

for folder in "$patches"/*/; do
    release=$(basename "$folder")
    # Asked outside the workspace, this downloads and unpacks the published crate.
    (cd / && cargo info --quiet "${release%-*}@${release##*-}" >/dev/null)
    published=("${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"$release")
    rm -rf staged
    cp -R "${published[0]}" staged
    cp -R "$folder". staged
    patch --silent --strip=1 --directory=staged --input=changes.patch
    # Cargo compiles again whatever has a new date.
    if ! diff --brief --recursive staged "$release" &>/dev/null; then
        rm -rf "$release"
        mv staged "$release"
    fi
done
rm -rf staged
