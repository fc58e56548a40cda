//! The requests that await an answer on one connection.
//!
//! They are written from the caller's own task and answered straight from the wire. Going through
//! rmcp's loop would add two changes of thread to every call, and copy its arguments.

use std::collections::HashMap;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use rmcp::model::{ErrorData, ProtocolVersion, RequestId};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use super::client::{Cause, Client};
use super::link::{Exchange, Link, Outgoing};
use super::lock;
use super::outline::Size;
use super::unclaimed::Unclaimed;
use crate::tool::{Caller, Failure, FailureKind};

/// Lower ids are left to the handshake.
const FIRST_ID: i64 = 100;

/// How long a server may answer nothing, after a request was given up, before it is taken to have stopped reading.
const MAX_SILENCE: Duration = Duration::from_secs(5);

pub(super) enum Answer {
    Result { result: Value, size: Size },
    Error(ErrorData),
    Lost(Failure),
}

/// The members of a request's `params`.
#[derive(Serialize)]
pub(super) struct Params<'a> {
    #[serde(flatten)]
    pub fixed: &'a Value,
    /// What differs from one round of a request to the next.
    #[serde(flatten)]
    pub varying: Value,
}

pub(super) struct Requests {
    link: Arc<dyn Link>,
    pub client: Client,
    next_id: AtomicI64,
    waiting: Mutex<HashMap<RequestId, Waiting>>,
    unclaimed: Mutex<Unclaimed>,
    probe: Mutex<Option<Probe>>,
    /// Fires when no more answers will come.
    pub ended: CancellationToken,
}

struct Waiting {
    exchange: Arc<Exchange>,
    answer: oneshot::Sender<Answer>,
}

/// A request that is sent when another is given up, to learn whether the server still reads.
#[derive(Clone)]
struct Probe {
    id: i64,
    due: Instant,
    /// Fires at any answer, or at the end of the connection.
    settled: CancellationToken,
}

impl Requests {
    pub fn new(link: Arc<dyn Link>, client: Client) -> Self {
        let (waiting, unclaimed, probe, ended) = Default::default();
        Self { link, client, next_id: FIRST_ID.into(), waiting, unclaimed, probe, ended }
    }

    /// Dropping the future cancels the request.
    pub async fn make(
        self: &Arc<Self>,
        version: &ProtocolVersion,
        method: &str,
        mut params: Params<'_>,
        exchange: &Arc<Exchange>,
    ) -> Answer {
        #[derive(Serialize)]
        struct Request<'a> {
            jsonrpc: &'a str,
            id: i64,
            method: &'a str,
            params: Params<'a>,
        }

        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        if !version.has_initialize() {
            params.varying["_meta"] = self.client.per_request_metadata(version);
        }
        if exchange.caller.is_some() {
            params.varying["_meta"]["progressToken"] = id.into();
            for (key, value) in
                crate::tool::TraceContext::of_call().iter().flat_map(crate::tool::TraceContext::fields)
            {
                params.varying["_meta"][key] = value.into();
            }
        }
        let body = encode(&Request { jsonrpc: "2.0", id, method, params });

