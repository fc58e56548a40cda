# shellcheck shell=bash disable=SC2154
# The native tools, the compiler's sysroot and the C++ runtime.

build_tools() {
    "${PYTHON:-python3.13}" -m venv --clear "$work/venv"
    python -m pip install --only-binary :all: --no-deps -r "$here/support/tools/requirements.txt"
}

# Debian's headers over Rust's own libc, which is the one that the engine is linked with.
build_sysroot() {
    local debian=$work/src/wasi-libc lib=$sysroot/lib/wasm32-wasip2 resources flags
    mkdir -p "$debian" "$sysroot/include" "$lib" "$sysroot/lib/pkgconfig"
    dpkg-deb -x "$(fetch wasi-libc)" "$debian"
    cp -r "$debian/usr/include/wasm32-wasip2" "$sysroot/include"
    cp "$(rustc --print sysroot)"/lib/rustlib/wasm32-wasip2/lib/self-contained/* "$lib"
    cp "$debian"/usr/lib/wasm32-wasip2/lib{m,setjmp,c-printscan-long-double,wasi-emulated-{signal,getpid}}.a "$lib"
    # Debian keeps the compiler's own library only where the older name of the target leads.
    resources=$(clang-22 -print-resource-dir)
    mkdir -p "$sysroot/clang/lib/wasm32-unknown-wasip2"
    ln -sfn "$resources/include" "$sysroot/clang/include"
    cp "$resources"/lib/wasi/*builtins-wasm32.a "$sysroot/clang/lib/wasm32-unknown-wasip2/libclang_rt.builtins.a"

    flags="--target=wasm32-wasip2 --sysroot=$sysroot -msimd128 -ffile-prefix-map=$work/src/= \
-ffile-prefix-map=$work/= -ffile-prefix-map=$here/= -D_WASI_EMULATED_SIGNAL -D_WASI_EMULATED_GETPID \
-D_WASI_EMULATED_PROCESS_CLOCKS -mllvm -wasm-enable-sjlj -mllvm -wasm-use-legacy-eh=false \
-fuse-ld=$(command -v wasm-ld-22) -resource-dir=$sysroot/clang -L$sysroot/lib -Qunused-arguments"
    printf '#!/bin/sh\nexec clang-22 %s "$@" -fno-PIC\n' "$flags" >"$work/bin/wasi-cc"
    printf '#!/bin/sh\nexec clang++-22 %s -fwasm-exceptions -D_WASI_EMULATED_PTHREAD "$@" -fno-PIC\n' "$flags" >"$work/bin/wasi-c++"
    chmod +x "$work"/bin/wasi-*

    cd "$lib" || return
    archive libwasi-emulated-process-clocks.a -O2 "$here/support/sysroot/process_clocks.c"
}

# Compiles the C and C++ files among the arguments into an archive. The other arguments are the compiler's.
archive() {
    local target=$1 objects argument flags=() sources=()
    shift
    for argument in "$@"; do
        case $argument in
            *.c | *.cpp | *.s) sources+=("$argument") ;;
            *) flags+=("$argument") ;;
        esac
    done
    objects=$(mktemp -d -p "$work")
    for argument in "${sources[@]}"; do
        printf '%s\0' "$argument" -o "$objects/$(basename "$argument").o"
    done | xargs -0 -n 3 -P "$jobs" "$CC" -c -DNDEBUG "${flags[@]}"
    rm -f "$target"
    "$AR" rcs "$target" "$objects"/*.o
    rm -r "$objects"
}

# Debian's C++ library for WebAssembly cannot throw.
build_cxx() {
    unpack llvm --wildcards --no-wildcards-match-slash '*/'{cmake,libc,libcxx,libcxxabi,libunwind,runtimes,llvm/cmake} \
        --wildcards-match-slash --exclude='*/test'
    cmake_install runtimes -DCMAKE_CXX_FLAGS="-fdeclspec -I$PWD/libunwind/include" \
        -DLLVM_ENABLE_RUNTIMES='libcxx;libcxxabi' -D{LLVM,LIBCXX,LIBCXXABI}_INCLUDE_TESTS=OFF \
        -DLIBCXX_INCLUDE_BENCHMARKS=OFF -DLIBCXX{,ABI}_ENABLE_SHARED=OFF -DLIBCXX{,ABI}_HAS_PTHREAD_API=ON \
        -DLIBCXX_HAS_MUSL_LIBC=ON -DLIBCXX_ENABLE_{FILESYSTEM,TIME_ZONE_DATABASE}=OFF -DLIBCXX_ABI_VERSION=2 \
        -DLIBCXXABI_USE_LLVM_UNWINDER=OFF -DLIBCXXABI_SILENT_TERMINATE=ON -DLIBCXX_INSTALL_MODULES=OFF
    archive "$sysroot/lib/libunwind.a" -O2 -fwasm-exceptions -fdeclspec -D_LIBUNWIND_HIDE_SYMBOLS -Ilibunwind/include \
        libunwind/src/Unwind-wasm.c "$here/support/cxx/exception_tag.s"
}

cmake_install() {
    cmake_configure "$@"
    ninja -C build -j"$jobs" install
}

cmake_configure() {
    cmake -G Ninja -B build -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=wasm32 \
        -DCMAKE_BUILD_TYPE=MinSizeRel -DCMAKE_INSTALL_PREFIX="$sysroot" -DCMAKE_INSTALL_LIBDIR=lib \
        -DCMAKE_AR="$(command -v "$AR")" -DCMAKE_RANLIB="$(command -v "$RANLIB")" \
        -DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY -DBUILD_SHARED_LIBS=OFF -S "$@"
}
