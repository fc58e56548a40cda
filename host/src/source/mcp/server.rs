//! Supervises one server: starts it when it is needed, and again when it has died.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared as SharedFuture};
use serde_json::{Map, Value, json};
use tokio::time::timeout;

use super::client::Client;
use super::connection::{Connection, Opening};
use super::conversation::Conversation;
use super::http::streamable::Streamable;
use super::http::{Endpoint, mirror, sse};
use super::link::{Inbox, Link};
use super::listing::Listing;
use super::roots::RootsOffer;
use super::tail::Tail;
use super::tool_cache::ToolCache;
use super::{Shared, lock, stdio, unavailable};
use crate::config::{Remote, RemoteProtocol, ServerConfig, Transport};
use crate::source::{State, Status};
use crate::tool::{Caller, Failure, FailureKind, Roots, STDERR_HEADING, Tools};

/// For the handshake and the first tool list together, unless the entry says otherwise.
const START_TIMEOUT: Duration = Duration::from_secs(30);

/// The wait after a failed start, which doubles with each failure in a row.
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(30);

/// How long a start waits to learn whether the client has roots. If they come later, it takes a restart.
const MAX_CLIENT_WAIT: Duration = Duration::from_secs(3);

/// How long discovery waits for a running server's new list before it makes do with the old one.
const MAX_REFRESH_WAIT: Duration = Duration::from_secs(2);

pub(crate) struct Upstream {
    pub(super) config: Arc<ServerConfig>,
    shared: Arc<Shared>,
    pub(super) cache: Arc<ToolCache>,
    life: Mutex<Life>,
}

#[derive(Default)]
struct Life {
    phase: Phase,
    failed_starts: u32,
    /// Of the latest start, finished or not.
    link: Option<Arc<dyn Link>>,
    tail: Arc<Tail>,
    skipped_tools: Vec<String>,
}

#[derive(Default)]
enum Phase {
    #[default]
    Idle,
    Starting(SharedFuture<BoxFuture<'static, Result<Arc<Running>, Failure>>>),
    Ready(Arc<Running>),
    Failed {
        failure: Failure,
        retry_at: Instant,
    },
}

pub(super) struct Running {
    pub connection: Arc<Connection>,
    pub listing: Mutex<Listing>,
    start_time: Duration,
}

impl Upstream {
    pub(super) fn new(config: ServerConfig, shared: Arc<Shared>) -> Self {
        let config = Arc::new(config);
        let cache = Arc::new(ToolCache::new(config.clone(), shared.clone()));
        Self { config, shared, cache, life: Mutex::default() }
    }

    pub fn name(&self) -> &str {
        &self.config.name
    }

    /// The latest list, else the cached one. Starts nothing, and is the same `Arc` until the list changes.
    pub fn known_tools(&self) -> Option<Tools> {
        self.cache.tools()
    }

    /// For discovery: starts the server only if there is no list from the last day.
    pub async fn tools(self: &Arc<Self>) -> Result<Tools, Failure> {
        let running = match &lock(&self.life).phase {
            Phase::Ready(running) if running.connection.is_open() => Some(running.clone()),
            _ => None,
        };
        if let Some(running) = running {
            let _ = timeout(MAX_REFRESH_WAIT, self.current_list(&running, None)).await;
        }
        match self.cache.recent_tools() {
            Some(tools) => Ok(tools),
            None => Ok(self.current_list(&self.started().await?, None).await),
        }
    }

    /// What the running server offers now.
    pub async fn live_tools(self: &Arc<Self>) -> Result<Tools, Failure> {
        Ok(self.current_list(&self.ready().await?, None).await)
    }

    /// The same, from a list that was asked for after `since`.
    pub async fn tools_since(self: &Arc<Self>, since: Instant) -> Result<Tools, Failure> {
        Ok(self.current_list(&self.ready().await?, Some(since)).await)
    }

    /// The whole MCP result, even with `isError`. Dropping the future cancels the call.
    pub async fn call(
        self: &Arc<Self>,
        tool: &str,
        arguments: Map<String, Value>,
        caller: &Arc<dyn Caller>,
    ) -> Result<Value, Failure> {
        let mut params = json!({"name": tool});
        params["arguments"] = arguments.into();
        self.converse("tools/call", params, caller).await
    }

    /// Its resources, and then its resource templates.
    pub async fn list_resources(self: &Arc<Self>) -> Result<Value, Failure> {
        let mut connection = self.ready().await?.connection.clone();
        let mut list = connection.list("resources/list", "resources", self.max_bytes()).await;
        if list.is_err() && !connection.is_open() {
            connection = self.ready().await?.connection.clone();
            list = connection.list("resources/list", "resources", self.max_bytes()).await;
        }
        let mut items = list.map_err(|failure| self.explain(failure))?.items;
        match connection.list("resources/templates/list", "resourceTemplates", self.max_bytes()).await {
            Ok(templates) => items.extend(templates.items),
            // Servers that have none refuse the method with all kinds of error.
            Err(failure) if matches!(failure.kind, FailureKind::Failed | FailureKind::InvalidArguments) => {}
            Err(failure) => return Err(self.explain(failure)),
        }
        Ok(items.into())
    }

