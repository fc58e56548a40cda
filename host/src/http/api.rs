//! The plain API: the same tools as over MCP, with JSON in and out.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, Request, State};
use axum::http::StatusCode;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use wasm_exec::{Found, Report};

use super::problem::read_json;
use super::{App, Problem};

/// A report with the name under which `/runs` has it.
#[derive(serde::Serialize)]
pub(super) struct Executed {
    #[serde(flatten)]
    report: Report,
    id: String,
}

pub(super) async fn execute(
    State(app): State<Arc<App>>,
    request: Request,
) -> Result<Json<Executed>, Problem> {
    let ticket = app.admission.admit()?;
    let arguments = read_json(&app, request).await?;
    // A client that hangs up drops this future. Its run then ends as cancelled, and is still on record.
    let cancel = CancellationToken::new();
    let (toolbox, _cancel) = (app.toolbox.clone().cancel_on(cancel.clone()), cancel.drop_guard());
    let run = tokio::spawn(async move { (toolbox.execute(arguments).await, ticket) });
    let report = run.await.map_err(Problem::internal)?.0.map_err(Problem::bad_request)?;
    Ok(Json(Executed { id: report.id.clone(), report }))
}

pub(super) async fn search(
    State(app): State<Arc<App>>,
    parameters: Result<Query<BTreeMap<String, String>>, QueryRejection>,
) -> Result<Json<Found>, Problem> {
    let Query(parameters) = parameters.map_err(|rejection| Problem::bad_request(rejection.body_text()))?;
    let given = parameters.into_iter().filter(|(_, value)| !value.is_empty());
    let found = app.toolbox.search(given.map(|(name, value)| (name, value.into())).collect()).await;
    found.map(Json).map_err(Problem::bad_request)
}

pub(super) async fn servers(State(app): State<Arc<App>>) -> Json<Value> {
    let listings = app.executor.servers_in_brief().await;
    let servers = listings.iter().map(|server| {
json!({"name": server.name, "tools": server.tools.len(), "problem": server.problem, "status": server.status})
});
    Json(json!({"servers": servers.collect::<Value>()}))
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
    let tools = app.toolbox.clone().without_exposed().definitions(Duration::ZERO).await;
    let execute = tools.into_iter().find(|tool| tool.name == "execute_code");
    document["components"]["schemas"]["Execution"] = execute.map(|tool| tool.input_schema).into();
    Ok(Json(document))
}
