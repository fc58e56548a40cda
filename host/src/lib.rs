//! Runs agent-written code in WebAssembly, with MCP tools as its only way out.

mod caller;
mod config;
mod discovery;
mod failure;
mod language;
mod storage;
mod text;
mod tool;
mod upstream;

pub use language::Language;
