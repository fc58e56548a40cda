//! Joins a [`Link`] to rmcp's service loop.
//!
//! Notifications are handled here, in order, and not in a task each: a list change is then known
//! before the reply that follows it, and a flood of them costs no memory.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use futures::{FutureExt, StreamExt};
use rmcp::model::{
    CancelledNotification, CancelledNotificationParam, ClientJsonRpcMessage, ClientRequest, CustomRequest,
    CustomResult, ErrorData, GetMeta, JsonRpcMessage, ProgressToken, ProtocolVersion, RequestId,
    ServerJsonRpcMessage, ServerRequest, ServerResult,
};
use rmcp::service::RoleClient;
use rmcp::transport::Transport;
use serde::Serialize;
use serde_json::Value;
use tokio::sync::{OwnedMutexGuard, OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use super::client::Cause;
use super::link::{Exchange, Inbox, Incoming, Link, Outgoing};
use super::message::{Message, request_id};
use super::unavailable;
use crate::failure::Failure;

/// Each request from a server holds a task and then a reply, which the server need never read.
/// Those beyond this many are dropped.
const MAX_OPEN_QUESTIONS: usize = 64;

/// What the wire tells its session.
#[derive(Default)]
pub(super) struct Signals {
    pub tool_list_changes: AtomicU64,
    pub ended: CancellationToken,
}

pub(super) struct Wire {
    link: Arc<dyn Link>,
    /// Borrowed, so that a second handshake can follow a refused one.
    inbox: OwnedMutexGuard<Inbox>,
    signals: Arc<Signals>,
    version: Option<ProtocolVersion>,
    handshake: Option<(RequestId, Handshake)>,
    /// Weak, so that a call that is given up frees its arguments and its caller at once.
    in_flight: HashMap<RequestId, Weak<Exchange>>,
    questions: HashMap<RequestId, OwnedSemaphorePermit>,
    question_slots: Arc<Semaphore>,
}

enum Handshake {
    Initialize,
    Discover,
}

impl Transport<RoleClient> for Wire {
    type Error = Failure;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Failure>> + Send + 'static {
        let slot = match &message {
            JsonRpcMessage::Response(response) => self.questions.remove(&response.id),
            JsonRpcMessage::Error(error) => error.id.as_ref().and_then(|id| self.questions.remove(id)),
            _ => None,
        };
        let mut sending = self.link.clone().send(self.outgoing(message));
        // rmcp spawns each send, and tasks run in any order. One poll now keeps calls in theirs.
        let done = tokio::task::coop::unconstrained(&mut sending).now_or_never();
        async move {
            let _slot = slot;
            match done {
                Some(outcome) => outcome,
                None => sending.await,
            }
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        while let Some(incoming) = self.inbox.next().await {
            if let Some(message) = self.route(incoming) {
                return Some(message);
            }
        }
        self.signals.ended.cancel();
        None
    }

    async fn close(&mut self) -> Result<(), Failure> {
        self.link.close().await;
        Ok(())
    }
}

impl Wire {
    pub fn new(link: Arc<dyn Link>, inbox: OwnedMutexGuard<Inbox>, signals: Arc<Signals>) -> Self {
        Self {
            link,
            inbox,
            signals,
            version: None,
            handshake: None,
            in_flight: HashMap::new(),
            questions: HashMap::new(),
            question_slots: Arc::new(Semaphore::new(MAX_OPEN_QUESTIONS)),
        }
    }

    fn outgoing(&mut self, mut message: ClientJsonRpcMessage) -> Outgoing {
        let (method, request) = match &mut message {
            JsonRpcMessage::Request(message) => {
                let exchange = self.track(&message.id, &mut message.request);
                (Some(message.request.method().to_owned()), Some((message.id.clone(), exchange)))
            }
            JsonRpcMessage::Notification(message) => (Some(message.notification.method().to_owned()), None),
            _ => (None, None),
        };
        let body = match request.as_ref().and_then(|(_, exchange)| exchange.params.as_deref()) {
            Some(bulk) => with_params(&message, bulk),
            None => serde_json::to_vec(&message),
        };
        let body = body.expect("a message holds only JSON values");
        Outgoing { body, method, version: self.version.clone(), request }
    }

    fn track(&mut self, id: &RequestId, request: &mut ClientRequest) -> Arc<Exchange> {
        // Forgets those that were cancelled or could not be sent.
        self.in_flight.retain(|_, exchange| exchange.strong_count() > 0);
        let mut tracked = None;
        match request {
            ClientRequest::InitializeRequest(_) => {
                self.version = None;
                self.handshake = Some((id.clone(), Handshake::Initialize));
            }
            ClientRequest::DiscoverRequest(_) => self.handshake = Some((id.clone(), Handshake::Discover)),
            ClientRequest::CustomRequest(custom) => {
                if let Some(exchange) = custom.extensions.remove::<Arc<Exchange>>() {
                    request.get_meta_mut().set_progress_token(ProgressToken(id.clone()));
                    self.in_flight.insert(id.clone(), Arc::downgrade(&exchange));
                    tracked = Some(exchange);
                }
            }
            _ => {}
        }
        self.version = request.get_meta().protocol_version().or(self.version.take());
        tracked.unwrap_or_default()
    }

    fn route(&mut self, Incoming { message, during }: Incoming) -> Option<ServerJsonRpcMessage> {
        match message {
            Message::Reply { id, outcome, bytes } => {
                // An error has no id when the server could not read ours.
                let id = id.or(during).or_else(|| self.handshake.as_ref().map(|(id, _)| id.clone()));
                self.reply(ours(id?), outcome, bytes)
            }
            Message::Lost { id, failure } => {
                let (id, error) = (ours(id), ErrorData::internal_error(failure.message.clone(), None));
                if let Some(exchange) = self.awaited(&id) {
                    let _ = exchange.failure.set(failure);
                }
                self.reply(id, Err(error), 0)
            }
            Message::Request { id, method, params } => {
                self.questions.insert(id.clone(), self.question_slots.clone().try_acquire_owned().ok()?);
                let request = if method == "ping" {
                    ServerRequest::PingRequest(Default::default())
                } else {
                    let mut request = CustomRequest::new(method, Some(params));
                    request.extensions.insert(self.cause_of_question(during.as_ref()));
                    ServerRequest::CustomRequest(request)
                };
                Some(JsonRpcMessage::request(request, id))
            }
            Message::Notification { method, params } => self.notice(&method, &params),
        }
    }

    fn reply(
        &mut self,
        id: RequestId,
        outcome: Result<Value, ErrorData>,
        bytes: usize,
    ) -> Option<ServerJsonRpcMessage> {
        let outcome = match self.handshake.take_if(|(awaited, _)| *awaited == id) {
            Some((_, handshake)) => outcome.map(|result| self.greeting(handshake, result)),
            None => {
                self.in_flight.remove(&id)?.upgrade()?.reply_bytes.store(bytes, Ordering::Relaxed);
                outcome.map(|result| ServerResult::CustomResult(CustomResult(result)))
            }
        };
        Some(match outcome {
            Ok(result) => JsonRpcMessage::response(result, id),
            Err(error) => JsonRpcMessage::error(error, Some(id)),
        })
    }

    /// The one result that rmcp has to understand. Left untyped, it says what is wrong with it.
    fn greeting(&mut self, handshake: Handshake, result: Value) -> ServerResult {
        let text = result.to_string();
        let typed = match handshake {
            Handshake::Initialize => serde_json::from_str(&text).map(ServerResult::InitializeResult),
            Handshake::Discover => serde_json::from_str(&text).map(ServerResult::DiscoverResult),
        };
        if let Ok(ServerResult::InitializeResult(result)) = &typed {
            self.version = Some(result.protocol_version.clone());
        }
        typed.unwrap_or(ServerResult::CustomResult(CustomResult(result)))
    }

    /// Over stdio a question does not say which call it is about. With calls from several callers
    /// in flight there is no telling, and it must not be put to the wrong person.
    fn cause_of_question(&self, during: Option<&RequestId>) -> Cause {
        let suspects = self.in_flight.keys().filter(|id| during.is_none_or(|during| during == *id));
        let (callers, calls): (Vec<_>, _) = suspects
            .filter_map(|id| self.awaited(id))
            .filter_map(|call| Some((call.caller.clone()?, call.over.clone())))
            .unzip();
        let caller = callers.first().filter(|first| callers.iter().all(|other| Arc::ptr_eq(first, other)));
        Cause { caller: caller.cloned(), calls }
    }

    fn awaited(&self, id: &RequestId) -> Option<Arc<Exchange>> {
        self.in_flight.get(id)?.upgrade().filter(|exchange| !exchange.over.is_cancelled())
    }

    fn notice(&mut self, method: &str, params: &Value) -> Option<ServerJsonRpcMessage> {
        match method {
            "notifications/tools/list_changed" => {
                self.signals.tool_list_changes.fetch_add(1, Ordering::SeqCst);
            }
            "notifications/progress" => {
                let id = ours(request_id(&params["progressToken"])?);
                let exchange = self.awaited(&id)?;
                exchange.caller.as_ref()?.progress(&describe_progress(params));
            }
            "notifications/cancelled" => {
                let id = request_id(&params["requestId"])?;
                if self.version.as_ref().is_some_and(|version| !version.has_initialize()) {
                    let message = Message::Lost { id, failure: unavailable("cancelled the request") };
                    return self.route(Incoming { message, during: None });
                }
                drop(self.questions.remove(&id)?);
                let cancelled = CancelledNotification::new(CancelledNotificationParam::new(Some(id), None));
                return Some(JsonRpcMessage::notification(cancelled.into()));
            }
            _ => {}
        }
        None
    }
}

fn with_params(request: &ClientJsonRpcMessage, bulk: &Value) -> serde_json::Result<Vec<u8>> {
    #[derive(Serialize)]
    struct Both<A, B> {
        #[serde(flatten)]
        first: A,
        #[serde(flatten)]
        second: B,
    }
    let mut envelope = serde_json::to_value(request)?;
    let rest = envelope.as_object_mut().and_then(|envelope| envelope.shift_remove("params"));
    let params = HashMap::from([("params", Both { first: bulk, second: rest })]);
    serde_json::to_vec(&Both { first: envelope, second: params })
}

/// Our ids are numbers, which some servers send back as strings.
pub(super) fn ours(id: RequestId) -> RequestId {
    match &id {
        RequestId::String(text) => text.parse().map_or(id, RequestId::Number),
        RequestId::Number(_) => id,
    }
}

fn describe_progress(params: &Value) -> String {
    match (params["message"].as_str(), params["progress"].as_f64().unwrap_or(0.0), params["total"].as_f64()) {
        (Some(message), ..) => message.to_owned(),
        (None, done, Some(total)) => format!("{done} of {total}"),
        (None, done, None) => done.to_string(),
    }
}
