//! An OpenAPI document as a server, with a tool for each operation.
//!
//! ```text
//! document ─▶ catalog ─▶ operation ─▶ swagger, schema      once, and then cached
//!                └─────▶ plan ─▶ request ─▶ style          for each call
//! ```

mod catalog;
mod document;
mod effects;
mod encode;
mod media;
mod operation;
mod plan;
mod request;
mod schema;
mod style;
mod swagger;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use reqwest::header::ACCEPT;
use serde_json::{Map, Value};
use url::Url;

use self::catalog::Catalog;
use self::document::Loader;
use super::endpoint::{Endpoint, Reach};
use crate::config::{Api, Document, ServerConfig};
use crate::source::oauth::{self, Endpoints};
use crate::source::{State, Status, ToolSource, UpstreamOptions, about, unavailable};
use crate::tool::{Browser, Caller, Failure, FailureKind, Secret, Tool, Tools};
use crate::util::sync::lock;

/// A script that guesses at names must not have a large document fetched for each guess.
const MIN_REFETCH_AGE: Duration = Duration::from_secs(10);

pub(crate) struct OpenApiServer(Arc<Shared>);

struct Shared {
    name: String,
    api: Api,
    endpoint: Endpoint,
    loader: Loader,
    /// Held while the document is read.
    loading: tokio::sync::Mutex<()>,
    latest: Mutex<Option<(Instant, Loaded)>>,
}

type Loaded = Result<Arc<Catalog>, Failure>;

impl OpenApiServer {
    /// Reads nothing yet.
    pub fn new(config: &ServerConfig, api: &Api, options: &UpstreamOptions) -> Self {
        Self(Arc::new(Shared {
            name: config.name.clone(),
            api: api.clone(),
            endpoint: Endpoint::new(&config.name, &api.remote, options),
            loader: Loader::new(config, api, options),
            loading: tokio::sync::Mutex::default(),
            latest: Mutex::default(),
        }))
    }

    /// With `is_doubted`, a document at a URL is fetched again although it is cached.
    async fn catalog(&self, is_doubted: bool) -> Loaded {
        if let Some(catalog) = self.0.usable(is_doubted) {
            return catalog;
        }
        let shared = self.0.clone();
        let loading = tokio::spawn(async move {
            let _alone = shared.loading.lock().await;
            if let Some(catalog) = shared.usable(is_doubted) {
                return catalog;
            }
            let loaded = shared.loader.load(&shared.endpoint, is_doubted).await;
            let loaded = loaded
                .map_err(|error| about(&shared.name, unavailable(format!("cannot be used: {error:#}"))));
            lock(&shared.latest).insert((Instant::now(), loaded.map(Arc::new))).1.clone()
        });
        loading.await.map_err(|error| unavailable(error.to_string()))?
    }
}

impl Shared {
    fn usable(&self, is_doubted: bool) -> Option<Loaded> {
        let (loaded_at, catalog) = lock(&self.latest).clone()?;
        let is_new = loaded_at.elapsed() < MIN_REFETCH_AGE;
        let is_usable = match (&catalog, &self.api.document) {
            (Ok(catalog), Document::File(_)) => self.loader.is_current(catalog),
            (Ok(catalog), Document::Url(_)) if catalog.is_from_cache && is_doubted => false,
            (Ok(catalog), Document::Url(_)) => is_new || !is_doubted && self.loader.is_current(catalog),
            (Err(_), _) => loaded_at.elapsed() < Duration::from_secs(1),
        };
        is_usable.then_some(catalog)
    }

    fn known(&self) -> Option<Arc<Catalog>> {
        lock(&self.latest).as_ref()?.1.clone().ok()
    }

    /// Where an operation is sent, and how far that address is trusted.
    fn base(&self, in_document: Option<&str>) -> Result<(Url, Reach), Failure> {
        let trusted = Reach { private_addresses: true, credentials: true };
        let unusable = || {
            unavailable("cannot be used: its document names no http or https server; add `url` to its entry")
        };
        let named = self.api.base.as_ref().map(Secret::expose);
        if let Some(unfinished) = in_document.filter(|url| named.is_none() && url.contains('{')) {
            return Err(unavailable(format!(
                "cannot be used: its document's server, {unfinished}, has a variable with no text as its default; add `url` to its entry"
            )));
        }
        let url = Url::options()
            .base_url(self.api.document.url().as_ref())
            .parse(named.or(in_document).unwrap_or("/"));
        let url = url.ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(unusable)?;
        match named.is_some() || self.vouches_for(&url) {
            true => Ok((url, trusted)),
            false if self.endpoint.has_credentials() => Err(unavailable(format!(
                "was not called: its document names a server at {}, and was fetched from elsewhere; if that may have the \
                 credentials, put its address in the entry's `url`",
                url.origin().ascii_serialization()
            ))),
            false => Ok((url, Reach { private_addresses: false, credentials: false })),
        }
    }

