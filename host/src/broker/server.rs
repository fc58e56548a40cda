//! A source under the name by which scripts know it.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::config::{ServerConfig, Transport, UrlGrant};
use crate::discovery::resolve_tool;
use crate::source::ToolSource;
use crate::tool::{Failure, Tools};
use crate::util::sync::lock;

pub(crate) struct Server {
    name: String,
    pub(super) source: Arc<dyn ToolSource>,
    /// The entry that it comes from, if any.
    pub config: Option<ServerConfig>,
    url_grant: Option<UrlGrant>,
    pub(super) is_in_a_trace: AtomicBool,
    /// For a source that keeps no list of its own.
    last_listed: Mutex<Option<Tools>>,
}

impl Server {
    pub fn new(name: String, source: Arc<dyn ToolSource>, config: Option<&ServerConfig>) -> Arc<Self> {
        let url_grant = match config.map(|config| &config.transport) {
            Some(Transport::Fetch(fetch)) => Some(fetch.grant.clone()),
            Some(_) => None,
            None => source.cached_tools().and_then(|tools| {
                UrlGrant::parse(
                    &source.granted_urls(),
                    &tools.iter().map(|tool| tool.name.clone()).collect::<Vec<_>>(),
                )
                .ok()
            }),
        };
        Arc::new(Self {
            name,
            source,
            url_grant,
            is_in_a_trace: false.into(),
            config: config.cloned(),
            last_listed: Mutex::default(),
        })
    }

    pub fn call_timeout(&self) -> Option<Duration> {
        self.config.as_ref()?.call_timeout
    }

    pub fn asks_for(&self, tool: &str, is_read_only: bool) -> bool {
        self.config.as_ref().is_some_and(|config| config.tool_rules.asks_for(tool, is_read_only))
    }

    pub fn checks_arguments(&self) -> bool {
        self.config.as_ref().is_none_or(|config| config.checks_arguments)
    }

    pub fn is_per_user(&self) -> bool {
        self.config.as_ref().is_some_and(|config| config.per_user.is_some())
    }

    pub fn url_grant(&self) -> Option<&UrlGrant> {
        self.url_grant.as_ref()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Starts nothing.
    pub fn known_tools(&self) -> Option<Tools> {
        self.source.cached_tools().or_else(|| lock(&self.last_listed).clone())
    }

    /// For discovery, which makes do with a recent list.
    pub async fn tools(&self) -> Result<Tools, Failure> {
        self.source.recent_tools().await.inspect(|tools| self.remember(tools))
    }

    /// What it offers now.
    pub async fn live_tools(&self) -> Result<Tools, Failure> {
        self.source.tools().await.inspect(|tools| self.remember(tools))
    }

    /// The list that `listing` gives, or a new one if that lacks the name: few servers announce a new tool.
    pub async fn tools_with(
        &self,
        name: &str,
        listing: impl Future<Output = Result<Tools, Failure>>,
    ) -> Result<Tools, Failure> {
        let (asked_at, tools) = (Instant::now(), listing.await?);
        if resolve_tool(&self.name, name, &tools, &|_| true).is_ok() {
            return Ok(tools);
        }
        self.source.tools_since(asked_at).await.inspect(|tools| self.remember(tools))
    }

    fn remember(&self, tools: &Tools) {
        *lock(&self.last_listed) = Some(tools.clone());
    }
}
