//! The tools that a model is given, and what calling them does. Every front end shares them.
//!
//! Invariant: no MCP library's type enters this module.

mod arguments;
mod definitions;
mod direct;
mod listing;
mod reply;

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;

use self::arguments::{ExecuteArguments, InfoArguments, SearchArguments};
use self::definitions::Surroundings;
use self::direct::DirectTools;
pub use self::reply::Reply;
use crate::broker::{Access, Found, Requester};
use crate::discovery::Detail;
use crate::executor::{Executor, Request};
use crate::report::Report;
use crate::script::{Language, LimitSettings};
use crate::tool::{Caller, Tool};

/// How long a call to a directly listed tool waits for its server to be listed.
const MAX_START_WAIT: Duration = Duration::from_secs(30);

type Observer = Arc<dyn Fn(&Request, &Report) + Send + Sync>;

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

    /// See [`Request::client`].
    pub fn client(self, name: &str) -> Self {
        Self { client: name.into(), ..self }
    }

    /// See [`Request::cancel_on`].
    pub fn cancel_on(self, token: CancellationToken) -> Self {
        Self { cancel: token, ..self }
    }

    /// Tells `observer` of each script that has run. Its report has the trace.
    pub fn on_run(self, observer: impl Fn(&Request, &Report) + Send + Sync + 'static) -> Self {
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
            return self.execute(arguments).await.map_or_else(Reply::error, Reply::of_run);
        }
        let mut reply = self.call_other(tool, arguments).await;
        for run in self.interrupted_runs().await {
            // Some clients drop the text beside structured content.
            reply.structured = None;
            reply.blocks.push(json!({"type": "text", "text": run}));
        }
        reply
    }

    async fn call_other(&self, tool: &str, arguments: Map<String, Value>) -> Reply {
        let access = self.executor.access(self.requester.clone());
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

    /// `execute_code` with a report for an answer. An error says what is wrong with the arguments.
    pub async fn execute(&self, arguments: Map<String, Value>) -> Result<Report, String> {
        let mut request = Request {
            read_only: self.requester.read_only,
            caller: self.requester.caller.clone(),
            client: self.client.clone(),
            cancel: self.cancel.clone(),
            ..ExecuteArguments::parse(arguments)?
        };
        request.limits.max_output = self.limits.max_output;
        let mut report = match &self.observer {
            Some(observer) => {
                let report = self.executor.run(request.clone().keep_trace()).await;
                observer(&request, &report);
                report
            }
            None => self.executor.run(request).await,
        };
        report.notes.extend(self.interrupted_runs().await);
        Ok(report)
    }

    /// A cancelled request's reply is never read, so it must not be the one that tells.
    async fn interrupted_runs(&self) -> Vec<String> {
        if self.cancel.is_cancelled() || self.executor.is_closed() {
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
