//! The bound on runs under way. A run that waits for a person gives its turn to another meanwhile.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::sandbox::Budget;
use crate::tool::{Approval, ApprovalRequest, Caller};
use crate::util::sync::lock;

#[derive(Clone)]
pub(super) struct Turns {
    running: Arc<Semaphore>,
    /// Taken first, so that one user cannot have all the turns, nor fill the line for them.
    of_user: Option<Arc<Semaphore>>,
    /// A run that stands aside still has its instance, so the pool bounds those too.
    aside: Arc<Semaphore>,
    budget: Arc<Budget>,
}

/// One run's claim on a turn.
pub(super) struct Turn {
    turns: Turns,
    place: Mutex<Place>,
}

enum Place {
    Queued,
    Running { _permits: (Option<OwnedSemaphorePermit>, OwnedSemaphorePermit) },
    Aside { _permit: OwnedSemaphorePermit },
    Over,
}

impl Turns {
    pub fn new(max_running: usize, max_aside: usize, budget: Arc<Budget>) -> Self {
        Self {
            running: Arc::new(Semaphore::new(max_running)),
            of_user: None,
            aside: Arc::new(Semaphore::new(max_aside)),
            budget,
        }
    }

    pub fn for_user(&self, max_running: usize) -> Self {
        Self { of_user: Some(Arc::new(Semaphore::new(max_running))), ..self.clone() }
    }

    pub fn claim(&self) -> Arc<Turn> {
        Arc::new(Turn { turns: self.clone(), place: Mutex::new(Place::Queued) })
    }
}

impl Turn {
    pub async fn take(&self) {
        if matches!(*lock(&self.place), Place::Running { .. } | Place::Over) {
            return;
        }
        let own = match self.turns.of_user.clone() {
            Some(of_user) => of_user.acquire_owned().await.ok(),
            None => None,
        };
        let permit = self.turns.running.clone().acquire_owned().await.expect("the semaphore is never closed");
        if let place @ (Place::Queued | Place::Aside { .. }) = &mut *lock(&self.place) {
            *place = Place::Running { _permits: (own, permit) };
        }
    }

    /// A server's connection may keep the run's caller, and with it this, for longer than the run.
    pub fn end(&self) {
        *lock(&self.place) = Place::Over;
    }

    async fn aside_during<T>(&self, asking: impl Future<Output = T>) -> T {
        let mut asking = std::pin::pin!(asking);
        // Where there is nobody to ask, the run should not lose its place.
        if let Some(answer) = futures::FutureExt::now_or_never(&mut asking) {
            return answer;
        }
        if let place @ Place::Running { .. } = &mut *lock(&self.place)
            && let Ok(permit) = self.turns.aside.clone().try_acquire_owned()
        {
            *place = Place::Aside { _permit: permit };
        }
        let answer = asking.await;
        // The runs that have the turns may be waiting for the memory that this one holds.
        tokio::select! {
            biased;
            () = self.take() => {}
            () = self.turns.budget.is_short() => {}
        }
        answer
    }
}

/// A run's caller, for whose answers the run stands aside.
pub(super) struct AwaitedCaller {
    pub caller: Arc<dyn Caller>,
    pub turn: Arc<Turn>,
}

#[async_trait]
impl Caller for AwaitedCaller {
    async fn elicit(&self, params: Value) -> Option<Value> {
        self.turn.aside_during(self.caller.elicit(params)).await
    }

    async fn approve(&self, asked: &ApprovalRequest<'_>) -> Option<Approval> {
        self.turn.aside_during(self.caller.approve(asked)).await
    }

    fn progress(&self, message: &str) {
        self.caller.progress(message);
    }

    fn checks_approvers(&self) -> bool {
        self.caller.checks_approvers()
    }

    fn request_id(&self) -> Option<u64> {
        self.caller.request_id()
    }
}
