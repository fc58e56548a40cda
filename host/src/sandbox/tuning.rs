//! The Wasmtime settings on which the build script and the running host must agree.

use wasmtime::{Config, WasmFeatures};

pub fn config() -> Config {
    let mut config = Config::new();
    config
        .consume_fuel(true)
        .wasm_relaxed_simd(false)
        .wasm_memory64(false)
        .wasm_multi_memory(false)
        .gc_support(false)
        .wasm_features(WasmFeatures::EXCEPTIONS, false)
        // Guests report their own tracebacks, so these tables would only make the binary larger.
        .generate_address_map(false)
        .wasm_backtrace_max_frames(None)
        .native_unwind_info(cfg!(windows))
        // A snapshot is mostly zeros between its stack and its heap. Without this it would be
        // copied into each instance instead of mapped.
        .memory_guaranteed_dense_image_size(256 << 20);
    config
}
