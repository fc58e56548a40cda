//! The tools that a model is given, and what calling them does. Every front end shares them.
//!
//! Invariant: no MCP library's type enters this module.

mod arguments;
mod background;
mod definitions;
mod direct;
mod listing;
mod reply;

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;

use self::arguments::{ExecuteArguments, Execution, InfoArguments, SearchArguments};
use self::definitions::Surroundings;
use self::direct::DirectTools;
pub use self::reply::Reply;
use crate::broker::{Access, Found, Requester};
use crate::discovery::Detail;
use crate::executor::{Executor, Request, SubmitError};
use crate::report::Report;
use crate::script::{Language, LimitSettings};
use crate::tool::{Caller, Tool, TraceContext};

/// How long a call to a directly listed tool waits for its server to be listed.
const MAX_START_WAIT: Duration = Duration::from_secs(30);

type Observer = Arc<dyn Fn(Language, &Report) + Send + Sync>;

/// The four tools of `wasm-exec serve`, for a program with an agent loop of its own: give the model
/// [`definitions`](Self::definitions), and pass each of its calls to [`call`](Self::call).
///
/// Cloning is cheap. To set the client, the caller or the cancellation of one call, set it on a clone.
#[derive(Clone)]
#[must_use]
pub struct Toolbox {
    executor: Executor,
    offer: Offer,
    requester: Requester,
    client: Arc<str>,
    cancel: CancellationToken,
    observer: Option<Observer>,
    limits: LimitSettings,
}

/// What came of [`Toolbox::execute`].
#[derive(Debug)]
pub enum Executed {
    /// The script has run.
    Report(Box<Report>),
    /// It runs in the background, under this id.
    Started(String),
}

#[derive(Clone, Copy, PartialEq)]
enum Offer {
    Scripts,
    ScriptsAndExposed,
    EveryToolDirectly,
}

impl Toolbox {
    /// What to tell the model beside the definitions.
    pub const INSTRUCTIONS: &str = definitions::INSTRUCTIONS;

    /// The four tools, and those that the config exposes directly.
    pub fn new(executor: Executor) -> Self {
        let offer =
            if executor.settings().expose.is_empty() { Offer::Scripts } else { Offer::ScriptsAndExposed };
        Self {
            executor,
            offer,
            requester: Requester::default(),
            client: "".into(),
            cancel: CancellationToken::new(),
            observer: None,
            limits: LimitSettings::default(),
        }
    }

    /// Offers the four tools alone.
    pub fn without_exposed(self) -> Self {
        Self { offer: Offer::Scripts, ..self }
    }

    /// Offers every upstream tool directly and runs no script, as a model would have it without us.
    pub fn without_scripts(self) -> Self {
        Self { offer: Offer::EveryToolDirectly, ..self }
    }

    /// See [`Request::read_only`].
    pub fn read_only(mut self) -> Self {
        self.requester.read_only = true;
        self
    }

    /// See [`Request::max_output_bytes`].
    pub fn max_output_bytes(mut self, bytes: usize) -> Self {
        self.limits.max_output = Some(bytes);
        self
    }

    /// See [`Request::caller`].
    pub fn caller(mut self, caller: Arc<dyn Caller>) -> Self {
        self.requester.caller = caller;
        self
    }

    /// See [`Request::trace_context`].
    pub fn trace_context(mut self, context: Option<TraceContext>) -> Self {
        self.requester.tracing.parent = context;
        self
    }

    /// See [`Request::client`].
    pub fn client(self, name: &str) -> Self {
        Self { client: name.into(), ..self }
    }

    /// See [`Request::cancel_on`].
    pub fn cancel_on(self, token: CancellationToken) -> Self {
        Self { cancel: token, ..self }
    }

    /// Tells `observer` of each script that has run.
    pub fn on_run(self, observer: impl Fn(Language, &Report) + Send + Sync + 'static) -> Self {
        Self { observer: Some(Arc::new(observer)), ..self }
    }

    /// What runs its scripts.
    pub fn executor(&self) -> &Executor {
        &self.executor
    }

    /// Whether it lists upstream tools, and so may list others later.
    pub fn exposes_tools(&self) -> bool {
        self.offer != Offer::Scripts
    }

    /// The tools to give the model. Upstream ones are included if their server is listed within `max_wait`.
    pub async fn definitions(&self, max_wait: Duration) -> Vec<Tool> {
        let access = self.executor.access(self.requester.clone());
        let mut tools = match self.offer {
            Offer::EveryToolDirectly => Vec::new(),
            _ => definitions::all(&Surroundings {
                servers: &access.server_names(),
                url_grants: &access.url_grants(),
                folders: &self.executor.mounts(self.requester.read_only),
                takes_background_runs: self.executor.takes_background_runs(),
                timezone: self.executor.timezone(),
                limits: self.executor.limits().lowered_by(&self.limits),
                python_packages: &self.executor.packages(Language::Python),
                npm_packages: &self.executor.packages(Language::JavaScript),
            }),
        };
        tools.extend(self.direct_tools(&access, max_wait).await.definitions());
        tools
    }

