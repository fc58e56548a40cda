//! Runs agent-written code in WebAssembly, with MCP tools as its only way out.

mod caller;
mod config;
mod discovery;
mod failure;
mod language;
mod privacy;
mod storage;
mod text;
mod tool;
mod upstream;

pub use config::{Config, ConfigError};
pub use language::Language;
