//! Background runs as MCP tasks, for the clients that know those.

use rmcp::ErrorData;
use rmcp::model::{DetailedTask, InputResponses, Task, TaskPayload, TaskStatus};
use serde_json::Value;
use wasm_exec::{Approval, Executor, PendingApproval, Reply, RunRecord};

use super::wire::{to_input_request, to_result};

const POLL_INTERVAL_MS: u64 = 1000;

pub(super) fn started(id: String) -> Task {
    let now = jiff::Timestamp::now().to_string();
    Task::new(id, TaskStatus::Working, &now, &now).with_poll_interval_ms(POLL_INTERVAL_MS)
}

pub(super) async fn get(executor: &Executor, id: &str, can_answer: bool) -> Result<DetailedTask, ErrorData> {
    let record = find(executor, id).await?;
    let run = &record.summary;
    let changed = run.at + std::time::Duration::from_secs_f64(run.duration_ms.max(0.0) / 1000.0);
    let mut task = Task::new(id, TaskStatus::Working, run.at.to_string(), changed.to_string())
        .with_poll_interval_ms(POLL_INTERVAL_MS);
    let payload = match (Reply::of_record(&record), executor.approval_of(id).await.map_err(unavailable)?) {
        (Some(reply), _) if run.outcome.as_deref() == Some("cancelled") => {
            task.status_message = reply.text;
            TaskPayload::Cancelled
        }
        (Some(reply), _) => TaskPayload::Completed {
            result: super::wire::convert(&to_result(reply, Vec::new())).unwrap_or_default(),
        },
        (None, Some(question)) => {
            task.status_message = Some(format!("waiting for approval of a call to {}", question.tool));
            let request = to_input_request(&Approval::form(&question.question()));
            match request.filter(|_| can_answer && executor.may_approve(question.user.as_deref())) {
                Some(request) => {
                    TaskPayload::InputRequired { input_requests: [(key(&question), request)].into() }
                }
                None => TaskPayload::Working,
            }
        }
        (None, None) => TaskPayload::Working,
    };
    Ok(DetailedTask::new(task, payload))
}

/// An answer to a question that is no longer open is ignored, as the specification asks.
pub(super) async fn update(executor: &Executor, id: &str, answers: InputResponses) -> Result<(), ErrorData> {
    find(executor, id).await?;
    let question = executor.approval_of(id).await.map_err(unavailable)?;
    if let Some((question, answer)) =
        question.and_then(|question| Some((question.clone(), answers.get(&key(&question))?)))
    {
        let answer: &Value = answer;
        executor
            .answer_approval(id, question.call, Approval::from_answer(answer))
            .await
            .map_err(unavailable)?;
    }
    Ok(())
}

pub(super) async fn cancel(executor: &Executor, id: &str) -> Result<(), ErrorData> {
    find(executor, id).await?;
    executor.cancel_run(id).await.map(drop).map_err(unavailable)
}

async fn find(executor: &Executor, id: &str) -> Result<RunRecord, ErrorData> {
    let found = executor.run_record(id).await.map_err(unavailable)?.map(|(record, _)| record);
    let unknown = || ErrorData::invalid_params("there is no such task, or it is no longer kept", None);
    found.filter(|record| record.summary.background).ok_or_else(unknown)
}

fn key(question: &PendingApproval) -> String {
    format!("approval-{}", question.call)
}

pub(super) fn unavailable(error: std::io::Error) -> ErrorData {
    ErrorData::internal_error(error.to_string(), None)
}
