//! The `wasm-exec` command. Its front ends are a crate of their own, so they can use nothing but the
//! library's public API.

mod cli;
mod compare;
mod eval;
#[cfg(feature = "http")]
mod http;
mod mcp;
mod sdk;
#[allow(dead_code, reason = "some of it is for the library")]
mod util;

fn main() -> std::process::ExitCode {
    cli::main()
}
