//! The tools outside a script: finding them, describing them and looking after their servers.

use std::sync::Arc;
use std::time::Instant;

use super::Executor;
use crate::broker::{Access, Found, Match, Query, Requester, ServerListing};
use crate::discovery::Detail;
use crate::script::Language;
use crate::skills::Skills;
use crate::tool::{Failure, Roots};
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

    /// The servers that have a tool to offer, or may have. Starts nothing.
    pub fn server_names(&self) -> Vec<String> {
        self.unattended().server_names()
    }

    /// Those servers with their tools, from a recent list where there is one.
    pub async fn servers(&self) -> Vec<ServerListing> {
        self.unattended().servers().await
    }

    /// The same, sooner: of a very large server's tools it may leave out the schemas.
    pub async fn servers_in_brief(&self) -> Vec<ServerListing> {
        self.unattended().servers_in_brief().await
    }

    /// Starts every server and asks it for its tools.
    pub async fn check_servers(&self) -> Vec<ServerListing> {
        self.unattended().check_servers().await
    }

    /// Has a person log in to a server, on the page that `visit` is given. Gives its number of tools.
    pub async fn log_in(&self, server: &str, visit: impl Fn(&str) + Sync) -> Result<usize, Failure> {
        self.0.broker.log_in(server, &visit).await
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
        self.0.broker.access(requester, Instant::now() + self.0.limits.timeout().min(units::LONGEST))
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
