//! Discovery under the policy: a denied tool is never listed, found or described.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::knowledge::ServerTools;
use super::{Access, Server};
use crate::discovery::{
    Detail, Entry, Matches, resolve_server, resolve_tool, signature, split_qualified, summary,
};
use crate::privacy::Vault;
use crate::script::Language;
use crate::skills;
use crate::source::Status;
use crate::tool::{Failure, Tool, Tools};
use crate::util::text::{clip, escape_controls};

/// How long discovery waits, in all, for servers whose tools it has never seen.
const MAX_START_WAIT: Duration = Duration::from_secs(15);
const DEFAULT_MATCHES: usize = 10;

/// Where Claude Code cuts them, so servers are written to fit.
const MAX_INSTRUCTIONS_BYTES: usize = 2048;

/// A search for tools. A string converts into one.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Query {
    /// Keywords, or a tool's name. With none, every tool matches.
    pub query: String,
    /// Looks only at this server.
    pub server: Option<String>,
    /// How much to say of each match. The default is its description.
    pub detail: Option<Detail>,
    /// The most matches to give. The default is 10.
    pub limit: Option<usize>,
    /// The language of signatures.
    #[serde(skip)]
    pub language: Language,
}

impl From<&str> for Query {
    fn from(query: &str) -> Self {
        Self { query: query.to_owned(), ..Self::default() }
    }
}

/// What a search found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Found {
    /// Best first.
    pub matches: Vec<Match>,
    /// How many there are without the limit.
    pub total: usize,
    /// Why a server's tools are missing.
    pub problems: Vec<String>,
    /// If no tool matches well, the servers with their numbers of tools, to be browsed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub servers: Option<Vec<(String, usize)>>,
}

/// One tool, described for a model.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Match {
    /// Its server's name.
    pub server: String,
    /// Its own name.
    pub tool: String,
    /// One line, unless only names were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// A call to copy and its types, for [`Detail::Full`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signature: Option<String>,
    /// What its server wants a model to know. In a search, only the server's first match has them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
}

/// One server, with no credential in it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ServerListing {
    /// What scripts call it.
    pub name: String,
    /// Those that the policy lets through.
    pub tools: Vec<Arc<Tool>>,
    /// Why its tools could not be listed.
    pub problem: Option<String>,
    /// How it is doing.
    pub status: Status,
    /// Whether each user has a connection or a process of their own.
    pub per_user: bool,
    /// Whether it is reached over HTTP, and so may have a login.
    pub is_remote: bool,
    /// What it grants, if it is a `fetch` entry.
    pub urls: Vec<String>,
}

impl Access {
    /// Leaves out a server whose tools are all denied.
    pub fn server_names(&self) -> Vec<String> {
        let is_shown = |upstream: &&Arc<Server>| {
            let shown = |tools: Arc<[Arc<Tool>]>| {
                tools.is_empty() || tools.iter().any(|tool| self.sees(upstream.name(), tool))
            };
            upstream.known_tools().is_none_or(shown)
        };
        self.broker.servers.iter().filter(is_shown).map(|upstream| upstream.name().to_owned()).collect()
    }

    pub async fn servers(&self) -> Vec<ServerListing> {
        self.servers_in_brief().await.into_iter().map(|listing| self.listing_in_full(listing)).collect()
    }

    pub async fn servers_in_brief(&self) -> Vec<ServerListing> {
        self.servers_within(self.remaining_start_wait()).await
    }

    pub async fn servers_within(&self, wait: Duration) -> Vec<ServerListing> {
        let upstreams = &self.broker.servers;
        let listings = join_all(upstreams.iter().map(|upstream| self.listing(upstream, wait))).await;
        let shown = self.server_names();
        listings.into_iter().filter(|listing| shown.contains(&listing.name)).collect()
    }

    /// Asks every server itself, starting it if need be, and not its cached list.
    pub async fn check_servers(&self) -> Vec<ServerListing> {
        let check = async |upstream: &Arc<Server>| {
            let tools = upstream.live_tools().await;
            let tools = tools.map_err(|failure| self.cleaned(upstream.name(), failure).message);
            self.listing_in_full(self.to_listing(upstream, tools))
        };
        join_all(self.broker.servers.iter().map(check)).await
    }

    /// The tools that `expose` names, of the servers that list theirs within `max_wait`.
    pub async fn exposed(&self, max_wait: Duration) -> Vec<(String, Arc<Tool>)> {
        let expose = &self.broker.policy.expose;
        let upstreams = self.broker.servers.iter().filter(|upstream| expose.may_match_on(upstream.name()));
        let listings = join_all(upstreams.map(|upstream| self.listing(upstream, max_wait))).await;
        let tools = listings.into_iter().flat_map(|ServerListing { name, tools, .. }| {
            tools.into_iter().map(move |tool| (name.clone(), tool))
        });
        let exposed = tools.filter(|(server, tool)| expose.matches(&format!("{server}.{}", tool.name)));
        exposed
            .map(|(server, tool)| (server.clone(), self.without_credentials(&self.in_full(&server, &tool))))
            .collect()
    }

