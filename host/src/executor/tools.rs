//! The tools outside a script: finding them, describing them and looking after their servers.

use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;

use super::Executor;
use crate::broker::{Access, Found, Match, Query, Requester, ServerListing};
use crate::discovery::Detail;
use crate::script::Language;
use crate::skills::Skills;
use crate::tool::{Browser, Failure, Roots};
use crate::util::units;

impl Executor {
    /// Finds tools and skills by keywords. A denied tool is never found.
    pub async fn search(&self, query: impl Into<Query>) -> Result<Found, Failure> {
        self.unattended().search(&query.into()).await
    }

    /// Describes one tool, named as `server.tool`.
    pub async fn describe(&self, name: &str, detail: Detail, language: Language) -> Result<Match, Failure> {
        self.unattended().describe("", name, detail, language).await
    }

    /// Calls a tool under the policy, with nobody to ask for approval, and gives the whole MCP result.
    pub async fn call(&self, server: &str, tool: &str, arguments: Value) -> Result<Value, Failure> {
        self.unattended().call_tool(server, tool, arguments).await
    }

    /// The servers that have a tool to offer, or may have. Starts nothing.
    pub fn server_names(&self) -> Vec<String> {
        self.unattended().server_names()
    }

    /// Those servers with their tools, from a recent list where there is one.
    pub async fn servers(&self) -> Vec<ServerListing> {
        self.unattended().servers().await
    }

    /// The same, sooner: of a very large server's tools it may leave out the schemas, and one that is
    /// starting gets only `max_wait`.
    pub async fn servers_in_brief(&self, max_wait: std::time::Duration) -> Vec<ServerListing> {
        self.unattended().servers_within(max_wait).await
    }

    /// Starts every server and asks it for its tools.
    pub async fn check_servers(&self) -> Vec<ServerListing> {
        self.unattended().check_servers().await
    }

    /// Has a person log in to a server, in their browser. Gives its number of tools.
    pub async fn log_in(&self, server: &str, browser: &dyn Browser) -> Result<usize, Failure> {
        self.0.broker.log_in(server, browser).await
    }

    /// Whether each user has a login of their own to a server. `None` if there is no such server.
    pub fn is_per_user(&self, server: &str) -> Option<bool> {
        Some(self.0.broker.server_named(server).ok()?.is_per_user())
    }

    /// Deletes its user's login to a server, and gives whether there was one.
    #[cfg(feature = "mcp")]
    pub async fn log_out(&self, server: &str) -> anyhow::Result<bool> {
        let config = self.0.broker.server_named(server)?.config.as_ref();
        let Some(remote) = config.and_then(|config| config.transport.remote()) else { return Ok(false) };
        crate::store::login::SavedLogin::new(&self.0.store, &remote.url.expose().parse()?).delete().await
    }

    /// The address of the dashboard, if there is one.
    pub fn site(&self) -> Option<&str> {
        self.0.broker.site.get().map(String::as_str)
    }

    /// Keeps a reload from stopping its servers, until this is dropped.
    pub(crate) fn hold_servers(&self) -> impl Send + use<> {
        self.0.requests.token()
    }

    /// Passes a client's roots on to the servers. They hold for every run, and some servers replace the
    /// folders that they allow with them, so give them only where one client has this executor to itself.
    pub fn set_roots(&self, roots: &Roots) {
        self.0.broker.set_roots(roots);
    }

    /// The modules that scripts can import.
    pub fn skills(&self) -> &Skills {
        &self.0.broker.skills
    }

    /// A warning for each glob in the policy that is known to match no tool.
    pub fn policy_warnings(&self) -> Vec<String> {
        self.0.broker.idle_globs()
    }

    /// Whether an HTTP `Via` header says that a request came from this very process, as a loop would.
    #[cfg(feature = "mcp")]
    pub fn has_sent(&self, via: &str) -> bool {
        via.contains(&*crate::source::VIA)
    }

    pub(crate) fn access(&self, requester: Requester) -> Arc<Access> {
        let tracing = crate::broker::Tracing { spans: self.0.process.spans, ..requester.tracing.clone() };
        self.0.broker.access(
            Requester { tracing, ..requester },
            super::origin::run_id(),
            Instant::now() + self.0.limits.timeout().min(units::LONGEST),
        )
    }

    fn unattended(&self) -> Arc<Access> {
        self.access(Requester::default())
    }
}

#[cfg(feature = "cli")]
impl ServerListing {
    /// Brings the typed wrappers in `out/servers` up to date, and gives the number of their files.
    pub fn write_wrappers(
        servers: &[Self],
        language: Language,
        out: &std::path::Path,
    ) -> anyhow::Result<usize> {
        let servers: Vec<_> =
            servers.iter().map(|server| (server.name.clone(), server.tools.clone())).collect();
        crate::discovery::generate(&servers, language, out)
    }
}
