//! Takes up background runs as they fall due. Every replica does, and the one that claims a run makes it.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::task::{JoinSet, spawn_blocking};

use super::{Service, Shared};
use crate::config::User;
use crate::durable::{Activation, POLL, Queue, Timer};
use crate::history::History;
use crate::store::Claim;
use crate::util::sync::lock;

/// Before another try at a run that is someone else's, or that could not be taken up.
const RETRY: Duration = Duration::from_secs(2);
/// Another replica may know a user already, while a new config goes round.
const UNKNOWN_USER_GRACE: Duration = Duration::from_mins(10);

#[derive(Clone)]
struct Worker {
    service: Service,
    queue: Arc<Queue>,
    history: Arc<History>,
    /// The timers that it has left to another process, and since when.
    passed_over: Arc<Mutex<HashMap<String, Instant>>>,
}

#[derive(Default)]
struct Schedule {
    due: VecDeque<Timer>,
    /// Each run that is under way here, with its owner.
    active: HashMap<String, String>,
    not_before: HashMap<String, Instant>,
}

#[expect(clippy::disallowed_methods, reason = "no script sees when it is looked for")]
pub(super) async fn run(shared: Weak<Shared>, queue: Arc<Queue>, history: Arc<History>) {
    let (mut schedule, mut stretches, mut polls) =
        (Schedule::default(), JoinSet::new(), tokio::time::interval(POLL));
    let passed_over = Arc::<Mutex<_>>::default();
    polls.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            _ = polls.tick() => {
                let queue = queue.clone();
                schedule.due = spawn_blocking(move || queue.due(Timestamp::now())).await.ok().and_then(Result::ok).unwrap_or_default().into();
                schedule.not_before.retain(|_, time| *time > Instant::now());
                shared.upgrade().into_iter().for_each(|shared| Service(shared).forget_the_idle());
            }
            () = queue.news.notified() => schedule.due.extend(queue.take_set_here()),
            Some(ended) = stretches.join_next() => {
                if let Ok((id, was_made)) = ended {
                    schedule.end(id, was_made);
                }
            }
        }
        let Some(service) =
            shared.upgrade().map(Service).filter(|service| !service.0.draining.is_cancelled())
        else {
            return stretches.detach_all();
        };
        let limits = *service.executor().limit_settings();
        // Half the turns stay free for requests that someone is waiting on.
        let (max_active, max_per_user) =
            (limits.max_runs().div_ceil(2), limits.max_runs_per_user().div_ceil(2));
        while let Some(timer) = schedule.next(max_active, max_per_user) {
            let worker = Worker {
                service: service.clone(),
                queue: queue.clone(),
                history: history.clone(),
                passed_over: passed_over.clone(),
            };
            stretches.spawn(service.0.stretches.track_future(async move {
                let outcome = worker.take_up(&timer).await;
                let was_made = outcome.inspect_err(|error| {
                    tracing::warn!("the background run {} will be tried again: {error}", timer.id)
                });
                (timer.id, was_made.unwrap_or(false))
            }));
        }
        // Its own timers go on while it queues again, so each first gets as long as an ordinary run would.
        let is_crowded = schedule.due.iter().any(|timer| schedule.is_free(timer));
        *lock(&queue.max_stay) = is_crowded.then(|| service.executor().limits().timeout());
    }
}

impl Schedule {
    fn is_free(&self, timer: &Timer) -> bool {
        !self.active.contains_key(&timer.id) && !self.not_before.contains_key(&timer.id)
    }

    fn next(&mut self, max_active: usize, max_per_user: usize) -> Option<Timer> {
        let mut counts = HashMap::<&str, usize>::new();
        self.active
            .values()
            .filter(|owner| !owner.is_empty())
            .for_each(|owner| *counts.entry(owner).or_default() += 1);
        let is_ready = |timer: &Timer| {
            let has_place = if timer.cancels {
                self.active.len() < 2 * max_active
            } else {
                self.active.len() < max_active
                    && counts.get(&*timer.owner).is_none_or(|count| *count < max_per_user)
            };
            has_place && self.is_free(timer)
        };
        let timer = self.due.remove(self.due.iter().position(is_ready)?)?;
        self.active.insert(timer.id.clone(), timer.owner.clone());
        Some(timer)
    }

    fn end(&mut self, id: String, was_made: bool) {
        self.active.remove(&id);
        if !was_made {
            self.not_before.insert(id, Instant::now() + RETRY);
        }
    }
}

impl Worker {
    /// False if another process has the run.
    async fn take_up(&self, timer: &Timer) -> io::Result<bool> {
        let (worker, claimed) = (self.clone(), timer.clone());
        let run = match spawn_blocking(move || worker.claim(&claimed)).await?? {
            Ok(run) => run,
            Err(is_over) => return Ok(is_over),
        };
        let (root, mut is_unknown) = (self.service.executor(), false);
        let user = run.submission.user.as_ref().map(|(name, claimed_groups)| {
            let known = root.config().settings.user(name, claimed_groups.clone());
            is_unknown = known.is_err();
            known.unwrap_or_else(|_| User::former(name))
        });
        let executor = self.service.executor_for(user.as_ref()).map_err(io::Error::other);
        let since = lock(&self.passed_over).get(&timer.name).copied();
        // A process whose config is the one that the run began with gets the first chance.
        let is_for_another = if is_unknown {
            root.has_shared_store()
                && !run.cancelled.is_cancelled()
                && since.is_none_or(|since| since.elapsed() < UNKNOWN_USER_GRACE)
        } else {
            since.is_none()
                && executor
                    .as_ref()
                    .is_ok_and(|executor| !executor.servers_changed_for(&run.submission).is_empty())
        };
        if is_for_another {
            lock(&self.passed_over).entry(timer.name.clone()).or_insert_with(Instant::now);
            return Ok(spawn_blocking(move || run.release()).await.map(|()| false)?);
        } else if is_unknown {
            run.cancelled.cancel();
        }
        lock(&self.passed_over).remove(&timer.name);
        let made = async { executor?.make_stretch(run.clone()).await }.await;
        if let (Ok(Some(report)), Some(observer)) = (&made, &self.service.0.observer) {
            observer(run.submission.script.language, report);
        }
        let (queue, timer) = (self.queue.clone(), timer.name.clone());
        let let_go = move || {
            // Before the claim ends, or another replica would take the run up again for the same timer.
            let cleared = made.and_then(|_| {
                run.last_timer.iter().chain([&timer]).try_for_each(|name| queue.clear_timer(name))
            });
            run.release();
            cleared.map(|()| true)
        };
        spawn_blocking(let_go).await?
    }

    /// Without a run to make, gives whether there is nothing more to do for this timer. Blocks.
    fn claim(&self, timer: &Timer) -> io::Result<Result<Arc<Activation>, bool>> {
        let mut log = match self.queue.claim(timer)? {
            Claim::Held(log) => log,
            Claim::Busy => return Ok(Err(false)),
            Claim::Missing => return self.queue.clear_timer(&timer.name).map(|()| Err(true)),
        };
        if !self.queue.has_timer(timer)? {
            return Ok(Err(true));
        } else if self.history.is_done(&timer.id)? {
            self.queue.clear(&timer.id, &timer.owner)?;
            return log.delete().map(|()| Err(true));
        }
        // One that cannot be read stays as it is, for the newer version that may have written it.
        let run = Activation::open(log, self.queue.clone(), self.service.0.draining.clone())?;
        if self.history.is_to_be_cancelled(&timer.id)? {
            run.cancelled.cancel();
        }
        Ok(Ok(run))
    }
}