    pub async fn search(&self, query: &Query) -> Result<Found, Failure> {
        let upstreams = &self.broker.servers;
        let mut problems = Vec::new();
        let only = match query.server.as_deref().filter(|server| !server.is_empty()) {
            Some(server) if self.means_skills(server) => Some(skills::SERVER.to_owned()),
            Some(server) => Some(self.catalog(server).await?.0.to_string()),
            None => {
                let waits =
                    upstreams.iter().map(|upstream| self.tools_within(upstream, self.remaining_start_wait()));
                problems.extend(join_all(waits).await.into_iter().filter_map(Result::err));
                None
            }
        };
        let mut catalogs: Vec<ServerTools> = upstreams
            .iter()
            .filter_map(|upstream| Some((upstream.name().into(), upstream.known_tools()?)))
            .collect();
        if self.means_skills(skills::SERVER) {
            catalogs.push((skills::SERVER.into(), self.broker.skills.as_tools()));
        }
        let index = self.broker.knowledge.index(catalogs);
        let keep = |entry: &Entry| {
            only.as_deref().is_none_or(|only| only == &*entry.server) && self.sees(&entry.server, &entry.tool)
        };
        let text = clip(&query.query, 2000);
        let Matches { entries: found, are_weak } = index.search(&text, &keep);
        let default_limit = DEFAULT_MATCHES.max(index.count_named(&text, &keep));
        let detail = query.detail.unwrap_or(Detail::Description);
        let mut introduced = HashSet::new();
        let matches = found.iter().take(query.limit.unwrap_or(default_limit)).map(|entry| {
            if introduced.insert(&entry.server) {
                self.present(&entry.server, &entry.tool, detail, query.language)
            } else {
                self.present_tool(&entry.server, &entry.tool, detail, query.language)
            }
        });
        Ok(Found {
            matches: matches.collect(),
            total: found.len(),
            problems,
            servers: are_weak.then(|| self.tool_counts()),
        })
    }

    fn tool_counts(&self) -> Vec<(String, usize)> {
        let count = |upstream: &Arc<Server>| {
            let shown =
                upstream.known_tools()?.iter().filter(|tool| self.sees(upstream.name(), tool)).count();
            (shown > 0).then(|| (upstream.name().to_owned(), shown))
        };
        self.broker.servers.iter().filter_map(count).collect()
    }

    pub async fn describe(
        &self,
        server: &str,
        tool: &str,
        detail: Detail,
        language: Language,
    ) -> Result<Match, Failure> {
        // Search shows a tool as `server.tool`, so that is how it comes back.
        let (server, tool) = match server {
            "" => {
                let names = self.broker.servers.iter().map(|upstream| upstream.name());
                split_qualified(tool, &names.chain([skills::SERVER]).collect::<Vec<_>>())?
            }
            _ => (server, tool),
        };
        let (server, tool) = self.find(server, tool).await?;
        Ok(self.present(&server, &tool, detail, language))
    }

    pub(super) async fn find(&self, server: &str, tool: &str) -> Result<(Arc<str>, Arc<Tool>), Failure> {
        let (server, tools) = &self.catalog_with(server, Some(tool)).await?;
        let tool = resolve_tool(server, tool, tools, &|tool| self.sees(server, tool));
        let tool = tool.map_err(|failure| self.cleaned(server, failure))?.clone();
        if !self.means_skills(server) {
            self.permit(server, &tool.name, self.broker.is_read_only(server, &tool))?;
        }
        Ok((server.clone(), self.in_full(server, &tool)))
    }

    /// Every tool of one server, denied ones included. Waits for it to start if it has to.
    pub(super) async fn catalog(&self, server: &str) -> Result<ServerTools, Failure> {
        self.catalog_with(server, None).await
    }

    /// Looks again if the `wanted` tool is not among them.
    async fn catalog_with(&self, server: &str, wanted: Option<&str>) -> Result<ServerTools, Failure> {
        if self.means_skills(server) {
            return Ok((skills::SERVER.into(), self.broker.skills.as_tools()));
        }
        let upstreams = &self.broker.servers;
        let names: Vec<&str> = upstreams.iter().map(|upstream| upstream.name()).collect();
        let upstream = &upstreams[resolve_server(server, &names)?];
        let tools = match wanted {
            Some(wanted) => upstream.tools_with(wanted, upstream.tools()).await,
            None => upstream.tools().await,
        };
        let tools = tools.map_err(|failure| self.cleaned(upstream.name(), failure))?;
        Ok((upstream.name().into(), tools))
    }

    /// A skill is only source code, and has no rights of its own to deny.
    pub(super) fn sees(&self, server: &str, tool: &Tool) -> bool {
        self.means_skills(server)
            || self.permit(server, &tool.name, self.broker.is_read_only(server, tool)).is_ok()
    }

