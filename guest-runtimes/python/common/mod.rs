//! The Rust that both Python engines compile, each by `#[path]`.
//!
//! Invariant: no interpreter's types enter here. It takes `ast`, `parser` and `bindings` from the crate.

pub mod libc;
pub mod names;
pub mod outline;
pub mod planned;
pub mod sqlite_locks;
mod survey;
pub mod zones;
