//! Bounds the requests that run or wait to run. The executor does the queueing.

use std::collections::HashMap;
use std::sync::Arc;

use axum::http::StatusCode;
use tokio::sync::watch;
use wasm_exec::{Executor, LimitSettings};

use super::Problem;

/// A queued request holds its connection and its script, but no guest.
const DEFAULT_MAX_QUEUED: usize = 1024;

pub(super) struct Admission {
    working: watch::Sender<Count>,
    /// Those that only wait for something, and that no drain waits for.
    aside: watch::Sender<Count>,
    capacity: usize,
}

#[derive(Default)]
struct Count {
    all: usize,
    by_user: HashMap<String, usize>,
}

/// A request's place. It is given up when the last clone is dropped.
#[derive(Clone)]
pub(super) struct Ticket {
    _place: Arc<Place>,
}

struct Place {
    count: watch::Sender<Count>,
    user: Option<String>,
}

impl Admission {
    pub fn new(limits: &LimitSettings) -> Self {
        let capacity = limits.max_runs().saturating_add(limits.max_queued.unwrap_or(DEFAULT_MAX_QUEUED));
        Self { working: watch::Sender::default(), aside: watch::Sender::default(), capacity }
    }

    pub fn admit(&self, asker: &Executor) -> Result<Ticket, Problem> {
        admit_within(&self.working, self.capacity, asker)
    }

    /// For the answer that a run is waiting for. Turning that away would keep the queue full.
    pub fn readmit(&self, asker: &Executor) -> Result<Ticket, Problem> {
        admit_within(&self.working, self.capacity.saturating_mul(2), asker)
    }

    pub fn admit_aside(&self, asker: &Executor) -> Result<Ticket, Problem> {
        admit_within(&self.aside, DEFAULT_MAX_QUEUED, asker)
    }

    pub fn admitted(&self) -> usize {
        self.working.borrow().all
    }

    pub async fn emptied(&self) {
        self.working.subscribe().wait_for(|count| count.all == 0).await.ok();
    }
}

/// One user gets half the places.
fn admit_within(count: &watch::Sender<Count>, capacity: usize, asker: &Executor) -> Result<Ticket, Problem> {
    let user = asker.user().map(|user| user.name().to_owned());
    let has_room = count.send_if_modified(|Count { all, by_user }| {
        let own = user.as_ref().and_then(|user| by_user.get(user)).copied().unwrap_or(0);
        let has_room = *all < capacity && own < capacity.div_ceil(2);
        if has_room {
            *all += 1;
            by_user.extend(user.clone().map(|user| (user, own + 1)));
        }
        has_room
    });
    if !has_room {
        let message = "the queue is full (`limits.maxRuns`, `limits.maxQueued`); nothing ran, so try again";
        return Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, message));
    }
    Ok(Ticket { _place: Arc::new(Place { count: count.clone(), user }) })
}

impl Drop for Place {
    fn drop(&mut self) {
        self.count.send_modify(|Count { all, by_user }| {
            *all -= 1;
            if let Some((user, own @ 2..)) = self.user.as_ref().and_then(|user| by_user.remove_entry(user)) {
                by_user.insert(user, own - 1);
            }
        });
    }
}
