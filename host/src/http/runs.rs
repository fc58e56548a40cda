//! The routes that show runs, from the history and from the record folder.

use std::sync::Arc;

use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::task::spawn_blocking;
use wasm_exec::{Executor, RecordedCall, RunFilter, RunRecord, RunStatus, RunSummary, Trace};

use super::recorded::place_in_order;
use super::{App, Problem, approvals};
use crate::util::text::{clip, escape_json_controls, show_json};
use crate::util::units::parse_duration;

const MAX_LISTED_MESSAGE_BYTES: usize = 300;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Patience {
    /// How long to wait for the run to end, or to need a person.
    wait: Option<String>,
}

#[derive(Serialize)]
pub(super) struct Shown {
    #[serde(flatten)]
    summary: RunSummary,
    code: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    report: Option<Box<RawValue>>,
    shown_value: Option<String>,
    has_trace: bool,
    /// `null` if the trace was too large to keep. The report lists them even then.
    calls: Option<Vec<Value>>,
    approval: Option<Value>,
}

pub(super) async fn list(
    State(app): State<Arc<App>>,
    Extension(executor): Extension<Executor>,
    filter: Result<Query<RunFilter>, QueryRejection>,
) -> Result<Json<Value>, Problem> {
    let Query(filter) = filter?;
    let (page, page_size) = (executor.list_runs(filter.clone()).await?, filter.page_size());
    let mut runs = page.runs;
    for run in
        spawn_blocking(move || app.recorded.list(&executor, &filter)).await.map_err(Problem::internal)?
    {
        if runs.iter().all(|other| other.id != run.id) {
            runs.push(run);
        }
    }
    runs.sort_by_cached_key(|run| std::cmp::Reverse(place_in_order(&run.id, run.at)));
    let has_more = page.next.is_some() || runs.len() > page_size;
    runs.truncate(page_size);
    let next = runs.last().filter(|_| has_more).map(|run| place_in_order(&run.id, run.at));
    Ok(Json(json!({"runs": runs, "next": next})))
}

pub(super) async fn show(
    State(app): State<Arc<App>>,
    Extension(executor): Extension<Executor>,
    Path(id): Path<String>,
    patience: Result<Query<Patience>, QueryRejection>,
) -> Result<Json<Shown>, Problem> {
    if let Some(wait) = &patience?.wait {
        let (max_wait, _place) =
            (parse_duration(wait).map_err(Problem::bad_request)?, app.admission.admit_aside(&executor)?);
        app.draining.run_until_cancelled(executor.wait_for_run(&id, max_wait, true)).await.transpose()?;
    }
    let (RunRecord { mut summary, code, report, shown_value, has_trace, .. }, trace) =
        find(&app, &executor, &id).await?;
    let question = if summary.background && summary.status != RunStatus::Done {
        executor.approval_of(&id).await?
    } else {
        None
    };
    summary.status = match (&question, &summary.waiting) {
        (Some(_), _) => RunStatus::Waiting,
        // Its answer has been given, and it is about to go on.
        (None, Some(waiting)) if waiting.approval.is_some() => RunStatus::Running,
        _ => summary.status,
    };
    let is_running = summary.status != RunStatus::Done;
    let calls =
        calls_in(trace).await?.map(|calls| calls.iter().map(|call| in_brief(call, is_running)).collect());
    let approval = question.map(|question| approvals::describe(&executor, &question));
    Ok(Json(Shown { summary, code, report, shown_value, has_trace, calls, approval }))
}

/// The first is number 1. Its JSON is given as text too, since a browser would round large numbers.
pub(super) async fn call(
    State(app): State<Arc<App>>,
    Extension(executor): Extension<Executor>,
    Path((id, number)): Path<(String, usize)>,
) -> Result<Json<Value>, Problem> {
    let (record, trace) = find(&app, &executor, &id).await?;
    let call = calls_in(trace).await?.and_then(|calls| calls.into_iter().nth(number.checked_sub(1)?));
    let call = call.ok_or_else(|| {
        Problem::new(StatusCode::NOT_FOUND, "that run has no such call, or its trace was too large to keep")
    })?;
    let mut whole = in_brief(&call, record.summary.status != RunStatus::Done);
    whole["arguments_text"] = show_json(&call.arguments).into();
    whole["result_text"] = call.result.as_deref().map(show_json).into();
    (whole["arguments"], whole["result"], whole["message"]) =
        (json!(call.arguments), json!(call.result), call.message.into());
    Ok(Json(whole))
}

