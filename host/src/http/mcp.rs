//! MCP over Streamable HTTP. rmcp speaks it; this module admits requests and bounds sessions.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Extension;
use axum::body::Body;
use axum::extract::{ConnectInfo, Request, State};
use axum::http::{Method, StatusCode, request::Parts};
use axum::response::Response;
use futures::StreamExt;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use wasm_exec::Executor;

use super::hang_up::{RECONNECT_DELAY, Reconnections};
use super::problem::read_body;
use super::{App, Problem, roaming, trace_context};
use crate::mcp::{ClientAddress, Handler, HungUp, Server};
use crate::util::sync::lock;
use crate::util::text::clip;

/// Few clients end their sessions. Past this many, a new client is served without one.
const MAX_SESSIONS: usize = 4096;
/// Some clients do not recover from losing a session, so it outlasts a lunch break and a night.
const SESSION_IDLE: Duration = Duration::from_hours(24);

type Service = StreamableHttpService<Handler, LocalSessionManager>;

const SESSION_ID: &str = "mcp-session-id";

/// What a client up to 2025-11-25 gets.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sessions {
    None,
    Local,
    Roaming,
}

pub(super) struct Endpoint {
    /// Before 2026-07-28, questions to the client and its cancellations need a session.
    with_sessions: Service,
    without_sessions: Service,
    kind: Sessions,
    sessions: Arc<LocalSessionManager>,
    /// Who opened each.
    users: Mutex<HashMap<String, Option<String>>>,
    reconnections: Reconnections,
}

/// Enough of a message to tell whether it starts work.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Peek {
    id: Value,
    method: String,
    params: Option<PeekParams>,
}

#[derive(Deserialize)]
struct PeekParams {
    #[serde(rename = "requestState")]
    request_state: Option<IgnoredAny>,
}

impl Endpoint {
    pub fn new(server: &Arc<Server>, kind: Sessions, max_body_bytes: usize) -> Self {
        let mut sessions = LocalSessionManager::default();
        sessions.session_config.keep_alive = Some(SESSION_IDLE);
        sessions.session_config.sse_retry = Some(RECONNECT_DELAY);
        let sessions = Arc::new(sessions);
        let service = |session_mode| {
            let config = StreamableHttpServerConfig::default()
                // The guard has checked Host and Origin, as it does for every route.
                .disable_allowed_hosts()
                .with_legacy_session_mode(session_mode)
                .with_json_response(true)
                .with_max_request_body_bytes(max_body_bytes);
            let server = server.clone();
            Service::new(move || Ok(Handler::new(server.clone())), sessions.clone(), config)
        };
        Self {
            with_sessions: service(true),
            without_sessions: service(false),
            kind,
            sessions,
            users: Mutex::default(),
            reconnections: Reconnections::default(),
        }
    }

    /// Ends the event streams that clients hold open.
    pub fn close(&self) {
        self.with_sessions.config.cancellation_token.cancel();
        self.without_sessions.config.cancellation_token.cancel();
    }

    async fn service_for(
        &self,
        parts: &Parts,
        method: &str,
        user: &Option<String>,
    ) -> Result<Service, Problem> {
        let uses_session = match parts.headers.get(SESSION_ID).map(|id| id.to_str().unwrap_or_default()) {
            _ if self.kind != Sessions::Local => false,
            _ if method == "initialize" => {
                let (open, mut users) = (self.sessions.sessions.read().await, lock(&self.users));
                users.retain(|id, _| open.contains_key(id.as_str()));
                open.len() < MAX_SESSIONS
                    && (user.is_none()
                        || users.values().filter(|other| *other == user).count() < MAX_SESSIONS / 8)
            }
            Some(id) if lock(&self.users).get(id) != Some(user) => {
                return Err(Problem::new(StatusCode::NOT_FOUND, "there is no such MCP session"));
            }
            id => id.is_some(),
        };
        Ok(if uses_session { &self.with_sessions } else { &self.without_sessions }.clone())
    }
}

pub(super) async fn handle(
    State(app): State<Arc<App>>,
    Extension(executor): Extension<Executor>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
) -> Result<Response, Problem> {
    let (mut parts, body) = request.into_parts();
    let body = read_body(&app, Request::from_parts(parts.clone(), body)).await?;
    crate::util::json::refuse_reserved_key(&body).map_err(|error| Problem::bad_request(error.to_string()))?;
    let peeked = serde_json::from_slice::<Peek>(&body);
    let ticket = match &peeked {
        Ok(Peek { method, .. }) if method != "tools/call" => None,
        Ok(Peek { params: Some(PeekParams { request_state: Some(_) }), .. }) => {
            Some(app.admission.readmit(&executor)?)
        }
        Err(_) if parts.method != Method::POST => None,
        // What we cannot read, rmcp might.
        _ => Some(app.admission.admit(&executor)?),
    };
    let (Peek { id, method, .. }, user) =
        (peeked.unwrap_or_default(), executor.user().map(|user| user.name().to_owned()));
    let service = app.mcp.service_for(&parts, &method, &user).await?;
    let session = if app.mcp.kind == Sessions::Roaming { parts.headers.remove(SESSION_ID) } else { None };
    let (roaming, mail) =
        (session.and_then(|session| roaming::client_of(session.to_str().ok()?)), executor.mail());
    let connection = app.mcp.reconnections.watch(&parts.headers);
    if let Some((client, _)) = &roaming {
        if ticket.is_some() {
            roaming::watch_for_cancellation(client, &mail, &id, connection.hung_up.clone());
        } else if let Some(accepted) = roaming::pass_on(client, &mail, &body).await? {
            return Ok(accepted);
        }
        parts.extensions.insert(client.clone());
    }

    let forwarded = parts.headers.get("x-forwarded-for").and_then(|value| value.to_str().ok());
    let address = forwarded.map_or_else(|| peer.ip().to_string(), |chain| clip(chain, 200).into_owned());
    parts.extensions.insert(ClientAddress(address));
    parts.extensions.insert(HungUp(connection.hung_up.clone()));
    parts.extensions.insert(app.toolbox(&executor));
    trace_context(&parts.headers).map(|context| parts.extensions.insert(context));
    // The handler holds the ticket while it runs, even if the client has hung up.
    parts.extensions.insert(ticket.clone());
    let request = Request::from_parts(parts, Body::from(body.clone()));
    let responding = async move { service.handle(request).await.map(Body::new) };
    let mut response = match roaming {
        Some((client, asked)) if ticket.is_some() && (client.takes_forms || client.takes_urls) => {
            roaming::with_questions(responding, asked, &client.id, mail)
        }
        _ => responding.await,
    };
    match (method.as_str(), response.headers().get(SESSION_ID).and_then(|id| id.to_str().ok())) {
        ("initialize", Some(id)) => drop(lock(&app.mcp.users).insert(id.to_owned(), user)),
        ("initialize", None) if app.mcp.kind == Sessions::Roaming => {
            let greeting: Value = serde_json::from_slice(&body).unwrap_or_default();
            roaming::new_session(&greeting["params"]).map(|id| response.headers_mut().insert(SESSION_ID, id));
        }
        _ => {}
    }
    if !is_stream(&response) {
        return Ok(response);
    }
    // An event stream holds the ticket too until it has been sent, so that a drain waits for it.
    Ok(response.map(|body| {
        Body::from_stream(body.into_data_stream().inspect(move |_| {
            let _held = (&ticket, &connection);
        }))
    }))
}

pub(super) fn is_stream(response: &Response) -> bool {
    response.headers().get("content-type").is_some_and(|kind| kind == "text/event-stream")
}
