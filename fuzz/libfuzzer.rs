//! Hands libFuzzer to the targets, under a name that Cargo gives a fixed path.

pub use libfuzzer_sys::*;
