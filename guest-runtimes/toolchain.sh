# shellcheck shell=bash
# The environment in which the engines are compiled. Source it before running cargo on one.

wasi_headers=${WASI_HEADERS:-/usr/include/wasm32-wasi}
export CC_wasm32_wasip2=${CC_wasm32_wasip2:-clang-19}
export AR_wasm32_wasip2=${AR_wasm32_wasip2:-llvm-ar-19}
export RQUICKJS_SYS_NO_WASI_SDK=1
export SOURCE_DATE_EPOCH=0

# Panic messages carry source paths. Remapped, they are the same on every machine, and so is fuel.
rust_remaps="" c_remaps=""
for registry in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*; do
    rust_remaps+=" --remap-path-prefix=$registry=/crates"
    c_remaps+=" -ffile-prefix-map=$registry=/crates"
done
export CFLAGS_wasm32_wasip2="-isystem $wasi_headers -msimd128 -mbulk-memory$c_remaps"
# Bitcode lets the last step choose LTO without compiling the dependencies again.
export CARGO_TARGET_WASM32_WASIP2_RUSTFLAGS="-Ctarget-feature=+simd128 -Cembed-bitcode=yes$rust_remaps"

# SQLite as CPython builds it (math functions, foreign keys off), with temporary tables in memory.
export LIBSQLITE3_FLAGS="-DSQLITE_ENABLE_MATH_FUNCTIONS -USQLITE_DEFAULT_FOREIGN_KEYS -DSQLITE_TEMP_STORE=3 \
-DSQLITE_DEFAULT_MEMSTATUS=0 -USQLITE_ENABLE_FTS3 -USQLITE_ENABLE_RTREE -USQLITE_ENABLE_DBSTAT_VTAB"

# Describes the CPython that is linked in, so that pyo3 does not look for one on this machine.
PYO3_CONFIG_FILE=$(realpath "$(dirname "${BASH_SOURCE[0]}")/cpython/engine/pyo3.config")
export PYO3_CONFIG_FILE
