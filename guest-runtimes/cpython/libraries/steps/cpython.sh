# shellcheck shell=bash disable=SC2154
# CPython and the C libraries of its standard modules.

headers=$sysroot/include/wasm32-wasip2

build_zlib() {
    unpack zlib
    archive "$sysroot/lib/libz.a" -O2 -DHAVE_UNISTD_H {adler32,compress,crc32,deflate,inf*,trees,uncompr,zutil}.c
    cp zlib.h zconf.h "$headers"
}

build_bzip2() {
    unpack bzip2
    archive "$sysroot/lib/libbz2.a" -O2 {blocksort,bzlib,compress,crctable,decompress,huffman,randtable}.c
    cp bzlib.h "$headers"
}

build_xz() {
    unpack xz
    ./configure --host=wasm32-wasi --prefix="$sysroot" --includedir="$headers" --disable-shared --disable-threads \
        --disable-nls --disable-sandbox --disable-dependency-tracking CFLAGS=-Os
    make -j"$jobs" -C src/liblzma install
}

# The same source and options as in the RustPython engine, so that a query means the same on both.
build_sqlite() {
    unpack sqlite
    archive "$sysroot/lib/libsqlite3.a" -Os -DSQLITE_THREADSAFE=0 -DSQLITE_TEMP_STORE=3 -DSQLITE_DEFAULT_MEMSTATUS=0 \
        -DSQLITE_ENABLE_{API_ARMOR,COLUMN_METADATA,FTS5,MATH_FUNCTIONS,STAT4} -DSQLITE_SOUNDEX -DSQLITE_USE_URI \
        -DHAVE_{ISNAN,LOCALTIME_R,USLEEP} sqlite3/sqlite3.c
    cp sqlite3/sqlite3.h "$headers"
}

build_cpython() {
    unpack cpython
    cp -u "$here/support/cpython/Setup.local" Modules
    [[ -f Makefile ]] || CONFIG_SITE="Tools/wasm/config.site-wasm32-wasi $here/support/cpython/config.site" ./configure \
        --host=wasm32-wasip2 --build="$(./config.guess)" --prefix=/engine --with-build-python="$work/venv/bin/python" \
        --with-pymalloc --without-mimalloc --without-computed-gotos --disable-test-modules --with-pkg-config=no \
        OPT="-O2 -DNDEBUG"
    make -j"$jobs" libpython3.13.a Modules/{_decimal/libmpdec/libmpdec,expat/libexpat,_hacl/libHacl_Hash_SHA2}.a pybuilddir.txt
    cp libpython3.13.a Modules/*/lib*.a Modules/_decimal/libmpdec/libmpdec.a "$out/lib"
    mkdir -p "$out/include"
    cp -a Include/* pyconfig.h "$out/include"
}