    /// Whoever can change a fetched document is trusted only with its own origin.
    fn vouches_for(&self, url: &Url) -> bool {
        let base = self.api.base.as_ref().and_then(|base| Url::parse(base.expose()).ok());
        self.api.document.url().is_none_or(|own| {
            [Some(own), base].into_iter().flatten().any(|known| known.origin() == url.origin())
        })
    }

    fn oauth_endpoints(&self, catalog: &Catalog) -> Endpoints {
        if self.api.remote.oauth.token_url.is_some() {
            return Endpoints::of_entry(&self.api.remote);
        }
        let base = self.base(catalog.summary.server.as_deref()).ok().map(|(base, _)| base);
        let trusted = |address: &Option<String>| {
            let url = Url::options().base_url(base.as_ref()).parse(address.as_ref()?).ok()?;
            self.vouches_for(&url).then(|| url.into())
        };
        let Endpoints { authorization, token, client_token } = &catalog.summary.oauth;
        Endpoints {
            authorization: trusted(authorization),
            token: trusted(token),
            client_token: trusted(client_token),
        }
    }
}

#[async_trait]
impl ToolSource for OpenApiServer {
    async fn tools(&self) -> Result<Tools, Failure> {
        Ok(self.catalog(false).await?.summary.tools.clone())
    }

    async fn tools_since(&self, _: Instant) -> Result<Tools, Failure> {
        Ok(self.catalog(true).await?.summary.tools.clone())
    }

    fn cached_tools(&self) -> Option<Tools> {
        Some(self.0.known()?.summary.tools.clone())
    }

    fn in_full(&self, tool: &Arc<Tool>) -> Arc<Tool> {
        let operation = self.0.known().and_then(|catalog| catalog.operation(&tool.name));
        operation.map_or_else(|| tool.clone(), |operation| operation.tool.clone())
    }

    async fn call(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        caller: &Arc<dyn Caller>,
    ) -> Result<Value, Failure> {
        let (Self(shared), catalog) = (self, self.catalog(false).await?);
        let gone =
            || Failure::new(FailureKind::UnknownTool, format!("`{tool}` is no longer in the document"));
        let (operation, endpoint) = (catalog.operation(tool).ok_or_else(gone)?, &shared.endpoint);
        let plan = &operation.plan;
        let named = |failure| about(&shared.name, failure);
        let (base, reach) =
            shared.base(plan.server.as_deref().or(catalog.summary.server.as_deref())).map_err(named)?;
        let request = request::build(&operation, &base, arguments, endpoint.sets(&ACCEPT))?;
        endpoint.use_oauth(&shared.oauth_endpoints(&catalog)).map_err(named)?;
        let bounds = |_: &_, url: &Url| (url.origin() == base.origin()).then_some(reach);
        let answer = endpoint.send(request, &bounds, &**caller, endpoint.max_bytes).await.map_err(named)?;
        let result = answer.into_typed_result(plan.expects_json, endpoint.max_bytes);
        result.map_err(|failure| named(failure).with_unknown_outcome())
    }

    fn instructions(&self) -> Option<Arc<str>> {
        Some(
            "An HTTP API. A status outside 2xx throws a ToolError with `status`. For headers, as in paging, \
             mcp.callRaw (call_raw) gives {status, headers, structuredContent: {result}}."
                .into(),
        )
    }

    fn credentials(&self) -> Vec<Secret> {
        self.0.endpoint.keyring.tokens()
    }

    async fn check_login(&self) -> Result<(), Failure> {
        self.0.endpoint.use_oauth(&self.0.oauth_endpoints(&*self.catalog(false).await?))?;
        self.0.endpoint.check_login().await
    }

    async fn log_in(&self, browser: &dyn Browser) -> Result<(), Failure> {
        let (Endpoint { remote, keyring, .. }, catalog) = (&self.0.endpoint, self.catalog(false).await?);
        let outcome = oauth::authorize_api(remote, &self.0.oauth_endpoints(&catalog), keyring, browser).await;
        outcome.map_err(|error| unavailable(format!("{error:#}")))
    }

    fn status(&self) -> Status {
        match lock(&self.0.latest).clone() {
            None => Status { state: State::Idle, ..Status::default() },
            Some((_, Err(failure))) => {
                Status { state: State::Failed, error: Some(failure.message), ..Status::default() }
            }
            Some((_, Ok(catalog))) => Status {
                protocol_version: Some(catalog.summary.format.clone()),
                start_ms: Some(catalog.load_time.as_secs_f64() * 1e3),
                skipped_tools: catalog.summary.skipped.clone(),
                ..Status::default()
            },
        }
    }
}
