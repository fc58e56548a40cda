//! Getting a document's catalog: from the cache, or else from its file or URL.

use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, anyhow, bail, ensure};
use reqwest::Method;
use reqwest::header::HeaderMap;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::task::spawn_blocking;
use url::Url;

use super::catalog::Catalog;
use crate::config::{Api, Document, ServerConfig};
use crate::source::UpstreamOptions;
use crate::source::http::body::Body;
use crate::source::http::endpoint::{Endpoint, Reach, Request};
use crate::tool::Nobody;
use crate::util::units::MIB;
use crate::util::{disk, json, text};

const MAX_DOCUMENT_BYTES: usize = 128 * MIB;
/// Of values once parsed. The largest public documents have under a million.
const MAX_VALUES: usize = 5_000_000;
const CACHE_LIFETIME: Duration = Duration::from_hours(24);
const DEFAULT_FETCH_TIMEOUT: Duration = Duration::from_mins(1);

#[derive(Clone)]
pub(super) struct Loader {
    config: ServerConfig,
    api: Api,
    options: UpstreamOptions,
}

impl Loader {
    pub fn new(config: &ServerConfig, api: &Api, options: &UpstreamOptions) -> Self {
        Self { config: config.clone(), api: api.clone(), options: options.clone() }
    }

    pub fn is_current(&self, catalog: &Catalog) -> bool {
        let made_from = catalog.summary.made_from;
        match self.api.document {
            Document::File(_) => self.stamp() == made_from,
            Document::Url(_) => {
                made_from.is_some_and(|(at, _)| at.elapsed().is_ok_and(|age| age < CACHE_LIFETIME))
            }
        }
    }

    pub async fn load(&self, endpoint: &Endpoint, is_doubted: bool) -> anyhow::Result<Catalog> {
        let (started, path) = (Instant::now(), self.cache_path());
        let cached = spawn_blocking(move || Catalog::parse(std::fs::read(path?).ok()?, true)).await?;
        let mut catalog = match cached {
            Some(cached) if self.is_current(&cached) && !is_doubted => cached,
            cached => match (self.load_anew(endpoint).await, cached) {
                (Err(error), Some(cached)) if self.api.document.url().is_some() => {
                    tracing::warn!("server `{}` keeps its cached document: {error:#}", self.config.name);
                    cached
                }
                (loaded, _) => loaded?,
            },
        };
        catalog.load_time = started.elapsed();
        Ok(catalog)
    }

    async fn load_anew(&self, endpoint: &Endpoint) -> anyhow::Result<Catalog> {
        let (loader, stamp) = (self.clone(), self.stamp());
        let fetched = match self.api.document.url() {
            Some(url) => Some(self.fetch(endpoint, url).await.context("its document cannot be fetched")?),
            None => None,
        };
        let convert = move || {
            let text = match (fetched, &loader.api.document) {
                (None, Document::File(path)) => crate::util::document::read(path)?,
                (bytes, _) => {
                    text::decode(&bytes.unwrap_or_default()).context("its document cannot be read")?
                }
            };
            let lines = Catalog::write(&parse(text)?, &loader.config, &loader.api.remote, stamp)?;
            if let Some(path) = loader.cache_path()
                && !(loader.options.holds_credential)(&lines, Vec::new())
                && let Err(error) = disk::write_atomically(&path, lines.as_bytes())
            {
                tracing::debug!(%error, "cannot cache an OpenAPI document's tools");
            }
            Catalog::parse(lines.into(), false).context("its document is nested too deeply")
        };
        spawn_blocking(convert).await?
    }

    async fn fetch(&self, endpoint: &Endpoint, url: Url) -> anyhow::Result<Vec<u8>> {
        let api = self
            .api
            .base
            .as_ref()
            .and_then(|base| Url::parse(base.expose()).ok())
            .unwrap_or_else(|| url.clone());
        let own = url.origin();
        let bounds = |_: &Method, next: &Url| {
            Some(Reach {
                private_addresses: next.origin() == own,
                credentials: next.origin() == api.origin(),
            })
        };
        let request = Request {
            method: Method::GET,
            url,
            headers: HeaderMap::new(),
            body: Body::Empty,
            follows_redirects: true,
            only_reads: true,
        };
        let fetching = endpoint.send(request, &bounds, &Nobody, MAX_DOCUMENT_BYTES);
        let answer =
            tokio::time::timeout(self.config.start_timeout.unwrap_or(DEFAULT_FETCH_TIMEOUT), fetching).await;
        let answer = answer
            .context("it took longer than `startTimeout`")?
            .map_err(|failure| anyhow!("its server {failure}"))?;
        ensure!(answer.status.is_success(), "its server answered HTTP {}", answer.status);
        Ok(answer.body)
    }

    /// When a file was last written and its length, or for a URL the present.
    fn stamp(&self) -> Option<(SystemTime, u64)> {
        match &self.api.document {
            Document::File(path) => path.metadata().and_then(|file| Ok((file.modified()?, file.len()))).ok(),
            Document::Url(_) => Some((SystemTime::now(), 0)),
        }
    }

    fn cache_path(&self) -> Option<PathBuf> {
        let key = Sha256::digest(self.config.identity(|secret| secret.expose().to_owned()).to_string());
        Some(self.options.home.as_ref()?.cache.join("tools").join(hex::encode(&key[..16]) + ".jsonl"))
    }
}

fn parse(text: String) -> anyhow::Result<Value> {
    match text.trim_start().chars().next() {
        Some('<') => bail!("its document is a web page; give the address of the JSON or YAML behind it"),
        Some('{') => {
            ensure!(
                json::weight(&text) - text.len() <= MAX_VALUES * json::VALUE_BYTES,
                "its document is too large"
            );
            json::parse(text.as_bytes()).context("its document is not valid JSON")
        }
        _ => {
            // The JSON parser's own markers mean the same to it here.
            ensure!(!text.contains("$serde_json::"), "its document has a reserved key");
            let options = serde_saphyr::options! {
                budget: serde_saphyr::budget! {
                    max_events: 4 * MAX_VALUES,
                    max_nodes: 2 * MAX_VALUES,
                    max_total_scalar_bytes: MAX_DOCUMENT_BYTES,
                    max_depth: json::MAX_DEPTH,
                    enforce_alias_anchor_ratio: false,
                },
                duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
                strict_booleans: true,
                with_snippet: false,
            };
            serde_saphyr::from_str_with_options(&text, options).context("its document is not valid YAML")
        }
    }
}
