//! The Rust form of `wit/sandbox.wit`.

wasmtime::component::bindgen!({
    path: "wit",
    world: "engine",
    imports: {
        "wasm-exec:sandbox/mcp.now": trappable,
        "wasm-exec:sandbox/system": trappable,
        "wasm-exec:sandbox/packages": trappable,
        default: async | trappable,
    },
    exports: { default: async },
});

pub(super) use self::wasm_exec::sandbox::{mcp, output, packages, system};
