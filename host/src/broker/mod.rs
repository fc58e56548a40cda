//! Stands between every caller and the upstream servers: names, policy, checks and privacy.
//!
//! Invariant: every route to a tool passes [`Access::call`], no Wasmtime type enters this module,
//! and no credential leaves it.

mod approval;
mod audit;
mod call;
mod catalog;
mod fetching;
mod knowledge;
mod order;
mod policy;
mod precheck;
mod questions;
mod rate;
mod relay;
mod server;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::future::join_all;

use self::approval::Approvals;
use self::audit::Audit;
pub(crate) use self::call::{BeforeWrite, Progress, Recorded};
pub use self::catalog::{Found, Match, Query, ServerListing};
use self::knowledge::Knowledge;
use self::order::Queues;
use self::policy::{Globs, Policy};
use self::rate::RateLimits;
pub(crate) use self::server::Server;
use crate::config::{ServerConfig, Settings};
use crate::privacy::{Masker, Redactor, Vault};
use crate::report::Report;
use crate::script::{Language, Limits};
use crate::skills::Skills;
use crate::store::Home;
use crate::store::cache::BoundedCache;
use crate::tool::{Caller, Failure, FailureKind, Nobody, Tool};
use crate::util::disk;
use crate::util::units::MIB;

/// What all runs under one config share.
pub(crate) struct Broker {
    servers: Vec<Arc<Server>>,
    policy: Policy,
    rate_limits: RateLimits,
    audit: Option<Audit>,
    redactor: Arc<Redactor>,
    masker: Masker,
    vault: Arc<Vault>,
    knowledge: Knowledge,
    /// The servers whose entries turn the argument check off.
    unchecked: Vec<String>,
    pub skills: Skills,
    call_timeout: Option<Duration>,
    /// Output that was cut from a reply, for `mcp.output`.
    pub outputs: BoundedCache,
}

/// One request's view of the tools.
pub(crate) struct Access {
    broker: Arc<Broker>,
    run_id: String,
    language: Language,
    allowed: Option<Globs>,
    read_only: bool,
    caller: Arc<dyn Caller>,
    /// By server.
    relays: Mutex<HashMap<String, Arc<dyn Caller>>>,
    queues: Queues,
    approvals: Approvals,
    departures: tokio::sync::Mutex<()>,
    deadline: Instant,
    pub vault: Vault,
}

/// Who is asking, and how they narrow the config's policy.
#[derive(Clone)]
pub(crate) struct Requester {
    pub language: Language,
    pub allowed_tools: Option<Vec<String>>,
    pub read_only: bool,
    pub caller: Arc<dyn Caller>,
}

impl Default for Requester {
    fn default() -> Self {
        Self {
            language: Language::default(),
            allowed_tools: None,
            read_only: false,
            caller: Arc::new(Nobody),
        }
    }
}

impl Broker {
    pub fn new(
        configured: &[ServerConfig],
        embedded: Vec<Arc<Server>>,
        settings: &Settings,
        home: Option<&Home>,
    ) -> anyhow::Result<Arc<Self>> {
        let max_message_bytes = Limits::default().replaced_by(&settings.limits).max_message_bytes;
        let (policy, redactor) = (&settings.policy, Arc::new(Redactor::new(configured)));
        let mut servers = mcp_servers(configured, &redactor, home, max_message_bytes)?;
        for server in embedded {
            anyhow::ensure!(
                servers.iter().all(|other| other.name() != server.name()),
                "two servers are named `{}`; rename one",
                server.name()
            );
            servers.push(server);
        }
        Ok(Arc::new(Self {
            policy: Policy::new(settings),
            rate_limits: RateLimits::new(&policy.rate_limit),
            audit: policy
                .audit
                .as_deref()
                .map(|path| Audit::open(path, policy.audit_arguments))
                .transpose()?,
            redactor,
            masker: Masker::new(&policy.mask, home)?,
            vault: Arc::new(Vault::new(None)),
            knowledge: Knowledge::default(),
            unchecked: configured
                .iter()
                .filter(|server| !server.checks_arguments)
                .map(|server| server.name.clone())
                .collect(),
            skills: Skills::locate(settings, home),
            call_timeout: settings.limits.call_timeout,
            outputs: BoundedCache::new(64 * MIB, Duration::from_hours(1)),
            servers,
        }))
    }

    #[expect(clippy::disallowed_methods, reason = "no script sees its run's id")]
    pub fn access(self: &Arc<Self>, requester: Requester, deadline: Instant) -> Arc<Access> {
        let Requester { language, allowed_tools, read_only, caller } = requester;
        Arc::new(Access {
            broker: self.clone(),
            run_id: hex::encode(disk::random_bytes::<8>()),
            language,
            allowed: allowed_tools.as_ref().map(Globs::new),
            read_only,
            caller,
            relays: Mutex::default(),
            queues: Queues::default(),
            approvals: Approvals::default(),
            departures: tokio::sync::Mutex::default(),
            deadline,
            vault: Vault::new(Some(self.vault.clone())),
        })
    }