    /// A tool, with its server's instructions.
    pub(super) fn present(
        &self,
        server: &str,
        tool: &Arc<Tool>,
        detail: Detail,
        language: Language,
    ) -> Match {
        Match { instructions: self.instructions(server), ..self.present_tool(server, tool, detail, language) }
    }

    fn in_full(&self, server: &str, tool: &Arc<Tool>) -> Arc<Tool> {
        let upstream = self.broker.servers.iter().find(|upstream| upstream.name() == server);
        upstream.map_or_else(|| tool.clone(), |upstream| upstream.source.in_full(tool))
    }

    fn listing_in_full(&self, mut listing: ServerListing) -> ServerListing {
        for tool in &mut listing.tools {
            let full = self.in_full(&listing.name, tool);
            if !Arc::ptr_eq(&full, tool) {
                *tool = self.without_credentials(&full);
            }
        }
        listing
    }

    pub(super) fn instructions(&self, server: &str) -> Option<String> {
        let upstream = self.broker.servers.iter().find(|upstream| upstream.name() == server)?;
        let redacted = self.broker.redact(&upstream.source.instructions()?);
        Some(clip(&escape_controls(&redacted), MAX_INSTRUCTIONS_BYTES).into_owned())
    }

    fn present_tool(&self, server: &str, tool: &Arc<Tool>, detail: Detail, language: Language) -> Match {
        let tool = &if detail == Detail::Full { self.in_full(server, tool) } else { tool.clone() };
        let shown = self.without_credentials(tool);
        let signature = (detail == Detail::Full).then(|| match self.means_skills(server) {
            true => self.broker.skills.usage(&tool.name, language),
            false => signature(server, &shown, self.broker.knowledge.shape(server, tool).as_ref(), language),
        });
        let safe = |text: &str| escape_controls(&self.broker.redact(text)).into_owned();
        Match {
            server: server.to_string(),
            tool: safe(&shown.name),
            description: (detail != Detail::Name).then(|| safe(&summary(&shown))),
            signature: signature.as_deref().map(safe),
            instructions: None,
        }
    }

    /// Done before any text is shortened, which could leave half a credential unrecognised.
    pub(super) fn without_credentials(&self, tool: &Arc<Tool>) -> Arc<Tool> {
        let mut definition = json!(tool);
        self.broker.redactor().redact(&mut definition);
        serde_json::from_value(definition).map_or_else(|_| tool.clone(), Arc::new)
    }

    /// A real server of that name wins.
    pub(super) fn means_skills(&self, server: &str) -> bool {
        server == skills::SERVER && self.broker.servers.iter().all(|upstream| upstream.name() != server)
    }

    async fn listing(&self, upstream: &Arc<Server>, max_wait: Duration) -> ServerListing {
        self.to_listing(upstream, self.tools_within(upstream, max_wait).await)
    }

    fn to_listing(&self, upstream: &Server, listed: Result<Tools, String>) -> ServerListing {
        let (name, mut status) = (upstream.name().to_owned(), upstream.source.status());
        let Status { protocol_version, error, stderr, skipped_tools, .. } = &mut status;
        for text in protocol_version.iter_mut().chain(error).chain([stderr]).chain(skipped_tools) {
            *text = self.broker.redact(text);
        }
        let shown = listed.iter().flat_map(|tools| tools.iter()).filter(|tool| self.sees(&name, tool));
        let tools = shown.map(|tool| self.without_credentials(tool)).collect();
        let is_remote = upstream.config.as_ref().is_some_and(|config| config.transport.remote().is_some());
        ServerListing {
            name,
            tools,
            urls: self.urls_of(upstream),
            problem: listed.err(),
            status,
            per_user: upstream.is_per_user(),
            is_remote,
        }
    }

    async fn tools_within(
        &self,
        upstream: &Arc<Server>,
        max_wait: Duration,
    ) -> Result<Arc<[Arc<Tool>]>, String> {
        match tokio::time::timeout(max_wait, upstream.tools()).await {
            Ok(tools) => tools.map_err(|failure| self.cleaned(upstream.name(), failure).message),
            Err(_) => upstream
                .known_tools()
                .ok_or_else(|| format!("server `{}` is still starting; ask again soon", upstream.name())),
        }
    }

    /// Counted from the first wait, so that a server which hangs delays discovery once, not each time.
    fn remaining_start_wait(&self) -> Duration {
        MAX_START_WAIT.saturating_sub(self.broker.knowledge.first_waited.get_or_init(Instant::now).elapsed())
    }

    fn cleaned(&self, server: &str, failure: Failure) -> Failure {
        let masked =
            self.broker.masker.mask_text(&self.broker.redact(&failure.message), server, &Vault::new(None));
        Failure {
            message: escape_controls(&masked.unwrap_or_else(|refusal| refusal.message)).into_owned(),
            ..failure
        }
    }
}
