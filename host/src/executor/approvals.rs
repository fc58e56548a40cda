//! The calls of background runs that wait for a person, and that person's answers.

use std::io;

use tokio::task::spawn_blocking;

use super::Executor;
use crate::durable::{Decision, Queue};
use crate::store::Area;
use crate::store::background::PendingApproval;
use crate::tool::Approval;

/// What came of an answer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Answered {
    /// The run goes on.
    Taken,
    /// No such call waits, as far as this user can see.
    NotFound,
    /// This user can see it, and is not among `policy.approvers`.
    NotAllowed,
    /// Someone else was quicker.
    TooLate,
}

impl Executor {
    /// Those that its user may see or answer, oldest first.
    pub async fn approvals(&self) -> io::Result<Vec<PendingApproval>> {
        let only =
            self.user().filter(|user| !user.is_admin() && !self.is_approver()).map(|user| user.owner_id());
        self.in_queues(move |queue| {
            let mut questions = queue.questions(only.as_deref())?;
            questions.retain(|question| !queue.is_answered(question).unwrap_or(false));
            Ok(questions)
        })
        .await
    }

    /// The one that a run waits for.
    pub async fn approval_of(&self, run: &str) -> io::Result<Option<PendingApproval>> {
        let run = run.to_owned();
        let found = self.in_queues(move |queue| {
            Ok(queue.question(&run)?.filter(|question| !queue.is_answered(question).unwrap_or(false)))
        });
        Ok(found.await?.pop().filter(|question| self.may_see(question.user.as_deref()) || self.is_approver()))
    }

    /// Whether its user may answer for a run of `owner`.
    pub fn may_approve(&self, owner: Option<&str>) -> bool {
        match (self.user(), &self.0.settings.policy.approvers) {
            (Some(_), Some(_)) => self.is_approver(),
            _ => self.may_see(owner),
        }
    }

    /// Answers for one call of one run.
    pub async fn answer_approval(&self, run: &str, call: u32, approval: Approval) -> io::Result<Answered> {
        let (executor, run) = (self.clone(), run.to_owned());
        let answers = self.in_queues(move |queue| {
            let is_visible = |question: &PendingApproval| {
                executor.may_see(question.user.as_deref()) || executor.is_approver()
            };
            let Some(question) = queue.question(&run)?.filter(is_visible) else { return Ok(None) };
            if !executor.may_approve(question.user.as_deref()) {
                return Ok(Some(Answered::NotAllowed));
            } else if question.call != call {
                return Ok(Some(Answered::TooLate));
            }
            let Decision::Made(question) = queue.decide(question, approval)? else {
                return Ok(Some(Answered::TooLate));
            };
            executor.0.broker.audit_approval(&question, approval);
            Ok(Some(Answered::Taken))
        });
        Ok(answers.await?.pop().unwrap_or(Answered::NotFound))
    }

    fn is_approver(&self) -> bool {
        self.user()
            .zip(self.0.settings.policy.approvers.as_ref())
            .is_some_and(|(user, names)| user.is_among(names))
    }

    /// A command, which is no server itself, answers for every server that shares its store.
    async fn in_queues<T: Send + 'static, Found: IntoIterator<Item = T>>(
        &self,
        look: impl Fn(&Queue) -> io::Result<Found> + Send + 'static,
    ) -> io::Result<Vec<T>> {
        let (process, is_server) = (self.0.process.clone(), self.takes_background_runs());
        let look_in_each = move || {
            if is_server {
                return Ok(look(&process.queue)?.into_iter().collect());
            }
            let (store, mut found) = (&process.hosting.store, Vec::new());
            for server in store.owners(Area::Approvals)? {
                found.extend(look(&Queue::new(&store.of(&server)))?);
            }
            Ok(found)
        };
        spawn_blocking(look_in_each).await?
    }
}
