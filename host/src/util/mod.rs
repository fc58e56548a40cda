//! Helpers that know nothing of this product's parts.
//!
//! The binary compiles this folder too, so that none of it has to be in the library's API.

pub(crate) mod allocator;
pub(crate) mod diff;
pub(crate) mod disk;
pub(crate) mod document;
#[cfg(feature = "mcp")]
pub(crate) mod http_client;
pub(crate) mod json;
pub(crate) mod lenient_json;
pub(crate) mod owner;
#[cfg(feature = "mcp")]
pub(crate) mod program;
#[cfg(feature = "mcp")]
pub(crate) mod retry_after;
pub(crate) mod sync;
pub(crate) mod text;
#[cfg(any(feature = "mcp", feature = "postgres"))]
pub(crate) mod tls;
pub(crate) mod units;
