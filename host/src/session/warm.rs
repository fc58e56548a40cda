//! A session's instance between two executions, or on its way back from the journal.

use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;
use tokio_util::task::AbortOnDropHandle;

use crate::replay;
use crate::report::RunError;
use crate::sandbox::{Instance, Sandbox};
use crate::store::session::{Entry, Start};

#[derive(Default)]
pub(super) enum Warmth {
    #[default]
    Cold,
    /// In a task of its own, so that a request which gives up on it does not waste it.
    Restoring(AbortOnDropHandle<Result<Instance, RunError>>),
    Warm {
        instance: Instance,
        /// How many it has run. Other replicas may have added more.
        executions: usize,
        _slot: OwnedSemaphorePermit,
    },
}

impl Warmth {
    /// `behind` is an instance that has run that many of the entries.
    pub fn restoring(
        sandbox: &Arc<Sandbox>,
        start: &Start,
        entries: &[Entry],
        behind: Option<(Instance, usize)>,
    ) -> Self {
        let (instance, done) = behind.map_or((None, 0), |(instance, done)| (Some(instance), done));
        tracing::debug!("replaying {} of a session's {} executions", entries.len() - done, entries.len());
        let (sandbox, Start { header, language, .. }) = (sandbox.clone(), start.clone());
        let executions: Vec<_> = entries.iter().map(|entry| entry.trace.clone()).collect();
        Self::Restoring(AbortOnDropHandle::new(tokio::spawn(async move {
            let mut instance =
                replay::restore(&sandbox, &header, language, &executions[done..], instance).await?;
            instance.rest(executions.iter().map(|lines| lines.len()).sum());
            Ok(instance)
        })))
    }

    /// An instance that is still on its way back would arrive without what `has_been_added`.
    pub fn fall_behind(&mut self, has_been_added: bool) {
        if has_been_added && matches!(self, Self::Restoring(_)) {
            *self = Self::Cold;
        }
    }

    /// The instance as `entries` left it, ready to run. Nothing is lost if this is dropped.
    pub async fn take(
        &mut self,
        sandbox: &Arc<Sandbox>,
        start: &Start,
        entries: &[Entry],
    ) -> Result<Instance, RunError> {
        let mut behind = None;
        if let Self::Restoring(task) = self {
            let restored = task.await.map_err(RunError::host);
            *self = Self::Cold;
            let mut instance = restored??;
            if instance.wake() {
                return Ok(instance);
            }
        } else if let Self::Warm { mut instance, executions, .. } = std::mem::take(self)
            && instance.wake()
        {
            if executions == entries.len() {
                return Ok(instance);
            }
            behind = Some((instance, executions));
        }
        *self = Self::restoring(sandbox, start, entries, behind);
        Box::pin(self.take(sandbox, start, entries)).await
    }
}
