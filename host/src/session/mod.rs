//! Sessions: scripts that share one instance. The journal is the state, and the instance a cache of it.
//!
//! Invariant: a session is as its last finished execution left it, or says that it has expired.

mod state;
mod warm;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::{OwnedMutexGuard, Semaphore};

pub(crate) use self::state::{NotKept, Session};
use crate::config::SessionSettings;
use crate::report::RunError;
use crate::sandbox::Sandbox;
use crate::store::session::{SessionLog, TOO_MANY, TOO_OLD, sweep};
use crate::store::{Area, Collection, Store, owner_id};
use crate::util::disk;
use crate::util::sync::lock;
use crate::util::units::MIB;

const MAX_NAME_BYTES: usize = 256;
/// Each takes over 4 GiB of address space in the pool, whether or not it is used.
const MAX_INSTANCES: usize = 1024;
const MAX_REMEMBERED: usize = 10_000;

type Slot = Arc<tokio::sync::Mutex<Session>>;

pub(crate) struct Sessions {
    rules: Arc<Rules>,
    by_key: Mutex<HashMap<String, Slot>>,
    janitor: std::sync::Once,
}

struct Rules {
    sandbox: Arc<Sandbox>,
    /// Ends the name of each session's journal.
    suffix: String,
    max_count: usize,
    max_bytes: usize,
    max_age: Duration,
    max_restore: Duration,
    max_idle: Duration,
    /// One for each instance that the pool has room to keep. Memory is the bound that usually acts.
    warm_slots: Arc<Semaphore>,
}

impl Sessions {
    pub fn new(
        sandbox: &Arc<Sandbox>,
        settings: &SessionSettings,
        store: &Store,
        project: &Path,
    ) -> Arc<Self> {
        let rules = Rules {
            sandbox: sandbox.clone(),
            max_count: settings.max_count(),
            max_bytes: settings.max_size.unwrap_or(if store.collection(Area::Sessions).is_lasting() {
                128 * MIB
            } else {
                32 * MIB
            }),
            max_age: settings.max_age.unwrap_or(Duration::from_hours(24)),
            max_restore: settings.max_restore.unwrap_or(Duration::from_secs(30)),
            max_idle: settings.idle.unwrap_or(Duration::from_mins(10)),
            warm_slots: Arc::new(Semaphore::new(Self::max_instances(settings))),
            suffix: if store.is_shared() { String::new() } else { project_suffix(project) },
        };
        let sessions = Arc::new(Self {
            rules: Arc::new(rules),
            by_key: Mutex::default(),
            janitor: std::sync::Once::new(),
        });
        let weak = Arc::downgrade(&sessions);
        sandbox.budget.reclaim_with(move || weak.upgrade().is_some_and(|sessions| sessions.give_way()));
        sessions
    }

    pub fn max_instances(settings: &SessionSettings) -> usize {
        settings.max_count().min(MAX_INSTANCES)
    }

