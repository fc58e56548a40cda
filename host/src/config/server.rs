//! One upstream server, whichever client's format described it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::UrlGrant;
use super::tool_rules::{ToolRules, Verdict};
use crate::tool::Secret;

/// Variables are already expanded.
#[derive(Clone, PartialEq)]
#[cfg_attr(test, derive(serde::Serialize))]
pub(crate) struct ServerConfig {
    pub name: String,
    pub transport: Transport,
    /// The entry's own filter: when present, only the tools that match these globs exist.
    pub include_tools: Option<Vec<String>>,
    pub exclude_tools: Vec<String>,
    pub tool_rules: ToolRules,
    pub call_timeout: Option<Duration>,
    pub start_timeout: Option<Duration>,
    /// Whether a call is held to its tool's schema before it is sent.
    #[cfg_attr(test, serde(skip))]
    pub checks_arguments: bool,
    /// The entry itself, if each user has a connection or a process of their own.
    #[cfg_attr(test, serde(skip))]
    pub per_user: Option<std::sync::Arc<super::entry::Entry>>,
    /// What in `transport` came from a variable or a file.
    #[cfg_attr(test, serde(skip))]
    pub substitutions: Vec<super::Substitution>,
}

impl ServerConfig {
    /// What tells this server from another, for a digest. `show` decides how much of a secret counts.
    pub fn identity(&self, show: impl Fn(&Secret) -> String) -> Value {
        json!([self.name, self.address(show), self.include_tools, self.exclude_tools, self.tool_rules])
    }

    /// What it reaches, and as whom.
    pub fn address(&self, show: impl Fn(&Secret) -> String) -> Value {
        let show_all = |values: &BTreeMap<String, Secret>| -> Value {
            values.iter().map(|(name, value)| (name.clone(), show(value))).collect()
        };
        let show_remote = |Remote { url, headers, oauth, .. }: &Remote| {
            json!([show(url), show_all(headers), oauth.client_id])
        };
        match &self.transport {
            Transport::Stdio(Launch { command, args, env, cwd, .. }) => {
                let cwd = cwd.as_ref().map(|folder| folder.to_string_lossy());
                json!([command, args.iter().map(&show).collect::<Value>(), show_all(env), cwd])
            }
            Transport::Remote(remote) => show_remote(remote),
            Transport::OpenApi(Api { document, remote, .. }) => {
                let document = match document {
                    Document::File(path) => path.to_string_lossy().into_owned(),
                    Document::Url(url) => show(url),
                };
                json!([document, show_remote(remote), show_all(&remote.query)])
            }
            Transport::Fetch(Fetch { grant, remote }) => {
                json!([show(&grant.to_string().into()), show_remote(remote), show_all(&remote.query)])
            }
            Transport::Broken(reason) => json!(reason),
        }
    }

    pub fn offers(&self, tool: &str) -> bool {
        let listed = |names: &Vec<String>| names.iter().any(|name| WildMatch::new(name).matches(tool));
        self.include_tools.as_ref().is_none_or(listed)
            && !listed(&self.exclude_tools)
            && self.tool_rules.verdict(tool) != Verdict::Deny
    }
}

#[derive(Clone, PartialEq)]
#[cfg_attr(test, derive(serde::Serialize))]
pub(crate) enum Transport {
    Stdio(Launch),
    Remote(Remote),
    OpenApi(Api),
    Fetch(Fetch),
    /// The entry cannot be used, for this reason. It keeps its name so that a caller is told why.
    Broken(String),
}

impl Transport {
    pub fn remote(&self) -> Option<&Remote> {
        match self {
            Self::Remote(remote) | Self::OpenApi(Api { remote, .. }) | Self::Fetch(Fetch { remote, .. }) => {
                Some(remote)
            }
            Self::Stdio(_) | Self::Broken(_) => None,
        }
    }
}

#[derive(Clone, PartialEq)]
#[cfg_attr(test, derive(serde::Serialize))]
pub(crate) struct Api {
    pub document: Document,
    /// Replaces the document's servers.
    pub base: Option<Secret>,
    /// Its `url`, under which a login is kept, is the base or else the document's.
    pub remote: Remote,
}

#[derive(Clone, PartialEq)]
#[cfg_attr(test, derive(serde::Serialize))]
pub(crate) enum Document {
    File(PathBuf),
    Url(Secret),
}

impl Document {
    pub fn url(&self) -> Option<url::Url> {
        match self {
            Self::File(_) => None,
            Self::Url(url) => url.expose().parse().ok(),
        }
    }
}

#[derive(Clone, PartialEq)]
#[cfg_attr(test, derive(serde::Serialize))]
pub(crate) struct Fetch {
    pub grant: UrlGrant,
    /// Its `url`, under which a login is kept, is the first that is granted.
    pub remote: Remote,
}

#[derive(Clone, PartialEq)]
#[cfg_attr(test, derive(serde::Serialize))]
pub(crate) struct Launch {
    pub command: String,
    pub args: Vec<Secret>,
    pub env: BTreeMap<String, Secret>,
    /// What it gets of our own environment. `env` overrides it.
    #[cfg_attr(test, serde(skip))]
    pub inherited: BTreeMap<String, Secret>,
    pub cwd: Option<PathBuf>,
    /// How many wasm-exec processes stand above it.
    #[cfg_attr(test, serde(skip))]
    pub depth: u32,
}

#[derive(Clone, PartialEq)]
#[cfg_attr(test, derive(serde::Serialize))]
pub(crate) struct Remote {
    pub url: Secret,
    pub protocol: RemoteProtocol,
    pub headers: BTreeMap<String, Secret>,
    /// Added to the query of each request to an HTTP API.
    #[cfg_attr(test, serde(skip))]
    pub query: BTreeMap<String, Secret>,
    pub oauth: OAuthClient,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(test, derive(serde::Serialize))]
pub(crate) enum RemoteProtocol {
    StreamableHttp,
    /// The HTTP+SSE transport of 2024-11-05.
    Sse,
    /// The entry does not say: Streamable HTTP first, then SSE, as the specification describes.
    Unstated,
}

/// What the entry says about `login`. With no client id, one is registered.
#[derive(Clone, Default, PartialEq)]
#[cfg_attr(test, derive(serde::Serialize))]
pub(crate) struct OAuthClient {
    pub client_id: Option<String>,
    pub client_secret: Option<Secret>,
    pub scopes: Vec<String>,
    pub callback_port: Option<u16>,
    /// For an HTTP API, whose provider cannot be discovered.
    #[cfg_attr(test, serde(skip))]
    pub authorization_url: Option<String>,
    #[cfg_attr(test, serde(skip))]
    pub token_url: Option<String>,
}

impl OAuthClient {
    pub fn is_set(&self) -> bool {
        *self != Self::default()
    }
}
