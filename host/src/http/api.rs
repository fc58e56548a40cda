//! The plain API: the same tools as over MCP, with JSON in and out.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde_json::{Value, json};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use wasm_exec::{Executed, Executor, Found, Report, SubmitError, Toolbox};

use super::problem::read_json;
use super::routes::{self, Access};
use super::{App, Problem, trace_context};

/// Below the timeout of the probe in `deploy/kubernetes.yaml`.
const MAX_READY_WAIT: Duration = Duration::from_secs(2);

/// A report with the name under which `/runs` has it.
#[derive(serde::Serialize)]
struct Named<'a> {
    #[serde(flatten)]
    report: &'a Report,
    id: &'a str,
}

pub(super) async fn execute(
    State(app): State<Arc<App>>,
    Extension(executor): Extension<Executor>,
    request: Request,
) -> Result<Response, Problem> {
    let (ticket, toolbox) = (
        app.admission.admit(&executor)?,
        app.toolbox(&executor).trace_context(trace_context(request.headers())),
    );
    let arguments = read_json(&app, request).await?;
    // A client that hangs up drops this future. Its run then ends as cancelled, and is still on record.
    let cancel = CancellationToken::new();
    let (toolbox, _cancel) = (toolbox.cancel_on(cancel.clone()), cancel.drop_guard());
    let run = tokio::spawn(async move { (toolbox.execute(arguments).await, ticket) });
    match run.await.map_err(Problem::internal)?.0 {
        Ok(Executed::Report(report)) => Ok(Json(Named { report: &report, id: &report.id }).into_response()),
        Ok(Executed::Started(id)) => {
            Ok((StatusCode::ACCEPTED, [(header::LOCATION, format!("/runs/{id}"))], Json(json!({"id": id})))
                .into_response())
        }
        Err(error @ SubmitError::TooMany) => {
            Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, error.to_string()))
        }
        Err(error @ (SubmitError::Store(_) | SubmitError::Unsure(..))) => Err(Problem::unavailable(error)),
        Err(error) => Err(Problem::bad_request(error.to_string())),
    }
}

pub(super) async fn search(
    Extension(executor): Extension<Executor>,
    parameters: Result<Query<BTreeMap<String, String>>, QueryRejection>,
) -> Result<Json<Found>, Problem> {
    let given = parameters?.0.into_iter().filter(|(_, value)| !value.is_empty());
    let found =
        Toolbox::new(executor).search(given.map(|(name, value)| (name, value.into())).collect()).await;
    found.map(Json).map_err(Problem::bad_request)
}

/// Waits only a moment for a server that is starting, so that one which hangs cannot hide the others.
pub(super) async fn servers(Extension(executor): Extension<Executor>) -> Json<Value> {
    let servers = executor.servers_in_brief(Duration::from_secs(1)).await.into_iter().map(|mut server| {
        // What a shared server logs may be about any user's calls.
        let is_theirs = server.per_user || executor.may_see(None);
        server.status.stderr.retain(|_| is_theirs);
        json!({
            "name": server.name,
            "tools": server.tools.len(),
            "problem": server.problem.or(server.status.error.clone()),
            "status": server.status,
            "per_user": server.per_user,
            "can_log_in": server.is_remote && is_theirs,
        })
    });
    Json(json!({"servers": servers.collect::<Value>()}))
}

pub(super) async fn me(Extension(executor): Extension<Executor>) -> Json<Value> {
    Json(
        json!({"user": executor.user().map(wasm_exec::User::name), "admin": executor.may_see(None), "has_users": executor.has_users()}),
    )
}

/// Whether it can do everything. Runs that only read work without the store.
pub(super) async fn ready(State(app): State<Arc<App>>) -> (StatusCode, Json<Value>) {
    let has_store = timeout(MAX_READY_WAIT, app.service.executor().check_store())
        .await
        .is_ok_and(|checked| checked.is_ok());
    match (app.draining.is_cancelled(), has_store) {
        (false, true) => (StatusCode::OK, Json(json!({"status": "ready"}))),
        (is_draining, _) => (
            StatusCode::SERVICE_UNAVAILABLE,
            Json(json!({"status": if is_draining { "draining" } else { "no store" }})),
        ),
    }
}

/// Says nothing of upstreams: one that is down would take every replica out of service.
pub(super) async fn health(State(app): State<Arc<App>>) -> (StatusCode, Json<Value>) {
    let (code, status) = match app.draining.is_cancelled() {
        true => (StatusCode::SERVICE_UNAVAILABLE, "draining"),
        false => (StatusCode::OK, "ok"),
    };
    (code, Json(json!({"status": status, "version": env!("CARGO_PKG_VERSION")})))
}

pub(super) async fn openapi(State(app): State<Arc<App>>) -> Result<Json<Value>, Problem> {
    let mut document: Value = toml::from_str(include_str!("openapi.toml")).map_err(Problem::internal)?;
    document["info"]["version"] = env!("CARGO_PKG_VERSION").into();
    let tools = Toolbox::new(app.service.executor()).without_exposed().definitions(Duration::ZERO).await;
    let execute = tools.into_iter().find(|tool| tool.name == "execute_code");
    let mut execution = execute.map(|tool| tool.input_schema).unwrap_or_default();
    execution["properties"]["input"] = json!({"description": "The value of `mcp.input`"});
    execution["properties"]
        .as_object_mut()
        .into_iter()
        .for_each(|properties| properties.retain(|name, _| name != "run" && name != "cancel"));
    document["components"]["schemas"]["Execution"] = execution;
    for route in routes::all() {
        let operation = &mut document["paths"][route.path.replace('*', "")][route.method];
        if operation.is_null() {
            *operation = json!({"summary": "A file of the dashboard", "responses": {"200": {"description": "The file"}}});
        }
        if route.access == Access::Public {
            operation["security"] = json!([]);
        }
        operation["x-access"] = json!(route.access);
    }
    Ok(Json(document))
}
