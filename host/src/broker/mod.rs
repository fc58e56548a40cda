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
mod login;
mod order;
mod policy;
mod precheck;
mod questions;
mod rate;
mod recorded;
mod relay;
mod server;
mod setup;
mod spans;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use futures::future::join_all;

use self::approval::Approvals;
pub(crate) use self::approval::{MAX_REFUSALS, question as approval_question};
use self::audit::Audit;
pub(crate) use self::call::{BeforeWrite, Progress, Recorded};
pub use self::catalog::{Found, Match, Query, ServerListing};
use self::knowledge::Knowledge;
use self::order::Queues;
use self::policy::{Globs, Policy};
use self::rate::RateLimits;
pub(crate) use self::server::Server;
pub(crate) use self::setup::Hosting;
#[cfg(all(test, unix))]
pub(crate) use self::setup::upstream_options;
pub use self::spans::Spans;
pub(crate) use self::spans::Tracing;
use crate::privacy::{Masker, Redactor, Vault};
use crate::report::Report;
use crate::script::Language;
use crate::skills::Skills;
use crate::store::background::PendingApproval;
use crate::store::outputs::Outputs;
use crate::store::owner_id;
use crate::tool::{Approval, Caller, Nobody, STDERR_HEADING, Secret, Tool};

/// What all runs of one user under one config share.
pub(crate) struct Broker {
    servers: Vec<Arc<Server>>,
    policy: Policy,
    /// Everyone's, and then the user's own.
    rate_limits: Vec<Arc<RateLimits>>,
    audit: Option<Arc<Audit>>,
    redactor: Arc<Redactor>,
    masker: Masker,
    vault: Arc<Vault>,
    knowledge: Knowledge,
    pub skills: Skills,
    call_timeout: Option<Duration>,
    /// Output that was cut from a reply, for `mcp.output`.
    pub outputs: Outputs,
    user: Option<String>,
    /// What a server logs may be about any user's calls.
    hides_logs: bool,
    pub site: Arc<OnceLock<String>>,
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
    offered_logins: Mutex<HashSet<String>>,
    tracing: Tracing,
    queues: Queues,
    approvals: Approvals,
    departures: tokio::sync::Mutex<()>,
    deadline: Instant,
    /// The servers and granted paths that are not what they were when a background run began.
    pub changed_servers: OnceLock<Vec<String>>,
    /// A background run is giving up its instance, and will take up its unsent calls again.
    pub is_pausing: AtomicBool,
    pub vault: Vault,
}

/// Who is asking, and how they narrow the config's policy.
#[derive(Clone)]
pub(crate) struct Requester {
    pub language: Language,
    pub allowed_tools: Option<Vec<String>>,
    pub read_only: bool,
    pub caller: Arc<dyn Caller>,
    pub tracing: Tracing,
}

impl Default for Requester {
    fn default() -> Self {
        Self {
            language: Language::default(),
            allowed_tools: None,
            read_only: false,
            caller: Arc::new(Nobody),
            tracing: Tracing::default(),
        }
    }
}

impl Broker {
    pub fn access(self: &Arc<Self>, requester: Requester, run_id: String, deadline: Instant) -> Arc<Access> {
        let Requester { language, allowed_tools, read_only, caller, tracing } = requester;
        Arc::new(Access {
            broker: self.clone(),
            allowed: allowed_tools.as_ref().map(Globs::new),
            changed_servers: OnceLock::new(),
            is_pausing: AtomicBool::default(),
            relays: Mutex::default(),
            offered_logins: Mutex::default(),
            queues: Queues::default(),
            approvals: Approvals::default(),
            departures: tokio::sync::Mutex::default(),
            vault: Vault::new(Some(self.vault.clone())),
            run_id,
            language,
            read_only,
            caller,
            tracing,
            deadline,
        })
    }

    /// What each server's name stands for. A team's server is one party's, who may rotate its credentials.
    /// Any other may have been started with another account's.
    pub fn server_digests(&self, salt: &str) -> BTreeMap<String, String> {
        let show = |text: &Secret| {
            if self.site.get().is_some() { self.redact(text.expose()) } else { text.expose().to_owned() }
        };
        let digest = |server: &Arc<Server>| {
            Some((
                server.name().to_owned(),
                owner_id(format!("{salt}{}", server.config.as_ref()?.address(show))),
            ))
        };
        self.servers.iter().filter_map(digest).collect()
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

    pub fn audit_approval(&self, question: &PendingApproval, approval: Approval) {
        self.audit.iter().for_each(|audit| audit.approval(question, self.user.as_deref(), approval));
    }

    /// By the server's word, or by the owner's.
    fn is_read_only(&self, server: &str, tool: &Tool) -> bool {
        tool.is_read_only() || self.policy.read_only_tools.matches(&format!("{server}.{}", tool.name))
    }

    /// A warning for each glob in the config or the flags that is known to match no tool.
    pub fn idle_globs(&self) -> Vec<String> {
        let lists = self.policy.lists().into_iter().chain([("rateLimit", &self.rate_limits[0].globs)]);
        lists.flat_map(|(setting, globs)| globs.idle(setting, &self.servers)).collect()
    }

    /// Takes credentials out of text that came from an upstream.
    pub fn redact(&self, text: &str) -> String {
        let text =
            text.split_once(STDERR_HEADING).filter(|_| self.hides_logs).map_or(text, |(before, _)| before);
        self.redactor().redact_text(text).into_owned()
    }

    fn redactor(&self) -> &Redactor {
        self.redactor.learn(self.servers.iter().flat_map(|server| server.source.credentials()).collect());
        &self.redactor
    }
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
            audit.run(&self.run_id, self.broker.user.as_deref(), self.language, report);
            audit.flush().await;
        }
    }
}
