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
        _slot: OwnedSemaphorePermit,
    },
}

impl Warmth {
    pub fn restoring(sandbox: &Arc<Sandbox>, start: &Start, entries: &[Entry]) -> Self {
        let (sandbox, Start { header, language, .. }) = (sandbox.clone(), start.clone());
        let executions: Vec<_> = entries.iter().map(|entry| entry.trace.clone()).collect();
        Self::Restoring(AbortOnDropHandle::new(tokio::spawn(async move {
            let mut instance = replay::restore(&sandbox, &header, language, &executions).await?;
            instance.rest(executions.iter().map(|lines| lines.len()).sum());
            Ok(instance)
        })))
    }

    /// The instance as `entries` left it, ready to run. Nothing is lost if this is dropped.
    pub async fn take(
        &mut self,
        sandbox: &Arc<Sandbox>,
        start: &Start,
        entries: &[Entry],
    ) -> Result<Instance, RunError> {
        if let Self::Restoring(task) = self {
            let restored = task.await.map_err(RunError::host);
            *self = Self::Cold;
            let mut instance = restored??;
            if instance.wake() {
                return Ok(instance);
            }
        } else if let Self::Warm { mut instance, .. } = std::mem::take(self)
            && instance.wake()
        {
            return Ok(instance);
        }
        *self = Self::restoring(sandbox, start, entries);
        Box::pin(self.take(sandbox, start, entries)).await
    }
}
