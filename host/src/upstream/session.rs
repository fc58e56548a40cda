//! One connection to a server, from its handshake until it ends. It never reconnects.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use rmcp::model::{ClientRequest, CustomRequest, ErrorCode, ErrorData, ProtocolVersion, ServerResult};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, PeerRequestOptions, RequestHandle, RoleClient,
    RunningService, ServiceError, serve_client_with_lifecycle,
};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::client::{Client, answer_all};
use super::link::{Exchange, Inbox, Link};
use super::message::too_long;
use super::unavailable;
use super::wire::{Signals, Wire};
use crate::caller::Caller;
use crate::failure::{Failure, FailureKind};

/// These stop a server that pages for ever, or asks for ever.
const MAX_PAGES: usize = 2_000;
const MAX_LIST_ITEMS: usize = 100_000;
const MAX_QUESTION_ROUNDS: usize = 16;

/// The pause before repeating a request that came back with nothing to answer, times the round.
const POLL_STEP: Duration = Duration::from_millis(50);
const FIRST_RESUBSCRIBE_DELAY: Duration = Duration::from_secs(1);

/// Which protocol era to try first.
#[derive(Clone, Copy)]
pub(super) enum Opening {
    /// For a pipe, because a request before `initialize` kills some older servers.
    Initialize,
    Discover,
}

pub(super) struct Session {
    service: RunningService<RoleClient, Client>,
    link: Arc<dyn Link>,
    signals: Arc<Signals>,
    version: ProtocolVersion,
}

pub(super) struct Unanswered {
    pub failure: Failure,
    /// The server certainly did not act on the request.
    pub unsent: bool,
    pub code: Option<ErrorCode>,
}

impl From<Failure> for Unanswered {
    fn from(failure: Failure) -> Self {
        Self { failure, unsent: false, code: None }
    }
}

#[derive(Default)]
pub(super) struct List {
    pub items: Vec<Value>,
    /// How long the server says that it stays true.
    pub lifetime: Option<Duration>,
}

impl Session {
    pub async fn open(link: Arc<dyn Link>, inbox: Inbox, opening: Opening) -> Result<Arc<Self>, Failure> {
        let (inbox, signals) = (Arc::new(Mutex::new(inbox)), Arc::<Signals>::default());
        let greet = |mode| {
            let (link, inbox, signals) = (link.clone(), inbox.clone(), signals.clone());
            async move {
                serve_client_with_lifecycle(Client, Wire::new(link, inbox.lock_owned().await, signals), mode)
                    .await
            }
        };
        let preferred_versions = vec![ProtocolVersion::LATEST];
        let greeted = match opening {
            Opening::Initialize => match greet(ClientLifecycleMode::Initialize).await {
                Err(refusal @ ClientInitializeError::JsonRpcError(_)) => {
                    greet(ClientLifecycleMode::Discover { preferred_versions }).await.map_err(|_| refusal)
                }
                greeted => greeted,
            },
            Opening::Discover => {
                match greet(ClientLifecycleMode::Auto { preferred_versions, legacy_version: None }).await {
                    Err(ClientInitializeError::NoCompatibleProtocolVersion { .. }) => {
                        greet(ClientLifecycleMode::Initialize).await
                    }
                    greeted => greeted,
                }
            }
        };
        let service = match greeted {
            Ok(service) => service,
            Err(_) if signals.ended.is_cancelled() => return Err(link.why_closed().await),
            Err(error) => return Err(handshake_failure(error)),
        };
        let server = service.peer_info().ok_or_else(|| unavailable("did not finish the handshake"))?;
        let session = Arc::new(Self { service, link, signals, version: server.protocol_version.clone() });
        let announces_changes =
            server.capabilities.tools.as_ref().is_some_and(|tools| tools.list_changed == Some(true));
        if announces_changes && session.is_stateless() {
            tokio::spawn(session.clone().subscribe());
        }
        Ok(session)
    }

    pub fn version(&self) -> &str {
        self.version.as_str()
    }

    /// Whether it is of the era that began on 2026-07-28.
    pub fn is_stateless(&self) -> bool {
        !self.version.has_initialize()
    }

    pub fn is_open(&self) -> bool {
        !self.signals.ended.is_cancelled() && !self.link.is_closed()
    }

    pub fn tool_list_changes(&self) -> u64 {
        self.signals.tool_list_changes.load(Ordering::SeqCst)
    }

    /// A request during which the server may put questions to the caller.
    pub async fn converse(
        &self,
        method: &str,
        params: &Arc<Value>,
        mirrored: &[(String, String)],
        caller: &Arc<dyn Caller>,
    ) -> Result<Value, Unanswered> {
        let mut answers = json!({});
        for round in 0..MAX_QUESTION_ROUNDS {
            let exchange = Exchange {
                params: Some(params.clone()),
                caller: Some(caller.clone()),
                mirrored: mirrored.to_vec(),
                ..Exchange::default()
            };
            let outcome = self.request(method, answers, Arc::new(exchange)).await;
            let mut result =
                outcome.map_err(|error| Unanswered { unsent: error.unsent && round == 0, ..error })?;
            if !self.is_stateless() || result["resultType"] != "input_required" {
                return Ok(result);
            }
            answers = json!({});
            match result["inputRequests"].take() {
                Value::Object(questions) if !questions.is_empty() => {
                    answers["inputResponses"] = answer_all(questions, &**caller).await?;
                }
                _ => tokio::time::sleep(POLL_STEP * round as u32).await,
            }
            if let state @ Value::String(_) = result["requestState"].take() {
                answers["requestState"] = state;
            }
        }
        let message = format!("still wanted more input after {MAX_QUESTION_ROUNDS} rounds");
        Err(Failure::new(FailureKind::Failed, message).into())
    }

