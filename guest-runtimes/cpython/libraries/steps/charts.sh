# shellcheck shell=bash disable=SC2154
# Pillow, matplotlib and the libraries under them.

build_freetype() {
    unpack freetype
    # On Linux it would read fonts with mmap.
    cmake_install . -DCMAKE_SYSTEM_NAME=Generic -DFT_DISABLE_{BROTLI,BZIP2,HARFBUZZ,PNG,ZLIB}=ON
}

build_jpeg() {
    unpack jpeg
    cmake_configure . -DENABLE_SHARED=OFF -DWITH_{SIMD,TURBOJPEG}=OFF -DCMAKE_POLICY_VERSION_MINIMUM=3.5
    ninja -C build -j"$jobs" jpeg-static
    cp build/libjpeg.a "$sysroot/lib"
    cp build/jconfig.h {jerror,jmorecfg,jpeglib}.h "$headers"
}

build_qhull() {
    unpack qhull
    archive "$sysroot/lib/libqhull_r.a" -Os src/libqhull_r/*.c
    mkdir -p "$headers/libqhull_r"
    cp src/libqhull_r/*.h "$headers/libqhull_r"
}

build_pillow() {
    unpack pillow
    local name version
    version=$(sed -n 's/^__version__ = //p' src/PIL/_version.py)
    rm -rf "$out/lib/libpy-pillow.a" "$work/stage/pillow"
    plain_module pillow PIL._imaging -DHAVE_LIB{JPEG,Z} -DPILLOW_VERSION="$version" \
        src/{_imaging,decode,display,encode,map,outline,path}.c src/libImaging/*.c
    for name in ft math morph; do
        plain_module pillow "PIL._imaging$name" -I"$sysroot/include/freetype2" "src/_imaging$name.c" src/libImaging/Mode.c
    done
    stage_metadata pillow
    cp -r src/PIL "$work/stage/pillow"
}

build_kiwisolver() {
    unpack kiwisolver
    rm -rf "$out/lib/libpy-kiwisolver.a" "$work/stage/kiwisolver"
    CC=$CXX plain_module kiwisolver kiwisolver._cext -I. -I"$(python -c 'import cppy; print(cppy.get_include())')" \
        py/src/*.cpp
    stage_metadata kiwisolver
    cp -r py/kiwisolver "$work/stage/kiwisolver"
}

build_contourpy() {
    unpack contourpy
    meson_package contourpy '^$' -Doptimization=s -Dwerror=false
}

build_matplotlib() {
    unpack matplotlib
    meson_package matplotlib '/tests/|_tkagg\.cpython' -Doptimization=s -Dsystem-{freetype,qhull}=true \
        -DrcParams-backend=agg
}

# Adds a module to a package's archive. Further arguments are its sources and the compiler's flags.
plain_module() {
    local package=$1 module=$2
    shift 2
    archive module.a -Os -I"$out/include" "$@"
    python "$here/extensions.py" module "$module" "$out/lib/libpy-$package.a" --whole-archive module.a
}
