//! The way back from a run to whoever asked for it: an MCP client, a terminal or nobody.

use std::collections::HashMap;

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
        Some(Approval::from_answer(&self.elicit(Approval::form(asked.question)).await?))
    }

    /// Says what a long call is doing. Must not block.
    fn progress(&self, _message: &str) {}

    /// Whether it sees to it that only `policy.approvers` answer. Otherwise the answer is taken for the user's own.
    fn checks_approvers(&self) -> bool {
        false
    }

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
    /// Its number in its run. Saving a skill has none.
    pub(crate) call: Option<u32>,
    pub(crate) can_remember: bool,
}

/// Shows a person the page on which they log in to a server. A function that opens a URL is one.
#[async_trait]
pub trait Browser: Sync {
    /// Gives the query with which the provider sent them to the [`callback`](Self::callback), if there is one.
    async fn visit(&self, page: &str) -> Option<HashMap<String, String>>;

    /// Where the provider is to send them back to. Without one, a port on this machine waits for them.
    fn callback(&self) -> Option<String> {
        None
    }
}

#[async_trait]
impl<F: Fn(&str) + Sync> Browser for F {
    async fn visit(&self, page: &str) -> Option<HashMap<String, String>> {
        self(page);
        None
    }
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

impl Approval {
    /// With `remember`, a yes holds for the rest of the run.
    pub fn of(is_approved: bool, remember: bool) -> Self {
        match (is_approved, remember) {
            (false, _) => Self::Refused,
            (true, false) => Self::Once,
            (true, true) => Self::ForRun,
        }
    }

    /// The `params` of an MCP `elicitation/create` that asks for one.
    pub fn form(question: &str) -> Value {
        let remember =
            json!({"type": "boolean", "title": "Allow this tool for the rest of the run", "default": false});
        json!({"message": question, "requestedSchema": {"type": "object", "properties": {"remember": remember}}})
    }

    /// From the result of that request.
    pub fn from_answer(result: &Value) -> Self {
        Self::of(result["action"] == "accept", result["content"]["remember"] == true)
    }
}

/// The caller of an unattended run.
pub(crate) struct Nobody;

impl Caller for Nobody {}
