//! The `wasm-exec` command.

fn main() -> std::process::ExitCode {
    wasm_exec::cli_main()
}
