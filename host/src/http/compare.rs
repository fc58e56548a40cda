//! The routes of `compare`.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header;
use axum::response::IntoResponse;
use axum::{Extension, Json};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::spawn_blocking;
use wasm_exec::Executor;

use super::problem::read_json;
use super::{App, Problem};
use crate::compare::{Approach, Attempt, Comparer, Comparison, to_csv};

/// The export has them all.
const MAX_LISTED: usize = 100;
const MAX_ID_BYTES: usize = 100;

#[derive(Deserialize)]
struct Task {
    query: String,
    /// The two attempts that name the same one are a pair.
    comparison: Option<String>,
}

pub(super) async fn traditional(
    app: State<Arc<App>>,
    asker: Extension<Executor>,
    request: Request,
) -> Result<Json<Attempt>, Problem> {
    attempt(app.0, asker.0, Approach::TraditionalMcp, request).await
}

pub(super) async fn code_execution(
    app: State<Arc<App>>,
    asker: Extension<Executor>,
    request: Request,
) -> Result<Json<Attempt>, Problem> {
    attempt(app.0, asker.0, Approach::CodeExecutionMcp, request).await
}

/// A client that hangs up ends the attempt, which would otherwise go on spending tokens.
async fn attempt(
    app: Arc<App>,
    executor: Executor,
    approach: Approach,
    request: Request,
) -> Result<Json<Attempt>, Problem> {
    let ticket = app.admission.admit(&executor)?;
    let Task { query, comparison } = read_json(&app, request).await?;
    if query.trim().is_empty() {
        return Err(Problem::bad_request("`query` is empty; give the model a task"));
    } else if comparison.as_ref().is_some_and(|id| id.is_empty() || id.len() > MAX_ID_BYTES) {
        return Err(Problem::bad_request(format!("`comparison` must have 1 to {MAX_ID_BYTES} bytes")));
    }
    let model = app.model.clone().map_err(Problem::unavailable)?;
    let comparer = Comparer {
        toolbox: app.toolbox(&executor),
        model,
        options: app.compare,
        history: app.comparisons.clone(),
    };
    let stop = app.closing.child_token();
    let _stop = stop.clone().drop_guard();
    let attempt =
        tokio::spawn(async move { (comparer.attempt(approach, &query, comparison, &stop).await, ticket) });
    Ok(Json(attempt.await.map_err(Problem::internal)?.0))
}

pub(super) async fn latest(
    app: State<Arc<App>>,
    asker: Extension<Executor>,
) -> Result<Json<Comparison>, Problem> {
    Ok(Json(comparisons(app.0, asker.0).await?.into_iter().next().unwrap_or_default()))
}

pub(super) async fn history(
    State(app): State<Arc<App>>,
    asker: Extension<Executor>,
) -> Result<Json<Value>, Problem> {
    let comparisons = comparisons(app.clone(), asker.0).await?;
    Ok(Json(json!({
        "model": app.model.as_ref().ok().map(|model| model.name()),
        "allow_writes": app.model.is_ok() && app.compare.allow_writes,
        "problem": app.model.as_ref().err(),
        "total": comparisons.len(),
        "comparisons": comparisons[..comparisons.len().min(MAX_LISTED)],
    })))
}

pub(super) async fn csv(
    app: State<Arc<App>>,
    asker: Extension<Executor>,
) -> Result<impl IntoResponse, Problem> {
    let csv = to_csv(&comparisons(app.0, asker.0).await?).map_err(Problem::internal)?;
    Ok(([(header::CONTENT_TYPE, "text/csv; charset=utf-8")], csv))
}

async fn comparisons(app: Arc<App>, executor: Executor) -> Result<Vec<Comparison>, Problem> {
    Ok(spawn_blocking(move || app.comparisons.comparisons(&executor)).await.map_err(Problem::internal)??)
}
