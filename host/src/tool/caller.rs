//! The way back from a run to whoever asked for it: an MCP client, a terminal or nobody.

use async_trait::async_trait;
use serde_json::{Value, json};

/// Lets a run reach the person behind a request while it is under way.
#[async_trait]
pub trait Caller: Send + Sync {
    /// Puts the `params` of an MCP `elicitation/create` to the person and returns its result.
    /// `None` means that there is nobody to ask.
    async fn elicit(&self, _params: Value) -> Option<Value> {
        None
    }

    /// Asks whether a call may be made. `None` means that there is nobody to ask.
    async fn approve(&self, asked: &ApprovalRequest<'_>) -> Option<Approval> {
        let remember =
            json!({"type": "boolean", "title": "Allow this tool for the rest of the run", "default": false});
        let schema = json!({"type": "object", "properties": {"remember": remember}});
        let result = self.elicit(json!({"message": asked.question, "requestedSchema": schema})).await?;
        Some(match result["action"].as_str() {
            Some("accept") if result["content"]["remember"] == true => Approval::ForRun,
            Some("accept") => Approval::Once,
            _ => Approval::Refused,
        })
    }

    /// Says what a long call is doing. Must not block.
    fn progress(&self, _message: &str) {}

    /// A number of your own choosing, by which your [`ToolSource`](crate::ToolSource) can tell whose call it has.
    fn request_id(&self) -> Option<u64> {
        None
    }
}

/// A call that waits for approval.
#[derive(Debug)]
#[non_exhaustive]
pub struct ApprovalRequest<'a> {
    /// As `server.tool`.
    pub tool: &'a str,
    /// As the script wrote them, so with tokens in place of masked values.
    pub arguments: &'a Value,
    /// Both of those, in words that are safe to show.
    pub question: &'a str,
}

/// A person's answer to whether a call may be made.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Approval {
    /// This call may.
    Once,
    /// This tool may be called for the rest of the run.
    ForRun,
    /// It may not.
    Refused,
}

/// The caller of an unattended run.
pub(crate) struct Nobody;

impl Caller for Nobody {}