    pub async fn read_resource(
        self: &Arc<Self>,
        uri: &str,
        caller: &Arc<dyn Caller>,
    ) -> Result<Value, Failure> {
        self.converse("resources/read", json!({"uri": uri}), caller).await
    }

    /// Has the person log in in their browser, and saves the login for every process.
    pub async fn log_in(self: &Arc<Self>, browser: &dyn crate::tool::Browser) -> anyhow::Result<()> {
        let remote = match &self.config.transport {
            Transport::Remote(remote) => remote,
            Transport::Stdio(_) => bail!("it is a local program, which takes its credentials from `env`"),
            Transport::Broken(why) => bail!("{why}"),
            Transport::OpenApi(_) | Transport::Fetch(_) => bail!("it is not an MCP server"),
        };
        let has_header = remote.headers.keys().any(|name| name.eq_ignore_ascii_case("authorization"));
        ensure!(
            !has_header,
            "its entry has an `Authorization` header, which would be used instead; remove it"
        );
        // A refusal says where to log in, and for what.
        let _ = self.started().await;
        crate::source::oauth::authorize(remote, None, &self.shared.keyring, browser).await?;
        self.close().await;
        lock(&self.life).phase = Phase::Idle;
        Ok(())
    }

    pub fn status(&self) -> Status {
        let life = lock(&self.life);
        let (state, running, error) = match (&life.phase, &self.config.transport) {
            (_, Transport::Broken(why)) => (State::Failed, None, Some(why.clone())),
            (Phase::Ready(running), _) if running.connection.is_open() => (State::Ready, Some(running), None),
            (Phase::Ready(_), _) if life.link.as_ref().is_some_and(|link| link.is_closed()) => {
                (State::Idle, None, Some("it exited or hung up; the next call starts it again".into()))
            }
            (Phase::Idle | Phase::Ready(_), _) => (State::Idle, None, None),
            (Phase::Starting(_), _) => (State::Starting, None, None),
            (Phase::Failed { failure, .. }, _) => (State::Failed, None, Some(failure.message.clone())),
        };
        Status {
            state,
            protocol_version: running.map(|running| running.connection.version().to_owned()),
            start_ms: running.map(|running| running.start_time.as_secs_f64() * 1e3),
            error,
            stderr: life.tail.text(),
            skipped_tools: life.skipped_tools.clone(),
        }
    }

    pub(super) async fn close(&self) {
        let link = lock(&self.life).link.clone();
        if let Some(link) = link {
            link.close().await;
        }
    }

    pub(super) fn kill(&self) {
        lock(&self.life).link.iter().for_each(|link| link.kill());
    }

    async fn converse(
        self: &Arc<Self>,
        method: &str,
        params: Value,
        caller: &Arc<dyn Caller>,
    ) -> Result<Value, Failure> {
        let mut reconnected = false;
        loop {
            let running = self.ready().await?;
            let (connection, mut mirrored) = (&*running.connection, Vec::new());
            if self.mirrors(connection) {
                let tools = self.known_tools().unwrap_or_default();
                let tool = tools.iter().find(|tool| params["name"] == tool.name);
                mirrored = mirror::headers(&params, tool.map(Arc::as_ref));
            }
            let needs_task =
                params["name"].as_str().is_some_and(|name| lock(&running.listing).needs_task.contains(name));
            let conversation =
                Conversation { connection, method, params: &params, mirrored, caller, needs_task };
            match conversation.hold().await {
                // The connection was already dead, and only trying it could show that.
                Err(error) if error.unsent && !connection.is_open() && !reconnected => reconnected = true,
                Err(mut error) => {
                    // Reading a resource has no outcome to doubt.
                    error.failure.outcome_unknown &= method == "tools/call";
                    return Err(self.explain(error.failure));
                }
                Ok(result) => return Ok(result),
            }
        }
    }

    /// The server, once it is fit to take a call.
    async fn ready(self: &Arc<Self>) -> Result<Arc<Running>, Failure> {
        let mut running = self.started().await?;
        if running.connection.has_stopped_reading().await {
            running.connection.retire("stopped reading its input, and was restarted");
        } else if running.connection.client.roots.is_some() != self.shared.roots.borrow().are_offered() {
            running.connection.retire("was restarted, to be told whether the client has roots");
        }
        if !running.connection.is_open() {
            running = self.started().await?;
        }
        running.connection.settle_roots().await;
        Ok(running)
    }

    async fn started(self: &Arc<Self>) -> Result<Arc<Running>, Failure> {
        let starting = {
            let mut life = lock(&self.life);
            match &life.phase {
                Phase::Ready(running) if running.connection.is_open() => return Ok(running.clone()),
                Phase::Starting(starting) => starting.clone(),
                Phase::Failed { failure, retry_at } if Instant::now() < *retry_at => {
                    futures::future::ready(Err(failure.clone())).boxed().shared()
                }
                _ => {
                    // In a task of its own, so that a caller who gives up does not waste it.
                    let task = tokio::spawn(self.clone().start());
                    let starting =
                        task.map(|joined| joined.unwrap_or_else(|_| Err(shutting_down()))).boxed().shared();
                    life.phase = Phase::Starting(starting.clone());
                    starting
                }
            }
        };
        starting.await.map_err(|failure| self.explain(failure))
    }

