//! An executor that serves for long: to several users, over changes of its config, and with runs in the background.

mod scheduler;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::config::{Config, User};
use crate::executor::{Executor, SetupError};
use crate::report::Report;
use crate::script::Language;
use crate::util::disk;
use crate::util::sync::lock;

/// After this a user's own connections and processes are given up, until they come back.
const MAX_IDLE: Duration = Duration::from_mins(30);
/// A request that has just been given the old config starts within this.
const HANDOVER: Duration = Duration::from_secs(1);

type Observer = Box<dyn Fn(Language, &Report) + Send + Sync>;

/// Makes an executor's background runs, gives each user an executor of their own, and reloads the config.
#[derive(Clone)]
pub struct Service(Arc<Shared>);

struct Shared {
    executors: Mutex<Executors>,
    draining: CancellationToken,
    stretches: TaskTracker,
    observer: Option<Observer>,
}

struct Executors {
    root: Executor,
    by_user: HashMap<String, Seat>,
    retiring: Option<tokio::task::JoinHandle<()>>,
}

struct Seat {
    executor: Executor,
    last_used: Instant,
}

impl Service {
    /// Takes up the background runs that earlier processes left. It needs a Tokio runtime.
    pub fn start(executor: Executor) -> Self {
        Self::begin(executor, None, None)
    }

    /// The same for a server with a dashboard at `site`, where users can log in and approve. `observer`
    /// is told of each background run that ends.
    pub fn with_dashboard(
        executor: Executor,
        site: String,
        observer: impl Fn(Language, &Report) + Send + Sync + 'static,
    ) -> Self {
        Self::begin(executor, Some(site), Some(Box::new(observer)))
    }

    fn begin(root: Executor, site: Option<String>, observer: Option<Observer>) -> Self {
        let (queue, history) = root.attach_service(site);
        let early = root.clone();
        tokio::task::spawn_blocking(move || early.fetch_users_mask_key());
        let executors = Mutex::new(Executors { root, by_user: HashMap::new(), retiring: None });
        let service = Self(Arc::new(Shared {
            executors,
            draining: CancellationToken::new(),
            stretches: TaskTracker::new(),
            observer,
        }));
        tokio::spawn(scheduler::run(Arc::downgrade(&service.0), queue, history));
        service
    }

    /// The executor of the one who runs the server, under the latest config.
    pub fn executor(&self) -> Executor {
        lock(&self.0.executors).root.clone()
    }

    /// A user's, with their policy, their servers and all that is theirs alone.
    pub fn executor_for(&self, user: Option<&User>) -> Result<Executor, SetupError> {
        let Some(user) = user else { return Ok(self.executor()) };
        loop {
            let (root, earlier) = {
                let executors = &mut *lock(&self.0.executors);
                let seat = executors.by_user.get_mut(user.name());
                let earlier = seat.map(|seat| {
                    seat.last_used = Instant::now();
                    seat.executor.clone()
                });
                (executors.root.clone(), earlier)
            };
            if let Some(executor) = earlier.as_ref().filter(|executor| executor.user() == Some(user)) {
                return Ok(executor.clone());
            }
            // Outside the lock, since it may ask the store for the masking key.
            let executor = disk::blocking(|| root.for_user(user, earlier.as_ref()))?;
            let executors = &mut *lock(&self.0.executors);
            let is_undisturbed = executors.by_user.contains_key(user.name()) == earlier.is_some();
            if executors.root.has_the_config_of(&root) && is_undisturbed {
                executors.by_user.insert(
                    user.name().to_owned(),
                    Seat { executor: executor.clone(), last_used: Instant::now() },
                );
                return Ok(executor);
            }
        }
    }

    /// Later requests get this config. Those under way keep theirs, and a server whose entry is the
    /// same stays up. After an error nothing has changed. Gives the settings that need a restart.
    pub fn reload(&self, config: Config) -> Result<Vec<&'static str>, SetupError> {
        let before = self.executor();
        config.check_as_successor_of(before.config())?;
        let unchanged = before.config().needs_a_restart_for(&config);
        let root = disk::blocking(|| before.reconfigured(config))?;
        disk::blocking(|| root.fetch_users_mask_key())?;
        let mut executors = lock(&self.0.executors);
        let mut by_user = HashMap::new();
        for (name, seat) in &executors.by_user {
            let claimed_groups = seat.executor.user().and_then(|user| user.claimed_groups.clone());
            if let Ok(user) = root.config().settings.user(name, claimed_groups) {
                by_user.insert(
                    name.clone(),
                    Seat { executor: root.for_user(&user, Some(&seat.executor))?, last_used: seat.last_used },
                );
            }
        }
        let earlier = executors.all();
        (executors.root, executors.by_user) = (root.clone(), by_user);
        let later = executors.all();
        root.warm_up();
        // A run under a still earlier config may be using the same servers.
        let previous = executors.retiring.take();
        executors.retiring = Some(tokio::spawn(async move {
            tokio::time::sleep(HANDOVER).await;
            futures::future::OptionFuture::from(previous).await;
            before.wait_for_requests().await;
            futures::future::join_all(earlier.iter().map(|executor| executor.retire(&later))).await;
        }));
        Ok(unchanged)
    }

    /// Lets each background run get to where it can pause, to go on in a later process or another replica.
    pub async fn drain(&self) {
        self.0.draining.cancel();
        self.0.stretches.close();
        self.0.stretches.wait().await;
    }

    /// Stops what still runs, stores the last records, and stops the upstream servers.
    pub async fn shutdown(&self) {
        const LAST_WRITES: Duration = Duration::from_secs(3);
        let all = lock(&self.0.executors).all();
        self.executor().close();
        tokio::time::timeout(LAST_WRITES, async {
            tokio::join!(self.drain(), self.executor_stores_its_history())
        })
        .await
        .ok();
        futures::future::join_all(all.iter().map(Executor::shutdown)).await;
    }

    async fn executor_stores_its_history(&self) {
        let (_, history) = self.executor().attach_service(None);
        tokio::task::spawn_blocking(move || history.store_what_is_due(Duration::ZERO)).await.ok();
    }

    fn forget_the_idle(&self) {
        lock(&self.0.executors)
            .by_user
            .retain(|_, seat| seat.last_used.elapsed() < MAX_IDLE || seat.executor.is_in_use());
    }
}

impl Executors {
    fn all(&self) -> Vec<Executor> {
        self.by_user.values().map(|seat| seat.executor.clone()).chain([self.root.clone()]).collect()
    }
}
