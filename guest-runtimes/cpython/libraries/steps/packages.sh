# shellcheck shell=bash disable=SC2154
# numpy, pandas and PyYAML. Each package leaves its modules in $out/lib/libpy-NAME.a and its other files in $work/stage/NAME.

build_numpy() {
    unpack numpy
    # numpy needs its own fork of Meson.
    meson=$PWD/vendored-meson/meson/meson.py meson_package numpy '_tests\.|_simd\.|lapack_lite|/tests/|\.a$' \
        -Doptimization=2 -D{blas,lapack}=none -Dcpu-{baseline,dispatch}=none -Ddisable-{svml,highway,intel-sort,threading}=true \
        -D{c,cpp}_args="-I$here/support/numpy"

    # Later packages import numpy only to find its headers, which must be these and not a native build's.
    rm -rf "$work/headers"
    mkdir -p "$work/headers/numpy"
    cp -a "$work"/stage/numpy/numpy/{*.pxd,_core/include} "$work/headers/numpy"
    echo "def get_include(): return '$work/headers/numpy/include'" >"$work/headers/numpy/__init__.py"
}

build_pandas() {
    unpack pandas
    meson_package pandas '/tests$' -Doptimization=s
}

# Only its Python part, for which there is no wheel.
build_pyyaml() {
    unpack pyyaml
    rm -rf "$work/stage/pyyaml"
    stage_metadata pyyaml
    cp -r lib/yaml "$work/stage/pyyaml"
}

# Builds the Meson project in this folder, but for the files that match a pattern. Further arguments go to Meson.
meson_package() {
    local name=$1 unwanted=$2
    shift 2
    cat >cross.ini <<END
[binaries]
c = ['$CC', '-I$out/include']
cpp = ['$CXX', '-I$out/include']
ar = '$AR'
pkg-config = 'pkg-config'
python = '$work/venv/bin/python'
[properties]
longdouble_format = 'IEEE_QUAD_LE'
needs_exe_wrapper = true
pkg_config_libdir = '$PKG_CONFIG_LIBDIR'
[host_machine]
system = 'wasi'
cpu_family = 'wasm32'
cpu = 'wasm32'
endian = 'little'
END
    export PYTHONPATH=$work/headers
    [[ -f build/build.ninja ]] || env -u CC -u CXX -u AR python "${meson:-$work/venv/bin/meson}" setup build \
        --cross-file cross.ini --wrap-mode nodownload -Ddebug=false -Db_ndebug=true -Db_lto=false "$@"
    rm -rf "$work/stage/$name"
    python "$here/extensions.py" meson "$PWD/build" "$out/lib/libpy-$name.a" "$work/stage/$name" "$unwanted"
    stage_metadata "$name"
}

stage_metadata() {
    local folder
    folder=$work/stage/$1/$1-$(sed -n '0,/^Version: /s/^Version: //p' PKG-INFO).dist-info
    mkdir -p "$folder"
    cp PKG-INFO "$folder/METADATA"
}