pub(super) async fn cancel(
    State(app): State<Arc<App>>,
    Extension(executor): Extension<Executor>,
    Path(id): Path<String>,
) -> Result<Json<Value>, Problem> {
    if !executor.cancel_run(&id).await?
        && find_recorded(&app, &executor, &id).await?.0.summary.status != RunStatus::Done
    {
        let message = "that run is another server's, which only shares the record folder; stop it there";
        return Err(Problem::new(StatusCode::CONFLICT, message));
    }
    Ok(Json(json!({"id": id})))
}

pub(super) async fn trace(
    State(app): State<Arc<App>>,
    Extension(executor): Extension<Executor>,
    Path(id): Path<String>,
) -> Result<Response, Problem> {
    let trace = match executor.run_record(&id).await?.filter(|(record, _)| record.has_trace) {
        Some((_, trace)) => trace,
        None => find_recorded(&app, &executor, &id).await?.1,
    };
    Ok(([(header::CONTENT_TYPE, "application/jsonl")], trace).into_response())
}

/// Always a download: a page that a script wrote must not run as the dashboard's own.
pub(super) async fn file(
    Extension(executor): Extension<Executor>,
    Path((id, name)): Path<(String, String)>,
) -> Result<Response, Problem> {
    let gone = || Problem::new(StatusCode::NOT_FOUND, "that run has no such file, or it is no longer kept");
    let data = executor.read_file(&id, &name).await?.ok_or_else(gone)?;
    let headers =
        [(header::CONTENT_TYPE, "application/octet-stream"), (header::CONTENT_DISPOSITION, "attachment")];
    Ok((headers, axum::body::Bytes::from_owner(data)).into_response())
}

async fn find(app: &Arc<App>, executor: &Executor, id: &str) -> Result<(RunRecord, String), Problem> {
    match executor.run_record(id).await? {
        Some(found) => Ok(found),
        None => find_recorded(app, executor, id).await,
    }
}

async fn find_recorded(
    app: &Arc<App>,
    executor: &Executor,
    id: &str,
) -> Result<(RunRecord, String), Problem> {
    let (app, executor, id) = (app.clone(), executor.clone(), id.to_owned());
    spawn_blocking(move || app.recorded.load(&executor, &id))
        .await
        .map_err(Problem::internal)?
        .ok_or_else(gone)
}

fn gone() -> Problem {
    Problem::new(
        StatusCode::NOT_FOUND,
        "there is no such run, it is another user's, or it is no longer kept (`wasmExec.history`)",
    )
}

async fn calls_in(trace: String) -> Result<Option<Vec<RecordedCall>>, Problem> {
    spawn_blocking(move || Some(Trace::parse_unfinished(&trace).ok()?.calls()))
        .await
        .map_err(Problem::internal)
}

fn in_brief(call: &RecordedCall, is_running: bool) -> Value {
    let record = &call.record;
    let state = match record.error {
        _ if call.unanswered && is_running => "pending",
        _ if record.outcome_unknown && !call.read_only => "unknown",
        None if record.reused => "reused",
        error => error.unwrap_or("ok"),
    };
    json!({
        "server": record.server,
        "tool": record.tool,
        "state": state,
        "read_only": call.read_only,
        "start_us": record.start_us,
        "end_us": record.end_us,
        "arguments_start": escape_json_controls(&record.arguments),
        "message": call.message.as_ref().filter(|_| state != "pending").map(|message| clip(message, MAX_LISTED_MESSAGE_BYTES)),
    })
}