    async fn start(self: Arc<Self>) -> Result<Arc<Running>, Failure> {
        let mut roots = self.shared.roots.subscribe();
        let _ = timeout(MAX_CLIENT_WAIT, roots.wait_for(|roots| *roots != Roots::Undecided)).await;
        let began = Instant::now();
        let starting = self.within_start_timeout("start", async {
            let connection = self.connect().await?;
            let listing = self.read_list(&connection).await?.into();
            Ok(Arc::new(Running { connection, start_time: began.elapsed(), listing }))
        });
        let outcome = self.shared.closing.run_until_cancelled(starting).await.ok_or_else(shutting_down)?;
        let outcome = outcome
            .map_err(|failure| Failure { needs_login: failure.needs_login, ..unavailable(failure.message) });
        if outcome.is_err() {
            // Its last words reach the tail only once it has gone.
            self.close().await;
        }
        let mut life = lock(&self.life);
        (life.phase, life.failed_starts) = match &outcome {
            Ok(running) => (Phase::Ready(running.clone()), 0),
            Err(failure) => {
                let backoff =
                    FIRST_BACKOFF.saturating_mul(2_u32.saturating_pow(life.failed_starts)).min(MAX_BACKOFF);
                // A login may be made at any moment, in another process.
                let backoff = if failure.needs_login { FIRST_BACKOFF } else { backoff };
                let phase = Phase::Failed { failure: failure.clone(), retry_at: Instant::now() + backoff };
                (phase, life.failed_starts.saturating_add(1))
            }
        };
        outcome
    }

    async fn connect(&self) -> Result<Arc<Connection>, Failure> {
        match &self.config.transport {
            Transport::Stdio(launch) => {
                // The process before it may hold a port or a lock.
                self.close().await;
                let tail = Arc::<Tail>::default();
                lock(&self.life).tail = tail.clone();
                self.greet(stdio::open(launch, tail, self.max_bytes())?, Opening::Initialize).await
            }
            Transport::Remote(remote) => self.connect_remote(remote).await,
            Transport::OpenApi(_) | Transport::Fetch(_) => Err(unavailable("is not an MCP server")),
            Transport::Broken(why) => Err(unavailable(format!("cannot be used: {why}"))),
        }
    }

    async fn connect_remote(&self, remote: &Remote) -> Result<Arc<Connection>, Failure> {
        let endpoint = Endpoint::new(self.name(), remote, &self.shared)?;
        let over_sse = async { self.greet(sse::open(endpoint.clone()).await?, Opening::Initialize).await };
        if remote.protocol == RemoteProtocol::Sse {
            return over_sse.await;
        }
        let (link, inbox) = Streamable::open(endpoint.clone());
        match self.greet((link.clone(), inbox), Opening::Discover).await {
            Err(failure) if remote.protocol == RemoteProtocol::Unstated && link.suggests_sse() => {
                over_sse.await.map_err(|_| failure)
            }
            greeted => greeted,
        }
    }

    async fn greet(
        &self,
        (link, inbox): (Arc<dyn Link>, Inbox),
        opening: Opening,
    ) -> Result<Arc<Connection>, Failure> {
        lock(&self.life).link = Some(link.clone());
        // A shutdown that began just now has not seen this link.
        if self.shared.closing.is_cancelled() {
            link.kill();
        }
        Connection::open(link, inbox, opening, Client { roots: RootsOffer::new(&self.shared.roots) }).await
    }

    pub(super) fn note_skipped(&self, notes: Vec<String>) {
        lock(&self.life).skipped_tools = notes;
    }

    pub(super) async fn within_start_timeout<T>(
        &self,
        what: &str,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let limit = self.config.start_timeout.unwrap_or(START_TIMEOUT);
        timeout(limit, work)
            .await
            .unwrap_or_else(|_| Err(unavailable(format!("did not {what} within {limit:?}"))))
    }

    /// Makes a sentence of a failure, with the server's own last words if it is out of action.
    fn explain(&self, failure: Failure) -> Failure {
        let mut message = format!("server `{}` {}", self.name(), failure.message);
        if failure.outcome_unknown {
            message += "; the call was sent, and may have taken effect";
        }
        if failure.kind == FailureKind::Unavailable {
            let stderr = lock(&self.life).tail.text();
            if !stderr.is_empty() {
                message += &format!("{STDERR_HEADING}{stderr}");
            }
        }
        Failure { message, ..failure }
    }

    pub(super) fn mirrors(&self, connection: &Connection) -> bool {
        connection.is_stateless() && matches!(self.config.transport, Transport::Remote(_))
    }

    pub(super) fn max_bytes(&self) -> usize {
        self.shared.options.max_message_bytes
    }
}

fn shutting_down() -> Failure {
    unavailable("is being shut down")
}
