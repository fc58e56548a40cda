//! What a model is told of its background runs.

use std::time::Duration;

use super::{Reply, Toolbox};
use crate::broker::approval_question;
use crate::executor::Answered;
use crate::store::background::PendingApproval;
use crate::store::history::{RunRecord, RunSummary};
use crate::tool::ApprovalRequest;
use crate::util::text::{clip, escape_controls};
use crate::util::units::{count, show_duration};

/// Well inside the minute after which several clients give up on a call.
const DEFAULT_WAIT: Duration = Duration::from_secs(30);

/// A request about a run that was started earlier.
pub(super) struct FollowUp {
    pub id: String,
    pub cancels: bool,
    pub max_wait: Option<Duration>,
}

impl Toolbox {
    pub(super) async fn follow_up(&self, FollowUp { id, cancels, max_wait }: FollowUp) -> Reply {
        let executor = &self.executor;
        let deadline =
            tokio::time::Instant::now() + max_wait.unwrap_or(DEFAULT_WAIT).min(executor.limits().timeout());
        let look = async {
            if cancels {
                executor.cancel_run(&id).await?;
            }
            loop {
                let max_wait = deadline.saturating_duration_since(tokio::time::Instant::now());
                let Some(record) = executor
                    .wait_for_run(&id, max_wait, !cancels)
                    .await?
                    .filter(|record| record.summary.background)
                else {
                    return Ok(Reply::error(format!(
                        "there is no background run `{}`, or its result is no longer kept",
                        clip(&id, 100)
                    )));
                };
                let question = executor.approval_of(&id).await?;
                match Reply::of_record(&record) {
                    Some(reply) => return Ok(reply),
                    None if let Some(question) = &question
                        && !cancels
                        && self.ask(question).await? => {}
                    None => {
                        return std::io::Result::Ok(Reply::success(
                            self.progress(&record.summary, question.as_ref()),
                        ));
                    }
                }
            }
        };
        match self.cancel.run_until_cancelled(look).await {
            Some(reply) => reply.unwrap_or_else(|error| {
                Reply::error(format!("the run is not lost, but {error}; ask again soon"))
            }),
            None => Reply::error("the wait was cancelled, and the run goes on"),
        }
    }

    /// Puts a waiting approval to the person at the client, if there is one and they may answer.
    async fn ask(&self, asked: &PendingApproval) -> std::io::Result<bool> {
        if !self.executor.may_approve(asked.user.as_deref()) {
            return Ok(false);
        }
        let PendingApproval { run, call, tool, arguments, can_remember, .. } = asked;
        let request = ApprovalRequest {
            tool,
            arguments,
            question: &asked.question(),
            call: Some(*call),
            can_remember: *can_remember,
        };
        let Some(approval) = self.requester.caller.approve(&request).await else { return Ok(false) };
        Ok(self.executor.answer_approval(run, *call, approval).await? != Answered::NotAllowed)
    }

    fn progress(&self, run: &RunSummary, question: Option<&PendingApproval>) -> String {
        let state = match (question, &run.waiting) {
            (Some(question), _) => {
                let place = self
                    .executor
                    .site()
                    .map_or("with `wasm-exec approvals`".to_owned(), |site| format!("at {site}/#/approvals"));
                format!(
                    "waits for a person to approve a call to `{}`; tell the user, who can answer {place}",
                    escape_controls(&question.tool)
                )
            }
            (None, Some(waiting)) if waiting.approval.is_none() => {
                format!("sleeps until {:.0}", waiting.until)
            }
            _ => format!(
                "is still running, after {}",
                show_duration(Duration::from_secs(run.duration_ms as u64 / 1000))
            ),
        };
        format!(
            "The run is not finished. It has made {}, and {state}. Ask again with run: \"{}\"",
            count(run.call_count, "call"),
            run.id
        )
    }
}

impl Reply {
    pub(super) fn started(id: String) -> Self {
        let text = format!(
            "The script runs in the background. To wait for its result, call execute_code with run: \"{id}\" and no code. Add cancel: true to stop it."
        );
        Self { started: Some(id), ..Self::success(text) }
    }

    /// That of a background run, once it is over.
    pub fn of_record(record: &RunRecord) -> Option<Self> {
        let (text, blocks) = record.reply.clone()?;
        let is_error = record.summary.outcome.as_deref() != Some("ok");
        Some(Self { text: Some(text).filter(|text| !text.is_empty()), blocks, is_error, ..Self::default() })
    }
}

impl PendingApproval {
    /// In words that are safe to show, with long values cut.
    pub fn question(&self) -> String {
        escape_controls(&approval_question(&self.tool, &self.arguments)).into_owned()
    }
}