    /// Joins the session's queue at once. The future waits for the executions that came before.
    pub fn join_queue(
        self: &Arc<Self>,
        store: &Store,
        client: &str,
        name: &str,
    ) -> BoxFuture<'static, Result<OwnedMutexGuard<Session>, RunError>> {
        if name.len() > MAX_NAME_BYTES {
            let message = format!("a session's name is limited to {MAX_NAME_BYTES} bytes");
            return std::future::ready(Err(RunError::host(message))).boxed();
        }
        self.janitor
            .call_once(|| drop(tokio::spawn(tidy_now_and_then(Arc::downgrade(self), self.rules.max_idle))));
        let (place, own_name) =
            (store.collection(Area::Sessions), owner_id(serde_json::json!([client, name]).to_string()));
        let key = format!("{} {own_name}", store.owner());
        let new = || {
            let log =
                place.is_lasting().then(|| SessionLog::new(place.clone(), own_name + &self.rules.suffix));
            Arc::new(tokio::sync::Mutex::new(Session::new(&key, name, log, self.rules.clone())))
        };
        let slot = lock(&self.by_key).entry(key.clone()).or_insert_with(new).clone();
        let mut queued = Box::pin(tokio::task::unconstrained(slot.lock_owned()));
        let (at_once, sessions) = ((&mut queued).now_or_never(), self.clone());
        Box::pin(async move {
            let session = match at_once {
                Some(session) => session,
                None => queued.await,
            };
            if !session.is_warm() {
                disk::blocking(|| {
                    sessions.tidy();
                    sessions.sweep(&place);
                });
            }
            Ok(session)
        })
    }

    /// The sessions that are not running and that nobody waits for, most recently used first, and the keys of the others.
    fn resting(&self) -> (Vec<OwnedMutexGuard<Session>>, Vec<String>) {
        let by_key = lock(&self.by_key);
        let (mut resting, mut running) = (Vec::new(), Vec::new());
        for (key, slot) in by_key.iter() {
            match (Arc::strong_count(slot) == 1).then(|| slot.clone().try_lock_owned()) {
                Some(Ok(session)) => resting.push(session),
                _ => running.push(key.clone()),
            }
        }
        resting.sort_by_key(|session| std::cmp::Reverse(session.last_used));
        (resting, running)
    }

    /// Frees the instance that is cheapest to lose. False if no session has one to give.
    fn give_way(&self) -> bool {
        let slots: Vec<_> = lock(&self.by_key).values().cloned().collect();
        let idle = slots
            .into_iter()
            .filter_map(|slot| slot.try_lock_owned().ok())
            .filter(|session| session.is_warm());
        let Some(mut session) = idle.min_by_key(|session| (session.is_slow_to_restore(), session.last_used))
        else {
            return false;
        };
        session.evict();
        self.forget_if_stored(&session);
        true
    }

    /// Applies the bounds to the sessions that are not running. Blocks.
    fn tidy(&self) {
        let (rules, (resting, running)) = (&self.rules, self.resting());
        let (mut kept_by_owner, mut warm) = (HashMap::<String, usize>::new(), running.len());
        running.iter().for_each(|key| *kept_by_owner.entry(owner_in(key)).or_default() += 1);
        let mut places = HashMap::new();
        for (position, mut session) in resting.into_iter().enumerate() {
            let idle = session.last_used.elapsed();
            let kept = kept_by_owner.entry(owner_in(&session.key)).or_default();
            places.extend(
                session
                    .place()
                    .filter(|_| idle > rules.max_idle)
                    .map(|place| (owner_in(&session.key), place.clone())),
            );
            if session.has_state() && (idle > rules.max_age || *kept >= rules.max_count) {
                session.expire(if idle > rules.max_age { TOO_OLD } else { TOO_MANY });
            }
            *kept += usize::from(session.has_state());
            if idle > rules.max_idle && !session.is_slow_to_restore() || warm >= MAX_INSTANCES {
                session.evict();
            }
            warm += usize::from(session.is_warm());
            if position >= MAX_REMEMBERED && !session.has_state() {
                self.forget(&session);
            } else if !session.is_warm() {
                self.forget_if_stored(&session);
            }
        }
        places.values().for_each(|place| self.sweep(place));
    }

    fn sweep(&self, place: &Collection) {
        if let Err(error) = sweep(place, self.rules.max_count, self.rules.max_age) {
            tracing::warn!("cannot tidy the stored sessions: {error}");
        }
    }

    /// What is stored need not be in memory too, and forgetting it lets another process own it.
    fn forget_if_stored(&self, session: &OwnedMutexGuard<Session>) {
        if session.place().is_some() {
            self.forget(session);
        }
    }

    fn forget(&self, session: &OwnedMutexGuard<Session>) {
        let mut by_key = lock(&self.by_key);
        // With the map locked and no reference but its own and the guard's, nobody can be waiting for it.
        if Arc::strong_count(OwnedMutexGuard::mutex(session)) == 2 {
            by_key.remove(&session.key);
        }
    }
}

/// Keeps the sessions of projects that share a home apart.
pub(crate) fn project_suffix(project: &Path) -> String {
    format!("-{}", owner_id(project.as_os_str().as_encoded_bytes()))
}

fn owner_in(key: &str) -> String {
    key.split(' ').next().unwrap_or_default().to_owned()
}

async fn tidy_now_and_then(sessions: Weak<Sessions>, max_idle: Duration) {
    loop {
        tokio::time::sleep((max_idle / 2).clamp(Duration::from_millis(50), Duration::from_mins(1))).await;
        let Some(sessions) = sessions.upgrade() else { return };
        disk::blocking(|| sessions.tidy());
    }
}
