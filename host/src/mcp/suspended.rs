//! Calls that wait, between two requests, for a person's answer.
//!
//! From 2026-07-28 a server asks by replying `input_required`, and the client sends the request again.
//! Running the script again would repeat its writes, so the live run is kept here instead. If that
//! request lands on another replica, its answer comes here by mail, and the reply goes back so.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::model::{CallToolResponse, CallToolResult, InputRequiredResult};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};
use wasm_exec::{Executor, Reply};

use super::call_task::{CallTask, Elicitation};
use super::wire::{to_input_request, to_result};
use super::{Server, unguessable};
use crate::util::sync::lock;

/// Each holds a guest's memory, and no request is left whose end would free it.
const MAX_SUSPENDED: usize = 256;
/// The run's own deadline goes on counting meanwhile.
const EXPIRY: Duration = Duration::from_mins(15);
/// Our one key in `inputRequests`.
pub(super) const QUESTION_KEY: &str = "question";
/// A replica that has the run takes its mail well within this.
const MAX_RECEIPT_WAIT: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct SuspendedCalls(Mutex<HashMap<String, SuspendedCall>>);

struct SuspendedCall {
    task: CallTask,
    question: Elicitation,
    user: Option<String>,
    _expiry: DropGuard,
}

/// Whose call it is.
#[derive(Clone)]
pub(super) struct Owner {
    pub client: Arc<str>,
    pub executor: Executor,
}

#[derive(Serialize, Deserialize)]
struct Forwarded {
    answer: Option<Value>,
    reply_to: String,
}

#[derive(Serialize, Deserialize)]
enum Response {
    Complete(CallToolResult),
    InputRequired(InputRequiredResult),
}

impl SuspendedCalls {
    pub fn is_full(&self) -> bool {
        lock(&self.0).len() >= MAX_SUSPENDED
    }

    /// A handle works once, and only for the user and the tool that it was given out for.
    pub fn take(&self, handle: &str, owner: &Owner, tool: &str) -> Option<(CallTask, Elicitation)> {
        let mut calls = lock(&self.0);
        calls.get(handle).filter(|entry| entry.task.tool == tool && entry.user == owner.user())?;
        calls.remove(handle).map(|entry| (entry.task, entry.question))
    }
}

impl Owner {
    fn user(&self) -> Option<String> {
        self.executor.user().map(|user| user.name().to_owned())
    }
}

/// Gives the reply that puts the question, with the handle that the client must send back.
pub(super) fn suspend(
    server: &Arc<Server>,
    owner: &Owner,
    task: CallTask,
    question: Elicitation,
) -> InputRequiredResult {
    let requests = to_input_request(&question.params).map(|request| [(QUESTION_KEY.into(), request)].into());
    let (handle, taken, tool) = (unguessable(), CancellationToken::new(), task.tool.clone());
    let call = SuspendedCall { task, question, user: owner.user(), _expiry: taken.clone().drop_guard() };
    lock(&server.suspended.0).insert(handle.clone(), call);
    tokio::spawn(attend(server.clone(), owner.clone(), handle.clone(), tool, taken));
    InputRequiredResult::new(requests, Some(handle))
}

/// For a handle that this replica does not know. `None` if no other does either.
pub(super) async fn forward(
    executor: &Executor,
    handle: &str,
    tool: &str,
    answer: Option<Value>,
) -> Option<CallToolResponse> {
    let (mail, reply_to) = (executor.has_shared_store().then(|| executor.mail())?, unguessable());
    let letter = serde_json::to_vec(&Forwarded { answer, reply_to: reply_to.clone() }).ok()?;
    mail.post(&format!("{handle} {tool}"), letter).await.ok().filter(|is_first| *is_first)?;
    timeout(MAX_RECEIPT_WAIT, mail.receive(&format!("{reply_to} receipt"))).await.ok()?;
    let max_wait = Duration::from_millis(executor.limits().timeout_ms) + MAX_RECEIPT_WAIT;
    let response = timeout(max_wait, mail.receive(&reply_to))
        .await
        .ok()
        .and_then(|response| serde_json::from_slice(&response).ok());
    Some(match response {
        Some(Response::Complete(result)) => result.into(),
        Some(Response::InputRequired(result)) => result.into(),
        None => to_result(
            Reply::error("the answer was passed on, but the replica that had the run has stopped"),
            Vec::new(),
        )
        .into(),
    })
}

async fn attend(server: Arc<Server>, owner: Owner, handle: String, tool: String, taken: CancellationToken) {
    let mail = owner.executor.mail();
    let letter = async {
        if owner.executor.has_shared_store() {
            mail.receive(&format!("{handle} {tool}")).await
        } else {
            std::future::pending().await
        }
    };
    let letter = taken.run_until_cancelled(timeout(EXPIRY, letter)).await.and_then(Result::ok);
    let Some((mut task, question)) = server.suspended.take(&handle, &owner, &tool) else { return };
    let Some(Forwarded { answer, reply_to }) = letter.and_then(|letter| serde_json::from_slice(&letter).ok())
    else {
        let watch = server.abandoned.watch(&owner.client, taken);
        return task
            .abandon()
            .await
            .into_iter()
            .zip([watch])
            .for_each(|(note, watch)| watch.leave_note(note));
    };
    mail.post(&format!("{reply_to} receipt"), Vec::new()).await.ok();
    let next = match answer {
        None => Ok(question),
        Some(answer) => {
            question.answer.send(answer).ok();
            tokio::select! {
                Some(question) = task.questions.recv() => Ok(question),
                reply = &mut task.reply => Err(reply.unwrap_or_else(|error| Reply::error(error.to_string()))),
            }
        }
    };
    let response = match next {
        Ok(question) => Response::InputRequired(suspend(&server, &owner, task, question)),
        Err(reply) => Response::Complete(to_result(reply, Vec::new())),
    };
    mail.post(&reply_to, serde_json::to_vec(&response).unwrap_or_default()).await.ok();
}
