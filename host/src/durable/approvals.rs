//! Approvals that wait in the store until a person answers, from wherever.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use tokio::task::spawn_blocking;

use super::queue::share_out;
use super::{Activation, Queue};
use crate::broker::MAX_REFUSALS;
use crate::store::background::{PendingApproval, Verdict};
use crate::store::{Names, Put, owner_id};
use crate::tool::{Approval, ApprovalRequest, Caller};
use crate::util::sync::lock;

/// For a run that keeps its instance while it waits, because other calls are under way.
const POLL: Duration = Duration::from_millis(500);
const MAX_LISTED: usize = 200;
const MAX_LISTED_BYTES: u64 = 64 << 20;

/// The caller of a background run.
pub(crate) struct Approver {
    pub run: Arc<Activation>,
    pub queue: Arc<Queue>,
}

pub(crate) enum Decision {
    Made(PendingApproval),
    /// The run does not wait for that call, or someone else was quicker.
    TooLate,
}

struct Asking<'a>(&'a Activation);

impl Drop for Asking<'_> {
    fn drop(&mut self) {
        *lock(&self.0.asking_for) = None;
    }
}

#[async_trait]
impl Caller for Approver {
    #[expect(clippy::disallowed_methods, reason = "no script sees when it was asked")]
    async fn approve(&self, asked: &ApprovalRequest<'_>) -> Option<Approval> {
        let submission = &self.run.submission;
        let question = Arc::new(PendingApproval {
            run: submission.id.clone(),
            call: asked.call?,
            user: submission.user.as_ref().map(|(name, _)| name.clone()),
            tool: asked.tool.to_owned(),
            arguments: asked.arguments.clone(),
            can_remember: asked.can_remember,
            asked_at: Timestamp::now(),
            expires_at: self.run.deadline(),
        });
        let mut asking = None;
        loop {
            let (queue, question, is_new) = (self.queue.clone(), question.clone(), asking.is_none());
            match spawn_blocking(move || queue.answer_or_ask(&question, is_new)).await {
                Ok(Ok(Some(approval))) => return Some(approval),
                Ok(Ok(None)) if is_new => {
                    *lock(&self.run.asking_for) = Some(asked.tool.to_owned());
                    asking = Some(Asking(&self.run));
                }
                _ => {}
            }
            tokio::time::sleep(POLL).await;
        }
    }

    fn checks_approvers(&self) -> bool {
        true
    }
}

impl PendingApproval {
    pub(crate) fn owner(&self) -> String {
        self.user.as_ref().map(owner_id).unwrap_or_default()
    }

    fn name(&self) -> String {
        format!("{}-{}", self.run, self.owner())
    }

    /// What the names of the refusals of its tool begin with.
    fn refusals(&self) -> String {
        format!("{}-refused-{}-", self.run, owner_id(&self.tool))
    }

    /// Of the verdict on this call, and of one on its tool.
    fn verdict_names(&self) -> [String; 2] {
        [format!("{}-{}", self.run, self.call), format!("{}-tool-{}", self.run, owner_id(&self.tool))]
    }
}

impl Queue {
    fn answer_or_ask(&self, question: &PendingApproval, is_new: bool) -> io::Result<Option<Approval>> {
        let [on_call, on_tool] = question.verdict_names();
        if question.can_remember && self.signals.get(&on_tool)?.is_some() {
            return Ok(Some(Approval::ForRun));
        }
        if let Some(verdict) = self.signals.get(&on_call)? {
            self.approvals.delete(&question.name())?;
            let Verdict { is_approved } = serde_json::from_slice(&verdict)?;
            return Ok(Some(if is_approved { Approval::Once } else { Approval::Refused }));
        }
        if is_new
            && self.signals.list(Names { prefix: &question.refusals(), ..Names::default() })?.len()
                >= MAX_REFUSALS
        {
            return Ok(Some(Approval::Refused));
        }
        if is_new && self.question(&question.run)?.is_none_or(|asked| asked.call != question.call) {
            self.approvals.put(&question.name(), &serde_json::to_vec(question)?, Put::Replace)?;
        }
        Ok(None)
    }

    pub fn withdraw_question(&self, id: &str, owner: &str) -> io::Result<()> {
        self.approvals.delete(&format!("{id}-{owner}")).map(drop)
    }

    /// The script has given up on this call, so no answer to it may seem to count.
    pub(super) fn close_question(&self, id: &str, call: u32) -> io::Result<()> {
        let Some(question) = self.question(id)?.filter(|question| question.call == call) else {
            return Ok(());
        };
        self.signals
            .put(
                &question.verdict_names()[0],
                &serde_json::to_vec(&Verdict { is_approved: false })?,
                Put::New,
            )
            .map(drop)
    }

    pub fn question(&self, id: &str) -> io::Result<Option<PendingApproval>> {
        Ok(self.read_questions(Names { prefix: &format!("{id}-"), ..Names::default() })?.pop())
    }

    /// The oldest, of one owner or of all.
    pub fn questions(&self, owner: Option<&str>) -> io::Result<Vec<PendingApproval>> {
        self.read_questions(Names { suffix: owner.unwrap_or_default(), ..Names::default() })
    }

    fn read_questions(&self, names: Names) -> io::Result<Vec<PendingApproval>> {
        let (mut listed, mut bytes) = (self.approvals.list(names)?, 0);
        share_out(&mut listed, MAX_LISTED, |item| item.name.split_once('-').unwrap_or_default().1);
        listed.retain(|item| {
            bytes += item.bytes;
            bytes - item.bytes < MAX_LISTED_BYTES
        });
        Ok(self
            .approvals
            .read(listed)?
            .iter()
            .filter_map(|(_, bytes)| serde_json::from_slice(bytes).ok())
            .collect())
    }

    /// Of several answers to one question, the first counts.
    pub fn decide(&self, question: PendingApproval, approval: Approval) -> io::Result<Decision> {
        let ([on_call, on_tool], verdict) =
            (question.verdict_names(), Verdict { is_approved: approval != Approval::Refused });
        let verdict = serde_json::to_vec(&verdict)?;
        let is_first = self.signals.put(&on_call, &verdict, Put::New)?;
        if is_first && approval == Approval::ForRun && question.can_remember {
            self.signals.put(&on_tool, &verdict, Put::Replace)?;
        }
        if is_first && approval == Approval::Refused {
            self.signals.put(&format!("{}{}", question.refusals(), question.call), &verdict, Put::Replace)?;
        }
        // Also for an answer that came second, since the first may have got no further than that.
        self.wake(&question.run, &question.owner())?;
        Ok(if is_first { Decision::Made(question) } else { Decision::TooLate })
    }

    pub fn is_answered(&self, question: &PendingApproval) -> io::Result<bool> {
        Ok(self.signals.get(&question.verdict_names()[0])?.is_some())
    }
}