    /// Calls one of them. Every failure is a reply, because the model can put it right.
    pub async fn call(&self, tool: &str, arguments: Map<String, Value>) -> Reply {
        if tool == "execute_code" && self.offer != Offer::EveryToolDirectly {
            return match self.parse(arguments) {
                Ok(Execution::Now(request)) => Reply::of_run(self.run(request).await),
                Ok(Execution::InBackground(request)) => self
                    .executor
                    .submit(request)
                    .await
                    .map_or_else(|error| Reply::error(error.to_string()), Reply::started),
                Ok(Execution::FollowUp(asked)) => self.follow_up(asked).await,
                Err(problem) => Reply::error(problem),
            };
        }
        let mut reply = self.call_other(tool, arguments).await;
        for run in self.interrupted_runs(false).await {
            // Some clients drop the text beside structured content.
            reply.structured = None;
            reply.blocks.push(json!({"type": "text", "text": run}));
        }
        reply
    }

    async fn call_other(&self, tool: &str, arguments: Map<String, Value>) -> Reply {
        let (access, _held) = (self.executor.access(self.requester.clone()), self.executor.hold_servers());
        let direct = async |arguments| {
            self.direct_tools(&access, MAX_START_WAIT).await.call(&access, tool, arguments).await
        };
        let answer = async {
            Ok::<_, String>(match tool {
                _ if self.offer == Offer::EveryToolDirectly => direct(arguments).await,
                "search_tools" => {
                    let query = SearchArguments::parse(arguments)?;
                    let found = access.search(&query).await.map_err(|failure| failure.message)?;
                    Reply::success(listing::matches(&query, &found))
                }
                "get_tool_info" => {
                    let InfoArguments { server, tool, detail, language } = InfoArguments::parse(arguments)?;
                    let detail = detail.unwrap_or(Detail::Full);
                    let found = access.describe(&server, &tool, detail, language.unwrap_or_default()).await;
                    Reply::success(listing::one_match(&found.map_err(|failure| failure.message)?))
                }
                "list_mcp_tools" => Reply::success(listing::servers(&access.servers_in_brief().await)),
                _ => direct(arguments).await,
            })
        };
        match self.cancel.run_until_cancelled(answer).await {
            Some(answer) => answer.unwrap_or_else(Reply::error),
            None => Reply::error("the call was cancelled, and may or may not have taken effect"),
        }
    }

    /// `execute_code` with data for an answer.
    pub async fn execute(&self, arguments: Map<String, Value>) -> Result<Executed, SubmitError> {
        match self.parse(arguments).map_err(SubmitError::Invalid)? {
            Execution::Now(request) => Ok(Executed::Report(Box::new(self.run(request).await))),
            Execution::InBackground(request) => self.executor.submit(request).await.map(Executed::Started),
            Execution::FollowUp(_) => {
                Err(SubmitError::Invalid("`run` is for models; a program has `/runs/ID`".into()))
            }
        }
    }

    fn parse(&self, arguments: Map<String, Value>) -> Result<Execution, String> {
        let mut execution = ExecuteArguments::parse(arguments)?;
        if let Execution::Now(request) | Execution::InBackground(request) = &mut execution {
            let Requester { read_only, caller, tracing, .. } = self.requester.clone();
            (request.read_only, request.caller, request.trace_context) = (read_only, caller, tracing.parent);
            (request.client, request.cancel) = (self.client.clone(), self.cancel.clone());
            request.limits.max_output = self.limits.max_output;
        }
        Ok(execution)
    }

    async fn run(&self, request: Request) -> Report {
        let (language, has_session) = (request.language, request.session.is_some());
        let mut report = self.executor.run(request).await;
        self.observer.iter().for_each(|observer| observer(language, &report));
        let has_used_the_store = has_session || report.calls.iter().any(|call| !call.read_only);
        report.notes.extend(self.interrupted_runs(has_used_the_store).await);
        report
    }

    /// A cancelled request's reply is never read, so it must not be the one that tells. Nor must a
    /// request that only reads wait for a shared store.
    async fn interrupted_runs(&self, has_used_the_store: bool) -> Vec<String> {
        if self.cancel.is_cancelled()
            || self.executor.is_closed()
            || self.executor.has_shared_store() && !has_used_the_store
        {
            return Vec::new();
        }
        self.executor.take_interrupted(&self.client).await.iter().map(ToString::to_string).collect()
    }

    /// `search_tools` with data for an answer.
    pub async fn search(&self, arguments: Map<String, Value>) -> Result<Found, String> {
        let query = SearchArguments::parse(arguments)?;
        self.executor.access(self.requester.clone()).search(&query).await.map_err(|failure| failure.message)
    }

    async fn direct_tools(&self, access: &Access, max_wait: Duration) -> DirectTools {
        match self.offer {
            Offer::Scripts => DirectTools::default(),
            Offer::ScriptsAndExposed => DirectTools::new(access.exposed(max_wait).await),
            Offer::EveryToolDirectly => {
                DirectTools::new(
                    access.servers().await.into_iter().flat_map(|server| {
                        server.tools.into_iter().map(move |tool| (server.name.clone(), tool))
                    }),
                )
            }
        }
    }
}