    /// Lists the servers whose tools are not cached.
    pub async fn warm_up(&self) {
        join_all(self.servers.iter().map(|server| server.tools())).await;
    }

    async fn flush_audit(&self) {
        if let Some(audit) = &self.audit {
            audit.flush().await;
        }
    }

    pub async fn shutdown(&self) {
        self.flush_audit().await;
        join_all(self.servers.iter().map(|server| server.source.shutdown())).await;
    }

    /// Gives the number of tools that the login leads to.
    pub async fn log_in(&self, name: &str, visit: &(dyn Fn(&str) + Sync)) -> Result<usize, Failure> {
        let Some(server) = self.servers.iter().find(|server| server.name() == name) else {
            let message = format!("the config has no server `{name}`; `wasm-exec doctor` lists them");
            return Err(Failure::new(FailureKind::UnknownTool, message));
        };
        let explain = |context: &str, failure: Failure| Failure {
            message: self.redact(&format!("{context}: {failure}")),
            ..failure
        };
        server
            .source
            .log_in(visit)
            .await
            .map_err(|failure| explain(&format!("cannot log in to `{name}`"), failure))?;
        let tools = server.live_tools().await;
        Ok(tools.map_err(|failure| explain("the login is saved, but using it failed", failure))?.len())
    }

    /// By the server's word, or by the owner's.
    fn is_read_only(&self, server: &str, tool: &Tool) -> bool {
        tool.is_read_only() || self.policy.read_only_tools.matches(&format!("{server}.{}", tool.name))
    }

    /// A warning for each glob in the config or the flags that is known to match no tool.
    pub fn idle_globs(&self) -> Vec<String> {
        let lists = self.policy.lists().into_iter().chain([("rateLimit", &self.rate_limits.globs)]);
        lists.flat_map(|(setting, globs)| globs.idle(setting, &self.servers)).collect()
    }

    /// Takes credentials out of text that came from an upstream.
    pub fn redact(&self, text: &str) -> String {
        self.redactor().redact_text(text).into_owned()
    }

    fn redactor(&self) -> &Redactor {
        self.redactor.learn(self.servers.iter().flat_map(|server| server.source.credentials()).collect());
        &self.redactor
    }
}

#[cfg(feature = "mcp")]
fn mcp_servers(
    configured: &[ServerConfig],
    redactor: &Arc<Redactor>,
    home: Option<&Home>,
    max_message_bytes: usize,
) -> anyhow::Result<Vec<Arc<Server>>> {
    let options = upstream_options(redactor, home.cloned(), max_message_bytes);
    let server = |config: &ServerConfig| {
        Server::new(config.name.clone(), crate::source::open(config, &options), Some(config))
    };
    Ok(configured.iter().map(server).collect())
}

#[cfg(not(feature = "mcp"))]
fn mcp_servers(
    configured: &[ServerConfig],
    _: &Arc<Redactor>,
    _: Option<&Home>,
    _: usize,
) -> anyhow::Result<Vec<Arc<Server>>> {
    anyhow::ensure!(
        configured.is_empty(),
        "the config has MCP servers; turn on the `mcp` feature of `wasm-exec`"
    );
    Ok(Vec::new())
}

#[cfg(feature = "mcp")]
pub(crate) fn upstream_options(
    redactor: &Arc<Redactor>,
    home: Option<Home>,
    max_message_bytes: usize,
) -> crate::source::UpstreamOptions {
    let redactor = redactor.clone();
    let holds_credential = Arc::new(move |text: &str, tokens| {
        redactor.learn(tokens);
        redactor.redact_text(text) != text
    });
    crate::source::UpstreamOptions { home, max_message_bytes, holds_credential }
}

impl Access {
    /// Whether it may change nothing, by a tool or in a granted folder.
    pub fn is_read_only(&self) -> bool {
        self.read_only || self.broker.policy.read_only
    }

    pub fn run_id(&self) -> &str {
        &self.run_id
    }

    /// A warning for each of the request's own globs that is known to match no tool.
    pub fn idle_globs(&self) -> Vec<String> {
        self.allowed.iter().flat_map(|globs| globs.idle("allowedTools", &self.broker.servers)).collect()
    }

    pub async fn audit_run(&self, report: &Report) {
        if let Some(audit) = &self.broker.audit {
            audit.run(&self.run_id, self.language, report);
            audit.flush().await;
        }
    }
}