        let (id, (answer, answered)) = (RequestId::Number(id), oneshot::channel());
        lock(&self.waiting).insert(id.clone(), Waiting { exchange: exchange.clone(), answer });
        let _open = Open { requests: self, id: id.clone(), version, exchange };
        if !self.ended.is_cancelled() {
            let request = Some((id, exchange.clone()));
            self.dispatch(Outgoing {
                body,
                method: Some(method.to_owned()),
                version: Some(version.clone()),
                request,
            });
        }
        tokio::select! {
            biased;
            Ok(answer) = answered => answer,
            () = self.ended.cancelled() => Answer::Lost(self.link.why_closed().await),
        }
    }

    pub fn notify(self: &Arc<Self>, version: &ProtocolVersion, method: &str, params: &Value) {
        self.dispatch_unawaited(version, &json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    /// An answer that nobody is waiting for is dropped.
    pub fn resolve(&self, id: &RequestId, answer: Answer) {
        if let Some(probe) = lock(&self.probe).take() {
            probe.settled.cancel();
        }
        self.deliver(id, answer);
        self.settle_unclaimed(|unclaimed| unclaimed.answered(id));
    }

    /// For an error that does not say which request it answers.
    pub fn resolve_unclaimed(&self, error: ErrorData) {
        self.settle_unclaimed(|unclaimed| unclaimed.add(error, self.calls()));
    }

    /// Fails every request in flight, and takes no more.
    pub fn end(&self, failure: &Failure) {
        let waiting = std::mem::take(&mut *lock(&self.waiting));
        for Waiting { answer, .. } in waiting.into_values() {
            let _ = answer.send(Answer::Lost(failure.clone()));
        }
        self.ended.cancel();
    }

    /// Waits while that is in doubt, so that no call is put into a pipe that nobody reads.
    pub async fn server_has_stopped_reading(&self) -> bool {
        let Some(probe) = lock(&self.probe).clone() else { return false };
        if timeout_at(probe.due, probe.settled.cancelled()).await.is_ok() {
            return false;
        }
        // One that takes a request at a time may be at work on a call that someone still wants.
        !self.calls().iter().any(|id| matches!(id, RequestId::Number(id) if *id < probe.id))
    }

    pub fn caller_of(&self, id: &RequestId) -> Option<Arc<dyn Caller>> {
        lock(&self.waiting).get(id)?.exchange.caller.clone()
    }

    /// Over stdio a question does not say which call it is about. With calls from several callers
    /// in flight there is no telling, and it must not be put to the wrong person.
    pub fn cause_of_question(&self, during: Option<&RequestId>) -> Cause {
        let (callers, calls): (Vec<_>, _) = lock(&self.waiting)
            .iter()
            .filter(|(id, _)| during.is_none_or(|during| during == *id))
            .filter_map(|(_, Waiting { exchange, .. })| {
                Some((exchange.caller.clone()?, exchange.over.clone()))
            })
            .unzip();
        let caller = callers.first().filter(|first| callers.iter().all(|other| Arc::ptr_eq(first, other)));
        Cause { caller: caller.cloned(), calls }
    }

    /// The requests in flight that are made for a caller.
    fn calls(&self) -> Vec<RequestId> {
        let waiting = lock(&self.waiting);
        let calls = waiting.iter().filter(|(_, waiting)| waiting.exchange.caller.is_some());
        calls.map(|(id, _)| id.clone()).collect()
    }

    fn deliver(&self, id: &RequestId, answer: Answer) {
        let waiting = lock(&self.waiting).remove(id);
        if let Some(waiting) = waiting {
            let _ = waiting.answer.send(answer);
        }
    }

    fn settle_unclaimed(&self, learn: impl FnOnce(&mut Unclaimed)) {
        let mut unclaimed = lock(&self.unclaimed);
        learn(&mut unclaimed);
        let Some((culprits, error)) = unclaimed.take_culprits() else { return };
        let message = format!("answered with error {} and no id: {}", error.code.0, error.message);
        for id in &culprits {
            self.deliver(id, Answer::Lost(Failure::new(FailureKind::Failed, &message)));
        }
    }

    fn send_probe(self: &Arc<Self>, version: &ProtocolVersion) {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        match &mut *lock(&self.probe) {
            Some(_) => return,
            probe => {
                *probe =
                    Some(Probe { id, due: Instant::now() + MAX_SILENCE, settled: self.ended.child_token() })
            }
        }
        let mut request = json!({"jsonrpc": "2.0", "id": id, "method": "ping"});
        if !version.has_initialize() {
            request["method"] = "server/discover".into();
            request["params"]["_meta"] = self.client.per_request_metadata(version);
        }
        self.dispatch_unawaited(version, &request);
    }

    fn dispatch_unawaited(self: &Arc<Self>, version: &ProtocolVersion, message: &Value) {
        let method = message["method"].as_str().map(str::to_owned);
        self.dispatch(Outgoing {
            body: encode(message),
            method,
            version: Some(version.clone()),
            request: None,
        });
    }

    /// The first poll keeps messages in order, and is usually all that a pipe takes. The rest is
    /// left to a task, so that a caller who gives up cannot leave half a message behind.
    fn dispatch(self: &Arc<Self>, message: Outgoing) {
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        let (requests, id) = (self.clone(), message.request.as_ref().map(|(id, _)| id.clone()));
        let mut sending = Box::pin(async move {
            if let (Err(failure), Some(id)) = (requests.link.clone().send(message).await, id) {
                requests.resolve(&id, Answer::Lost(failure));
            }
        });
        if tokio::task::coop::unconstrained(&mut sending).now_or_never().is_none() {
            runtime.spawn(sending);
        }
    }
}

/// Cancels its request when dropped, unless it was answered.
struct Open<'a> {
    requests: &'a Arc<Requests>,
    id: RequestId,
    version: &'a ProtocolVersion,
    exchange: &'a Exchange,
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        self.exchange.over.cancel();
        let unanswered = lock(&self.requests.waiting).remove(&self.id).is_some();
        if unanswered && !self.requests.ended.is_cancelled() {
            self.requests.settle_unclaimed(|unclaimed| unclaimed.given_up(&self.id));
            self.requests.notify(self.version, "notifications/cancelled", &json!({"requestId": self.id}));
            if self.requests.link.can_stall() {
                self.requests.send_probe(self.version);
            }
        }
    }
}

pub(super) fn encode(message: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(message).expect("a message holds only JSON values")
}
