//! The source that an entry of the config stands for.

use std::sync::{Arc, OnceLock};

use super::ToolSource;
use super::http::{FetchServer, OpenApiServer};
use super::mcp::McpServer;
use super::oauth::Keyring;
use crate::config::{ServerConfig, Transport};
use crate::store::{Home, Store};
use crate::tool::{Failure, FailureKind, Secret};

/// Whether a text holds one of the config's credentials, or one of these tokens.
pub(crate) type CredentialCheck = Arc<dyn Fn(&str, Vec<Secret>) -> bool + Send + Sync>;

#[derive(Clone)]
pub(crate) struct UpstreamOptions {
    /// Where tool lists are cached.
    pub home: Option<Home>,
    /// Where logins are kept.
    pub store: Store,
    /// The address of the dashboard, if there is one.
    pub site: Arc<OnceLock<String>>,
    pub max_message_bytes: usize,
    pub holds_credential: CredentialCheck,
}

impl UpstreamOptions {
    pub(super) fn keyring(&self) -> Arc<Keyring> {
        Keyring::new(self.store.clone(), self.site.clone())
    }
}

/// Starts nothing and needs no runtime.
pub(crate) fn open(config: &ServerConfig, options: &UpstreamOptions) -> Arc<dyn ToolSource> {
    match &config.transport {
        Transport::OpenApi(api) => Arc::new(OpenApiServer::new(config, api, options)),
        Transport::Fetch(fetch) => Arc::new(FetchServer::new(config, fetch, options)),
        _ => Arc::new(McpServer::new(config.clone(), options.clone())),
    }
}

/// Inside a source a message is a predicate. The server's name is put in front of it on the way out.
pub(super) fn unavailable(message: impl Into<String>) -> Failure {
    Failure::new(FailureKind::Unavailable, message)
}

pub(super) fn about(server: &str, failure: Failure) -> Failure {
    match failure.kind {
        FailureKind::InvalidArguments => failure,
        _ => Failure { message: format!("server `{server}` {}", failure.message), ..failure },
    }
}
