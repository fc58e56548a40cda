//! Plain HTTP as a source of tools: the operations of an OpenAPI document, and granted URLs.
//!
//! Invariant: credentials are added in [`endpoint`] alone, and only to a request that stays in bounds.

mod answer;
mod body;
mod endpoint;
mod fetch;
mod headers;
mod openapi;

pub(crate) use self::fetch::FetchServer;
pub(crate) use self::openapi::OpenApiServer;
use crate::tool::{Failure, FailureKind};

fn invalid(message: impl Into<String>) -> Failure {
    Failure::new(FailureKind::InvalidArguments, message)
}

fn is_read(method: &str) -> bool {
    matches!(method, "GET" | "HEAD")
}
