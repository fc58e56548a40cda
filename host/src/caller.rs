//! The way back from a run to whoever asked for it: an MCP client, a terminal or nobody.

use async_trait::async_trait;
use serde_json::Value;

/// Lets a run reach the person behind a request while it is under way.
#[async_trait]
pub(crate) trait Caller: Send + Sync {
    /// Puts the `params` of an MCP `elicitation/create` to the person and returns its result.
    /// `None` means that there is nobody to ask.
    async fn elicit(&self, _params: Value) -> Option<Value> {
        None
    }

    /// Says what a long call is doing. Must not block.
    fn progress(&self, _message: &str) {}
}

/// The caller of an unattended run.
pub(crate) struct Nobody;

impl Caller for Nobody {}
