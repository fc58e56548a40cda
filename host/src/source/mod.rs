//! Where tools come from: MCP servers, HTTP APIs, and functions of the program that embeds us.
//!
//! Invariant: a source knows nothing of policy, approval, masking, replay or resume. The broker
//! gives every source all of them.

mod functions;
#[cfg(feature = "mcp")]
mod http;
#[cfg(feature = "mcp")]
mod mcp;
#[cfg(feature = "mcp")]
mod net;
#[cfg(feature = "mcp")]
mod oauth;
#[cfg(feature = "mcp")]
mod upstream;

use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use serde::Serialize;
use serde_json::{Map, Value, json};

pub use self::functions::Functions;
#[cfg(feature = "mcp")]
pub(crate) use self::net::VIA;
#[cfg(feature = "mcp")]
pub(crate) use self::upstream::{UpstreamOptions, open};
#[cfg(feature = "mcp")]
use self::upstream::{about, unavailable};
use crate::tool::{Browser, Caller, Failure, FailureKind, Roots, Secret, Tool, Tools};

/// Tools that scripts reach as `servers.NAME`. Only `tools` and `call` have to be written.
///
/// A call's future is polled by its run alone, which may compute for minutes in between, and is
/// dropped to cancel it. So it must hold no lock that other calls need: do such work in a task.
#[async_trait]
pub trait ToolSource: Send + Sync + 'static {
    /// What it offers now. This is asked before each call, so keep the list until it changes.
    async fn tools(&self) -> Result<Tools, Failure>;

    /// Calls one of those tools, with arguments that fit its schema, and gives an MCP tool result:
    /// `content`, and perhaps `structuredContent` or `isError`.
    ///
    /// A failure must have [`Failure::with_unknown_outcome`] unless the call certainly had no effect.
    async fn call(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        caller: &Arc<dyn Caller>,
    ) -> Result<Value, Failure>;

    /// A list that can be had at once, however old.
    fn cached_tools(&self) -> Option<Tools> {
        None
    }

    /// The whole definition of one of its tools. A source with very many may leave their schemas out of its lists.
    fn in_full(&self, tool: &Arc<Tool>) -> Arc<Tool> {
        tool.clone()
    }

    /// For search, which would rather have a recent list than wait for the source to start.
    async fn recent_tools(&self) -> Result<Tools, Failure> {
        self.tools().await
    }

    /// A list that was made after `since`. This is asked before a name is called unknown.
    async fn tools_since(&self, _since: Instant) -> Result<Tools, Failure> {
        self.tools().await
    }

    /// What a model should read before it uses the tools. It is shown when they are found. Must not wait.
    fn instructions(&self) -> Option<Arc<str>> {
        None
    }

    /// The URLs under which `fetch()` calls it. Its tools must then be those of a `fetch` entry, and be cached.
    fn granted_urls(&self) -> Vec<String> {
        Vec::new()
    }

    /// Tells it of the folders that the client works in. Must not wait.
    fn set_roots(&self, _roots: &Roots) {}

    /// Its resources and their templates, as the items of MCP's `resources/list` and `resources/templates/list`.
    async fn list_resources(&self) -> Result<Value, Failure> {
        Ok(json!([]))
    }

    /// One resource, as the result of MCP's `resources/read`.
    async fn read_resource(&self, _uri: &str, _caller: &Arc<dyn Caller>) -> Result<Value, Failure> {
        Err(Failure::new(FailureKind::Failed, "this server has no resources"))
    }

    /// The credentials that it holds now. They are removed from everything that a script sees.
    fn credentials(&self) -> Vec<Secret> {
        Vec::new()
    }

    /// Has a person log in in their browser, and keeps the login.
    async fn log_in(&self, _browser: &dyn Browser) -> Result<(), Failure> {
        Err(Failure::new(FailureKind::Failed, "it has no login"))
    }

    /// Fails as a call would, if that is for want of a login.
    async fn check_login(&self) -> Result<(), Failure> {
        self.tools().await.map(drop)
    }

    /// How it is doing. Must not wait.
    fn status(&self) -> Status {
        Status::default()
    }

    /// Takes leave, in bounded time.
    async fn shutdown(&self) {}
}

/// How a source is doing.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// Whether it is running.
    pub state: State,
    /// The revision of the protocol that it speaks.
    pub protocol_version: Option<String>,
    /// How long it took to start.
    pub start_ms: Option<f64>,
    /// Why it cannot be used.
    pub error: Option<String>,
    /// The last lines that its process wrote outside the protocol.
    pub stderr: String,
    /// A note on each malformed tool that was left out.
    pub skipped_tools: Vec<String>,
}

/// Whether a source is running.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum State {
    /// It starts when it is next needed.
    Idle,
    /// It is starting.
    Starting,
    /// It takes calls.
    #[default]
    Ready,
    /// Its last start failed.
    Failed,
}
