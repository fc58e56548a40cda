//! An MCP server as a source of tools: started on demand, kept alive and restarted.
//!
//! Invariant: no wasmtime type enters this module, and no rmcp type leaves it. Whatever a server
//! does costs only the calls made to it, and a call that may have arrived is never sent again.
//!
//! ```text
//! server (supervision) ─▶ conversation, task ─▶ connection ─▶ requests ─▶ link: stdio, HTTP or SSE
//!    │                                              │ handshake   ▲          │
//!    ├──▶ listing ─▶ tool_cache                     ▼             │          ▼
//!    └──▶ oauth                          rmcp, client, roots ◀────┴──────── wire ◀─ message
//! ```

mod client;
mod connection;
mod conversation;
mod http;
mod link;
mod listing;
mod message;
mod outline;
mod process;
mod repair;
mod requests;
mod roots;
mod server;
mod stdio;
mod tail;
mod task;
#[cfg(all(test, unix))]
mod tests;
mod tool_cache;
mod unclaimed;
mod wire;

use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use serde_json::{Map, Value};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use self::server::Upstream;
#[cfg(test)]
use super::State;
use super::oauth::Keyring;
use super::{Status, ToolSource, UpstreamOptions, unavailable};
use crate::config::ServerConfig;
use crate::tool::{Browser, Caller, Failure, Roots, Secret, Tools};
use crate::util::sync::lock;

/// Dropping this kills the server's process.
pub(crate) struct McpServer {
    upstream: Arc<Upstream>,
    shared: Arc<Shared>,
}

/// What outlasts any one connection to the server.
struct Shared {
    options: UpstreamOptions,
    keyring: Arc<Keyring>,
    roots: watch::Sender<Roots>,
    closing: CancellationToken,
}

impl McpServer {
    /// Starts nothing and needs no runtime.
    pub fn new(config: ServerConfig, options: UpstreamOptions) -> Self {
        let shared = Arc::new(Shared {
            keyring: options.keyring(),
            options,
            roots: watch::Sender::default(),
            closing: CancellationToken::new(),
        });
        Self { upstream: Arc::new(Upstream::new(config, shared.clone())), shared }
    }
}

#[async_trait]
impl ToolSource for McpServer {
    async fn tools(&self) -> Result<Tools, Failure> {
        self.upstream.live_tools().await
    }

    async fn call(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        caller: &Arc<dyn Caller>,
    ) -> Result<Value, Failure> {
        self.upstream.call(tool, arguments, caller).await
    }

    fn cached_tools(&self) -> Option<Tools> {
        self.upstream.known_tools()
    }

    async fn recent_tools(&self) -> Result<Tools, Failure> {
        self.upstream.tools().await
    }

    async fn tools_since(&self, since: Instant) -> Result<Tools, Failure> {
        self.upstream.tools_since(since).await
    }

    fn instructions(&self) -> Option<Arc<str>> {
        self.upstream.cache.instructions()
    }

    fn set_roots(&self, roots: &Roots) {
        self.shared.roots.send_replace(roots.clone());
    }

    async fn list_resources(&self) -> Result<Value, Failure> {
        self.upstream.list_resources().await
    }

    async fn read_resource(&self, uri: &str, caller: &Arc<dyn Caller>) -> Result<Value, Failure> {
        self.upstream.read_resource(uri, caller).await
    }

    fn credentials(&self) -> Vec<Secret> {
        self.shared.keyring.tokens()
    }

    async fn log_in(&self, browser: &dyn Browser) -> Result<(), Failure> {
        self.upstream.log_in(browser).await.map_err(|error| unavailable(format!("{error:#}")))
    }

    fn status(&self) -> Status {
        self.upstream.status()
    }

    /// Lets the server end by itself, and kills it if it has not within about a second.
    async fn shutdown(&self) {
        self.shared.closing.cancel();
        self.upstream.close().await;
    }
}

impl Drop for McpServer {
    fn drop(&mut self) {
        self.shared.closing.cancel();
        self.upstream.kill();
    }
}
