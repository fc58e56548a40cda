//! One upstream server, whichever client's format described it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;
use wildmatch::WildMatch;

/// Holds credentials, so it is not `Debug`. Variables are already expanded.
#[derive(Clone, PartialEq, Serialize)]
pub(crate) struct ServerConfig {
    pub name: String,
    pub transport: Transport,
    /// The entry's own filter: when present, only the tools that match these globs exist.
    pub include_tools: Option<Vec<String>>,
    pub exclude_tools: Vec<String>,
    pub call_timeout: Option<Duration>,
    pub start_timeout: Option<Duration>,
}

impl ServerConfig {
    pub fn offers(&self, tool: &str) -> bool {
        let listed = |names: &Vec<String>| names.iter().any(|name| WildMatch::new(name).matches(tool));
        self.include_tools.as_ref().is_none_or(listed) && !listed(&self.exclude_tools)
    }
}

#[derive(Clone, PartialEq, Serialize)]
pub(crate) enum Transport {
    Stdio(Launch),
    Remote(Remote),
    /// The entry cannot be used, for this reason. It keeps its name so that a caller is told why.
    Broken(String),
}

#[derive(Clone, PartialEq, Serialize)]
pub(crate) struct Launch {
    pub command: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: Option<PathBuf>,
}

#[derive(Clone, PartialEq, Serialize)]
pub(crate) struct Remote {
    pub url: String,
    pub protocol: RemoteProtocol,
    pub headers: BTreeMap<String, String>,
    pub oauth: OAuthClient,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) enum RemoteProtocol {
    StreamableHttp,
    /// The HTTP+SSE transport of 2024-11-05.
    Sse,
    /// The entry does not say: Streamable HTTP first, then SSE, as the specification describes.
    Unstated,
}

/// What the entry says about `login`. With no client id, one is registered.
#[derive(Clone, Default, PartialEq, Serialize)]
pub(crate) struct OAuthClient {
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub scopes: Vec<String>,
    pub callback_port: Option<u16>,
}
