# shellcheck shell=bash disable=SC2154
# What the engine is made from: the archives and their order, and the files that a script sees in /engine.

build_link() {
    local name library
    cd "$work" || return
    python "$here/extensions.py" register "$out"/lib/libpy-*.a >register.c
    archive "$out/lib/libregister.a" -I"$out/include" register.c

    # Rust's libc aborts when it has to print or parse a long double, so Debian's functions must be found first.
    for name in c-printscan-long-double z bz2 lzma sqlite3 freetype jpeg qhull_r c++ c++abi unwind setjmp \
        wasi-emulated-{getpid,process-clocks,signal}; do
        find "$sysroot/lib" -name "lib$name.a" -exec cp {} "$out/lib" \;
    done
    cp "$sysroot"/clang/lib/*/libclang_rt.builtins.a "$out/lib"
    for library in "$out"/lib/*.a; do
        name=$(basename "$library" .a)
        echo "-l${name#lib}"
    done >"$out/link-args.txt"
}

build_files() {
    local tree=$work/files stdlib=$work/files/lib/python3.13 package
    rm -rf "$tree"
    mkdir -p "$tree/lib"
    cp -r "$work/src/cpython/Lib" "$stdlib"
    sed "s|$work/||g; s|$here/||g" "$work"/src/cpython/build/lib.*/_sysconfigdata_*.py >"$stdlib/_sysconfigdata__wasi_wasm32-wasi.py"
    for package in "$work"/stage/*; do cp -r "$package"/* "$stdlib/site-packages"; done
    python -m pip install --no-compile --no-deps --require-hashes --target "$stdlib/site-packages" \
        --platform any --only-binary :all: -r "$here/support/files/requirements.txt"
    licenses "$stdlib/site-packages" >"$out/licenses.txt"

    cd "$stdlib" || return
    grep -v '^#' "$here/support/files/unwanted.txt" | while read -r pattern; do
        [[ -z $pattern ]] || find . -path "./$pattern" -prune -exec rm -r {} +
    done
    # The build's own paths are in the reports of how each package was built.
    find . \( -name __config__.py -o -name _build_config.py \) -exec sed -i "s|$work/||g; s|$here/||g" {} +
    python -m compileall -q -j"$jobs" --invalidation-mode unchecked-hash -s "$tree" -p /engine "$stdlib"
    if grep -rlF "$(dirname "$here")" "$tree" "$out/lib"; then
        echo "These files hold a path of this machine." && return 1
    fi
    rm -rf "$out/files"
    mv "$tree" "$out/files"
}

licenses() {
    local file numpy
    mapfile -t numpy < <(sed -n "s|^License-File: |$work/src/numpy/|p" "$work/src/numpy/PKG-INFO")
    for file in "$work"/src/{cpython/{LICENSE,Doc/license.rst},zlib/LICENSE,bzip2/LICENSE,xz/COPYING.0BSD} \
        "$work"/src/{wasi-libc/usr/share/doc/wasi-libc/copyright,llvm/libcxx/LICENSE.TXT} \
        "$work"/src/{freetype/{LICENSE.TXT,docs/FTL.TXT},jpeg/{LICENSE.md,README.ijg},qhull/COPYING.txt} \
        "$work"/src/{pandas,pyyaml,pillow,kiwisolver,contourpy}/LICENSE "$work"/src/pandas/LICENSES/* \
        "$work"/src/pandas/subprojects/fast_float*/LICENSE-MIT "${numpy[@]}" \
        "$work"/src/matplotlib/{LICENSE/*,extern/agg24-svn/src/copying,lib/matplotlib/mpl-data/fonts/ttf/LICENSE*} \
        "$work"/venv/lib/*/site-packages/{cppy,pybind11}-*.dist-info/{licenses/,}{LICENSE,COPYING}* \
        "$1"/*.dist-info/{licenses/,}LICENSE*; do
        printf '\n==== %s\n\n' "$(sed -E 's,.*/(src|site-packages)/([^/]+/),\2,' <<<"$file")"
        cat "$file"
    done
    printf '\n==== SQLite\n\nSQLite is in the public domain.\n'
}