    /// Every page of `tools` or `resources`, within `max_bytes` in all. Empty if the server has no such list.
    pub async fn list(&self, kind: &str, max_bytes: usize) -> Result<List, Failure> {
        let method = format!("{kind}/list");
        let (mut list, mut params, mut bytes, mut cursors) = (List::default(), json!({}), 0, HashSet::new());
        while cursors.len() < MAX_PAGES && list.items.len() <= MAX_LIST_ITEMS {
            let exchange = Arc::<Exchange>::default();
            let mut page = match self.request(&method, params, exchange.clone()).await {
                Err(error) if error.code == Some(ErrorCode::METHOD_NOT_FOUND) && cursors.is_empty() => {
                    return Ok(list);
                }
                page => page.map_err(|error| Failure { outcome_unknown: false, ..error.failure })?,
            };
            bytes += exchange.reply_bytes.load(Ordering::Relaxed);
            if bytes > max_bytes {
                return Err(too_long(max_bytes));
            }
            let Some(Value::Array(items)) = page.get_mut(kind).map(Value::take) else {
                return Err(unavailable(format!("answered `{method}` without a list of {kind}")));
            };
            let cursor = page["nextCursor"].as_str();
            match cursor {
                // An empty cursor is valid, but some servers mean "the end" by it, and start again when given it.
                Some("") if cursors.contains("") => return Ok(list),
                Some(cursor) if !cursors.insert(cursor.to_owned()) => break,
                _ => list.items.extend(items),
            }
            list.lifetime =
                page["ttlMs"].as_u64().map(Duration::from_millis).into_iter().chain(list.lifetime).min();
            let Some(cursor) = cursor else { return Ok(list) };
            params = json!({"cursor": cursor});
        }
        let (pages, items) = (cursors.len(), list.items.len());
        Err(unavailable(format!("never finished its list of {kind}: stopped at {items} after {pages} pages")))
    }

    /// `params` are sent together with the exchange's own. Dropping the future cancels the request.
    async fn request(
        &self,
        method: &str,
        params: Value,
        exchange: Arc<Exchange>,
    ) -> Result<Value, Unanswered> {
        let _over = exchange.over.drop_guard_ref();
        let mut request = CustomRequest::new(method, Some(params));
        request.extensions.insert(exchange.clone());
        let request = ClientRequest::CustomRequest(request);
        let outcome =
            match self.service.send_request_with_option(request, PeerRequestOptions::no_options()).await {
                Ok(handle) => CancelOnDrop(Some(handle)).answer().await,
                Err(error) => Err(error),
            };
        let failure = match (outcome, exchange.failure.get()) {
            (Ok(ServerResult::CustomResult(result)), _) => return Ok(result.0),
            (_, Some(failure)) => failure.clone(),
            (Err(ServiceError::McpError(error)), None) => return Err(refusal(&error)),
            (Err(ServiceError::TransportSend(error)), None) => link_failure(&*error.error),
            (_, None) => self.link.why_closed().await,
        };
        let sent = exchange.was_sent();
        Err(Unanswered { failure: Failure { outcome_unknown: sent, ..failure }, unsent: !sent, code: None })
    }

    /// The stateless era announces changes only while a request for them is open.
    async fn subscribe(self: Arc<Self>) {
        let mut delay = FIRST_RESUBSCRIBE_DELAY;
        while self.is_open() {
            let params = json!({"notifications": {"toolsListChanged": true}});
            if self
                .request("subscriptions/listen", params, Arc::default())
                .await
                .is_err_and(|error| error.code.is_some())
            {
                return;
            }
            self.signals.ended.run_until_cancelled(tokio::time::sleep(delay)).await;
            delay = (delay * 2).min(Duration::from_secs(60));
            // One may have been missed.
            self.signals.tool_list_changes.fetch_add(1, Ordering::SeqCst);
        }
    }
}

struct CancelOnDrop(Option<RequestHandle<RoleClient>>);

impl CancelOnDrop {
    async fn answer(mut self) -> Result<ServerResult, ServiceError> {
        let handle = self.0.as_mut().ok_or(ServiceError::TransportClosed)?;
        let answer = (&mut handle.rx).await;
        self.0 = None;
        answer.unwrap_or(Err(ServiceError::TransportClosed))
    }
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        let Some(handle) = self.0.take() else { return };
        // One poll queues it ahead of the next request, unless the queue is full.
        let mut cancelling = Box::pin(handle.cancel(None));
        if futures::FutureExt::now_or_never(&mut cancelling).is_none()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(cancelling);
        }
    }
}

fn refusal(error: &ErrorData) -> Unanswered {
    let kind = match error.code {
        ErrorCode::INVALID_PARAMS => FailureKind::InvalidArguments,
        _ => FailureKind::Failed,
    };
    let details = error.data.as_ref().filter(|data| !data.is_null()).map(|data| format!(" {data}"));
    let message =
        format!("answered with error {}: {}{}", error.code.0, error.message, details.unwrap_or_default());
    Unanswered { failure: Failure::new(kind, message), unsent: false, code: Some(error.code) }
}

fn link_failure(error: &(dyn std::error::Error + 'static)) -> Failure {
    error.downcast_ref().cloned().unwrap_or_else(|| unavailable(error.to_string()))
}

fn handshake_failure(error: ClientInitializeError) -> Failure {
    match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => handshake_failure(*fallback),
        ClientInitializeError::TransportError { error, .. } => link_failure(&*error.error),
        ClientInitializeError::JsonRpcError(error) => {
            unavailable(format!("failed the handshake: {}", error.message))
        }
        error => unavailable(format!("failed the handshake: {error}")),
    }
}
