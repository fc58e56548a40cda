//! Answers one client's requests. rmcp's server types convert to ours here.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CancelTaskParams, ClientResult, CreateTaskResult,
    CustomRequest, GetTaskParams, GetTaskResult, Implementation, InitializeRequestParams, InitializeResult,
    ListResourcesResult, ListToolsResult, PaginatedRequestParams, ProgressNotificationParam,
    ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult, ServerCapabilities, ServerConfig,
    ServerRequest, UpdateTaskParams,
};
use rmcp::service::{NotificationContext, PeerRequestOptions, RequestContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use wasm_exec::{Reply, Toolbox, TraceContext};

use super::call_task::{CallTask, Elicitation};
use super::roots::{self, ClientRoots};
use super::suspended::{self, Owner, QUESTION_KEY};
use super::wire::{convert, to_input_request, to_result};
use super::{Server, resources, tasks, unguessable};
use crate::util::sync::lock;

/// Well inside the minute after which several clients give up on a silent call.
const HEARTBEAT: Duration = Duration::from_secs(5);
/// How long `tools/list` waits for exposed tools whose server has never been listed.
const MAX_LIST_WAIT: Duration = Duration::from_secs(1);
const MAX_LATE_LIST_WAIT: Duration = Duration::from_mins(1);

type Context = RequestContext<RoleServer>;

/// Where an HTTP request came from, which helps to tell apart clients that have no session.
#[derive(Clone)]
pub(crate) struct ClientAddress(pub String);

/// Fires when an HTTP client has gone without cancelling its request.
#[derive(Clone)]
pub(crate) struct HungUp(pub CancellationToken);

/// A client up to 2025-11-25 whose session no replica holds.
#[derive(Clone)]
pub(crate) struct RoamingClient {
    pub id: Arc<str>,
    pub name: String,
    pub takes_forms: bool,
    pub takes_urls: bool,
    /// To the stream of this request's response.
    pub questions: mpsc::Sender<Elicitation>,
}

/// One for each stdio connection, HTTP session, or HTTP request outside a session.
pub(crate) struct Handler {
    server: Arc<Server>,
    /// Set by `initialize`.
    session: OnceLock<Arc<str>>,
    /// Only for a client that has the servers to itself.
    roots: Option<Arc<ClientRoots>>,
    toolbox: Option<Toolbox>,
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(
            ServerCapabilities::builder().enable_resources().enable_tools().enable_tasks().build(),
        )
        .with_server_info(Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION")))
        .with_instructions(Toolbox::INSTRUCTIONS)
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: Context,
    ) -> Result<InitializeResult, ErrorData> {
        let mut result = self.negotiate_initialize(&request)?;
        if let (true, Some(tools)) = (self.toolbox(&context)?.exposes_tools(), &mut result.capabilities.tools)
        {
            tools.list_changed = Some(true);
        }
        self.roots.iter().for_each(|roots| roots.meet(request.capabilities.roots.is_some()));
        context.peer.set_peer_info(request);
        self.session.set(unguessable().into()).ok();
        Ok(result)
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        self.roots.iter().for_each(|roots| roots.ask_by_request(&context.peer, false));
    }

    async fn on_roots_list_changed(&self, context: NotificationContext<RoleServer>) {
        self.roots.iter().for_each(|roots| roots.ask_by_request(&context.peer, true));
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        self.roots.iter().for_each(|roots| roots.meet(roots::are_offered(&context)));
        let toolbox = self.toolbox(&context)?;
        let tools = toolbox.definitions(MAX_LIST_WAIT).await;
        let listed = ListToolsResult::with_all_items(tools.iter().filter_map(convert).collect());
        if toolbox.exposes_tools() && self.session.get().is_some() {
            tokio::spawn(async move {
                if toolbox.definitions(MAX_LATE_LIST_WAIT).await != tools {
                    context.peer.notify_tool_list_changed().await.ok();
                }
            });
        }
        Ok(listed.with_cache_scope(CacheScope::Private))
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListResourcesResult, ErrorData> {
        let listed = self.server.resources.list(&self.owner(&context, &self.toolbox(&context)?).client);
        Ok(ListResourcesResult::with_all_items(listed.iter().filter_map(convert).collect())
            .with_cache_scope(CacheScope::Private))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let contents = resources::read(self.toolbox(&context)?.executor(), &request.uri)
            .await
            .map_err(tasks::unavailable)?;
        let gone = || {
            ErrorData::resource_not_found(
                "there is no such file, or it is no longer kept",
                Some(serde_json::json!({"uri": request.uri})),
            )
        };
        let contents = contents.as_ref().and_then(convert).ok_or_else(gone)?;
        Ok(ReadResourceResult::new(vec![contents]).with_cache_scope(CacheScope::Private).into())
    }

    async fn call_tool(
        &self,
        mut request: CallToolRequestParams,
        mut context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        if let Some(asking) = self.roots.as_ref().and_then(|roots| roots.before_call(&mut request, &context))
        {
            return Ok(asking.into());
        }
        let (toolbox, arrival) = (self.toolbox(&context)?, context.extensions.remove());
        let owner = self.owner(&context, &toolbox);
        let (client, hung_up) = (
            owner.client.clone(),
            from_http(&context).map(|HungUp(token)| token.clone()).unwrap_or_default(),
        );
        let (_answered, gave_up) = (hung_up.clone().drop_guard(), context.ct.child_token());
        let watch = self.server.abandoned.watch(&client, gave_up.clone());
        let mut task = match request.request_state {
            // A retry that lost its handle. Starting afresh would repeat what the script has done.
            None if request.input_responses.as_ref().is_some_and(|answers| !answers.is_empty()) => {
                return Err(expired());
            }
            None => CallTask::start(
                &self.server,
                toolbox.client(&client_name(&context)).trace_context(trace_context(&context)),
                request.name.into(),
                request.arguments.unwrap_or_default(),
                arrival,
            ),
            Some(handle) => {
                let answer = request.input_responses.and_then(|mut answers| answers.remove(QUESTION_KEY));
                let Some((task, question)) = self.server.suspended.take(&handle, &owner, &request.name)
                else {
                    return suspended::forward(&owner.executor, &handle, &request.name, answer)
                        .await
                        .ok_or_else(expired);
                };
                match answer {
                    Some(answer) => drop(question.answer.send(answer)),
                    None => return Ok(suspended::suspend(&self.server, &owner, task, question).into()),
                }
                task
            }
        };
        let stop = tokio::select! {
            biased;
            () = context.ct.cancelled() => Stop::Cancelled,
            () = hung_up.cancelled() => Stop::Cancelled,
            () = relay_progress(&context, &mut task.progress) => Stop::Cancelled,
            question = self.relay_questions(&context, &mut task.questions) => Stop::Asked(question),
            reply = &mut task.reply => Stop::Finished(reply),
        };
        match stop {
            Stop::Asked(question) => Ok(suspended::suspend(&self.server, &owner, task, question).into()),
            Stop::Finished(reply) => {
                drop(watch);
                let reply = reply.map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
                if let Some(report) = &reply.report {
                    self.server.resources.add(&client, report);
                    if let Some(runs) = &mut *lock(&self.server.answered_late) {
                        runs.push(report.first_id.clone());
                    }
                }
                if let Some(id) = &reply.started
                    && context.client_capabilities().is_some_and(|capabilities| capabilities.supports_tasks())
                {
                    return Ok(CreateTaskResult::new(tasks::started(id.clone())).into());
                }
                if reply.no_such_tool {
                    return Err(ErrorData::invalid_params(reply.text(), None));
                }
                let notes = self.server.abandoned.take_notes(&client).await;
                for note in &notes {
                    owner.executor.mark_told(&note.run).await;
                }
                Ok(to_result(reply, notes.into_iter().map(|note| note.text).collect()).into())
            }
            Stop::Cancelled => {
                gave_up.cancel();
                if let Some(note) = task.abandon().await {
                    watch.leave_note(note);
                }
                Ok(to_result(Reply::error("the request was cancelled"), Vec::new()).into())
            }
        }
    }

    async fn get_task(&self, request: GetTaskParams, context: Context) -> Result<GetTaskResult, ErrorData> {
        let takes_forms = can_answer(&context, &Value::Null);
        tasks::get(self.toolbox(&context)?.executor(), &request.task_id, takes_forms)
            .await
            .map(GetTaskResult::new)
    }

    async fn update_task(&self, request: UpdateTaskParams, context: Context) -> Result<(), ErrorData> {
        tasks::update(self.toolbox(&context)?.executor(), &request.task_id, request.input_responses).await
    }

    async fn cancel_task(&self, request: CancelTaskParams, context: Context) -> Result<(), ErrorData> {
        tasks::cancel(self.toolbox(&context)?.executor(), &request.task_id).await
    }
}

/// Why a request stops waiting for its call.
enum Stop {
    Finished(Result<Reply, tokio::task::JoinError>),
    Asked(Elicitation),
    Cancelled,
}

impl Handler {
    pub fn new(server: Arc<Server>) -> Self {
        Self { server, session: OnceLock::new(), roots: None, toolbox: None }
    }

    /// Also passes the client's roots on to the upstream servers.
    pub fn for_only_client(server: Arc<Server>, toolbox: Toolbox) -> Self {
        Self {
            roots: Some(ClientRoots::new(server.executor.clone())),
            toolbox: Some(toolbox),
            ..Self::new(server)
        }
    }

    /// A name that stays the same from one request of a client to its next.
    fn owner(&self, context: &Context, toolbox: &Toolbox) -> Owner {
        let session = self.session.get().or(from_http(context).map(|RoamingClient { id, .. }| id));
        let client = match (session, from_http(context)) {
            (Some(session), _) => session.to_string(),
            (None, Some(ClientAddress(address))) => format!("{address} {}", client_name(context)),
            (None, None) => "stdio".into(),
        };
        let executor = toolbox.executor().clone();
        Owner {
            client: format!("{:?} {client}", executor.user().map(wasm_exec::User::name)).into(),
            executor,
        }
    }

    /// Puts questions to a client that takes requests. Returns the first that needs a reply instead.
    async fn relay_questions(
        &self,
        context: &Context,
        questions: &mut mpsc::Receiver<Elicitation>,
    ) -> Elicitation {
        while let Some(question) = questions.recv().await {
            if !can_answer(context, &question.params) {
                continue;
            }
            if let Some(RoamingClient { questions, .. }) = from_http(context) {
                questions.send(question).await.ok();
            } else if context.protocol_version().is_none_or(|version| version.has_initialize()) {
                ask_by_request(context, question).await;
            } else if !self.server.suspended.is_full() && to_input_request(&question.params).is_some() {
                return question;
            }
        }
        std::future::pending().await
    }

    /// That of whoever asks. Over HTTP each request brings its own.
    fn toolbox(&self, context: &Context) -> Result<Toolbox, ErrorData> {
        let toolbox = self.toolbox.as_ref().or_else(|| from_http(context)).cloned();
        toolbox.ok_or_else(|| ErrorData::internal_error("the request belongs to nobody", None))
    }
}

fn from_http<T: Send + Sync + 'static>(context: &Context) -> Option<&T> {
    context.extensions.get::<axum::http::request::Parts>()?.extensions.get()
}

/// `_meta` comes before the headers, since a gateway may have a trace of its own.
fn trace_context(context: &Context) -> Option<TraceContext> {
    let field = |key: &str| context.meta.get(key).and_then(Value::as_str);
    field("traceparent")
        .and_then(|parent| TraceContext::parse(parent, field("tracestate")))
        .or_else(|| from_http(context).cloned())
}

/// What the client calls itself, which stays the same over a restart.
fn client_name(context: &Context) -> String {
    let name = match (context.meta.client_info(), context.peer.peer_info()) {
        _ if let Some(RoamingClient { name, .. }) = from_http(context) => name.clone(),
        (Some(client), _) => client.name,
        (None, Some(greeting)) => greeting.client_info.name.clone(),
        (None, None) => String::new(),
    };
    crate::util::text::clip(&name, 100).into_owned()
}

fn expired() -> ErrorData {
    let message = "`requestState` names no run that is waiting here: it was already answered, it expired, or \
                   another server holds it. The script was not run again.";
    ErrorData::invalid_params(message, None)
}

fn can_answer(context: &Context, params: &Value) -> bool {
    if let Some(RoamingClient { takes_forms, takes_urls, .. }) = from_http(context) {
        return *if params["mode"] == "url" { takes_urls } else { takes_forms };
    }
    context.client_capabilities().and_then(|capabilities| capabilities.elicitation).is_some_and(|modes| {
        // A client that names no mode takes forms.
        if params["mode"] == "url" {
            modes.url.is_some()
        } else {
            modes.form.is_some() || modes.url.is_none()
        }
    })
}

async fn ask_by_request(context: &Context, Elicitation { params, mut answer }: Elicitation) {
    let request = ServerRequest::CustomRequest(CustomRequest::new("elicitation/create", Some(params)));
    let sent = context.peer.send_cancellable_request(request, PeerRequestOptions::no_options());
    let Ok(sent) = sent.await else { return };
    let mut open = OpenQuestion(Some(sent));
    let Some(sent) = &mut open.0 else { return };
    let result = tokio::select! {
        result = &mut sent.rx => result,
        () = answer.closed() => return,
    };
    open.0 = None;
    if let Ok(Ok(result)) = result
        && let Ok(result) = serde_json::to_value::<ClientResult>(result)
    {
        answer.send(result).ok();
    }
}

/// Takes a question off the person's screen when the run no longer waits for it.
struct OpenQuestion(Option<rmcp::service::RequestHandle<RoleServer>>);

impl Drop for OpenQuestion {
    fn drop(&mut self) {
        if let Some(sent) = self.0.take() {
            tokio::spawn(sent.cancel(Some("the run is no longer waiting".into())));
        }
    }
}

/// Passes progress on, and fills silences so that the client keeps waiting. Never returns.
async fn relay_progress(context: &Context, messages: &mut mpsc::Receiver<String>) {
    if let Some(token) = context.meta.get_progress_token() {
        for count in 1u32.. {
            let message = match timeout(HEARTBEAT, messages.recv()).await {
                Ok(Some(message)) => message,
                Ok(None) => break,
                Err(_) => "still running".to_owned(),
            };
            let progress = ProgressNotificationParam::new(token.clone(), count.into()).with_message(message);
            context.peer.notify_progress(progress).await.ok();
        }
    }
    std::future::pending().await
}
