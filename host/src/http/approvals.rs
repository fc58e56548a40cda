//! The calls of background runs that wait for a person.

use std::sync::Arc;

use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
use serde::Deserialize;
use serde_json::{Value, json};
use wasm_exec::{Answered, Approval, Executor, PendingApproval};

use super::problem::read_json;
use super::{App, Problem};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Answer {
    call: u32,
    approve: bool,
    /// Allows the tool for the rest of the run.
    #[serde(default)]
    remember: bool,
}

pub(super) fn describe(executor: &Executor, question: &PendingApproval) -> Value {
    let mut described = json!(question);
    described["may_answer"] = executor.may_approve(question.user.as_deref()).into();
    // A browser would round a large number, and the person must see what is sent.
    described["arguments_text"] = crate::util::text::show_json(&question.arguments).into();
    described
}

pub(super) async fn list(Extension(executor): Extension<Executor>) -> Result<Json<Value>, Problem> {
    let questions = executor.approvals().await?;
    Ok(Json(
        json!({"approvals": questions.iter().map(|question| describe(&executor, question)).collect::<Value>()}),
    ))
}

pub(super) async fn answer(
    State(app): State<Arc<App>>,
    Extension(executor): Extension<Executor>,
    Path(id): Path<String>,
    request: Request,
) -> Result<Json<Value>, Problem> {
    let Answer { call, approve, remember } = read_json(&app, request).await?;
    let (status, message) = match executor.answer_approval(&id, call, Approval::of(approve, remember)).await?
    {
        Answered::Taken => return Ok(Json(json!({"id": id, "call": call, "approved": approve}))),
        Answered::NotFound => (StatusCode::NOT_FOUND, "no run of that name waits for approval"),
        Answered::NotAllowed => {
            (StatusCode::FORBIDDEN, "only those in `wasmExec.policy.approvers` may answer")
        }
        Answered::TooLate => {
            (StatusCode::CONFLICT, "that call has been answered already, or is not the one that waits")
        }
    };
    Err(Problem::new(status, message))
}
