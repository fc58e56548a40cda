//! The library's entry point: a [`Request`] in, a [`Report`] out.

mod approvals;
mod builder;
mod hints;
mod import;
mod origin;
mod replaying;
mod request;
mod run;
mod running;
mod runs;
mod setup;
mod stretch;
mod team;
mod tools;
mod turn;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use self::approvals::Answered;
pub use self::builder::{Builder, SetupError};
pub use self::request::Request;
pub use self::running::Running;
pub use self::runs::SubmitError;
use self::turn::Turns;
use crate::broker::{Broker, Hosting, Server, Spans};
use crate::config::{Config, Settings, TimeZone, User};
use crate::durable::Queue;
use crate::files::{Grants, KeptFiles};
use crate::history::History;
use crate::packages::Runtimes;
use crate::report::{InterruptedRun, Report, RunError};
use crate::resume::Resumes;
use crate::sandbox::Sandbox;
use crate::script::{Language, LimitSettings, Limits, Registry};
use crate::session::Sessions;
use crate::store::{Home, Store, owner_id};
use crate::world::Mount;

/// Runs scripts against one config's tools. Clones share everything, and may run at once.
///
/// It needs a Tokio runtime with I/O and time enabled.
#[derive(Clone)]
pub struct Executor(Arc<Shared>);

/// What lasts over reloads, and is the same for all users.
struct Process {
    sandbox: Arc<Sandbox>,
    hosting: Hosting,
    /// Those that the embedding program gave.
    sources: Vec<Arc<Server>>,
    sessions: Arc<Sessions>,
    history: Arc<History>,
    queue: Arc<Queue>,
    turns: Turns,
    local_zone: Option<TimeZone>,
    project: PathBuf,
    spans: Spans,
    keeps_every_run: bool,
    closing: CancellationToken,
    replies_may_be_lost: AtomicBool,
    has_service: AtomicBool,
}

/// One user's, under one config.
struct Shared {
    process: Arc<Process>,
    config: Arc<Config>,
    user: Option<User>,
    /// The config's, narrowed for the user.
    settings: Settings,
    /// Of the servers, policy and grants.
    config_digest: String,
    limits: Limits,
    store: Store,
    runtimes: Arc<Runtimes>,
    broker: Arc<Broker>,
    grants: Arc<Grants>,
    resumes: Arc<Resumes>,
    turns: Turns,
    /// All users' that are under way with this config.
    requests: TaskTracker,
}

impl Shared {
    /// Stands for a client in this project, over restarts too. Replicas are all one project.
    fn scope(&self, client: &str) -> String {
        let project =
            if self.store.is_shared() { &[] } else { self.process.project.as_os_str().as_encoded_bytes() };
        owner_id([project, &[0], client.as_bytes()].concat())
    }

    /// The granted folders as a run gets them.
    fn mounts(&self, read_only: bool) -> Vec<Mount> {
        let mut mounts = self.grants.mounts();
        mounts.iter_mut().for_each(|mount| mount.writable &= !(read_only || self.settings.policy.read_only));
        mounts
    }
}

impl Executor {
    /// An executor as the command line makes it. See [`Builder::ambient`].
    pub fn new(config: Config) -> Result<Self, SetupError> {
        Self::builder().config(config).ambient().build()
    }

    /// An executor with nothing ambient, to which tools can be added.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Runs a script to its end. Whatever goes wrong is in the report.
    ///
    /// Dropping the future stops the script and cancels its calls upstream.
    pub async fn run(&self, request: Request) -> Report {
        let cancel = request.cancel.child_token();
        let _cancel_on_drop = cancel.clone().drop_guard();
        report_of(self.spawn(Request { cancel, ..request })).await
    }

    /// As a task, a run always gets to finish its records, and may block for the disk.
    fn spawn(&self, request: Request) -> JoinHandle<Report> {
        let (shared, cancel) = (self.0.clone(), request.cancel.clone());
        let queue = request
            .session
            .as_ref()
            .map(|name| shared.process.sessions.join_queue(&shared.store, &request.client, name));
        // A background run is paused when its server closes, not cancelled.
        let closing = if request.background.is_some() {
            CancellationToken::new()
        } else {
            shared.process.closing.clone()
        };
        self.0.requests.spawn(async move {
            let mut running = Box::pin(run::run(&shared, request, queue));
            if let Some(report) = closing.run_until_cancelled(&mut running).await {
                return report;
            }
            cancel.cancel();
            running.await
        })
    }

    /// The runs of a [`client`](Request::client) that an earlier process left without a reply. Each is
    /// handed out once, and its text is written for the model.
    pub async fn take_interrupted(&self, client: &str) -> Vec<InterruptedRun> {
        self.0.resumes.take_interrupted(self.0.scope(client)).await
    }

    /// Says that a cancelled run's report did reach its client, so that no later process names it as interrupted.
    /// It takes the [`Report::first_id`].
    pub async fn mark_told(&self, first_id: &str) {
        let (resumes, id) = (self.0.resumes.clone(), first_id.to_owned());
        tokio::task::spawn_blocking(move || resumes.close(&id)).await.ok();
    }

    /// Says that the clients may have gone. From now on every run that writes is taken for
    /// interrupted, until [`mark_told`](Self::mark_told).
    pub fn expect_lost_replies(&self) {
        self.0.process.replies_may_be_lost.store(true, Ordering::Relaxed);
    }

    /// Compares the cached engines with this program's own, replaces any that is damaged, and says so.
    pub async fn repair_cache(&self) -> Vec<String> {
        let sandbox = self.0.process.sandbox.clone();
        tokio::task::spawn_blocking(move || sandbox.repair_engines()).await.unwrap_or_default()
    }

    /// Starts a script in the background, to read its output as it is printed or to cancel it.
    pub fn start(&self, request: Request) -> Running {
        Running::start(self, request)
    }

    /// The contents of one of a report's [`files`](Report::files), while it is kept.
    pub async fn read_file(&self, run_id: &str, name: &str) -> io::Result<Option<Arc<[u8]>>> {
        let read = async |store: Store| {
            let (run_id, name) = (run_id.to_owned(), name.to_owned());
            tokio::task::spawn_blocking(move || {
                let read_in = |area| KeptFiles::new(&store, area).read(&run_id, &name).transpose();
                KeptFiles::AREAS.into_iter().find_map(read_in).transpose()
            })
            .await?
        };
        match read(self.0.store.clone()).await? {
            // An admin may be asking for another user's.
            None if self.has_users()
                && let Some((record, _)) = self.run_record(run_id).await? =>
            {
                read(self.0.store.of(&record.summary.user.map(owner_id).unwrap_or_default())).await
            }
            found => Ok(found),
        }
    }

    /// Readies a language's engine and packages now, so that no run has to wait for that.
    pub async fn prepare(&self, language: Language) -> Result<(), RunError> {
        self.0.process.sandbox.prepare(&self.0.runtimes.of(language)).await.map(drop)
    }

    /// What scripts in a language can import, beside its standard library and YAML.
    pub fn packages(&self, language: Language) -> Vec<String> {
        self.0.runtimes.names(language)
    }

    /// Says which of the config's packages are not installed, and what to do about it.
    pub fn package_warnings(&self) -> Vec<String> {
        Registry::ALL.iter().filter_map(|registry| self.0.runtimes.missing(registry.language())).collect()
    }

    /// In the background, loads the engines and lists the servers whose tools are not cached.
    pub fn warm_up(&self) {
        for language in [Language::TypeScript, Language::Python] {
            let executor = self.clone();
            tokio::spawn(async move { executor.prepare(language).await });
        }
        let broker = self.0.broker.clone();
        tokio::spawn(async move {
            broker.warm_up().await;
            broker.idle_globs().iter().for_each(|warning| tracing::warn!("{warning}"));
        });
    }

    /// Cancels every run that is under way, and any that comes later. Each still gets its report.
    pub fn close(&self) {
        self.0.process.closing.cancel();
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.0.process.closing.is_cancelled()
    }

    /// Stops the upstream servers, giving each the chance to exit by itself first.
    pub async fn shutdown(&self) {
        self.0.broker.shutdown().await;
    }

    /// The zone in which scripts see local time, unless they are deterministic and the config names none.
    pub fn timezone(&self) -> &str {
        self.0.settings.timezone.as_ref().or(self.0.process.local_zone.as_ref()).map_or("UTC", TimeZone::name)
    }

    pub(crate) fn mounts(&self, read_only: bool) -> Vec<Mount> {
        self.0.mounts(read_only)
    }

    /// What one run may spend.
    pub fn limits(&self) -> Limits {
        self.0.limits
    }

    /// The limits as the config gave them, with those that span runs.
    pub fn limit_settings(&self) -> &LimitSettings {
        &self.0.settings.limits
    }

    /// The folder that gets a trace of every run.
    pub fn record_folder(&self) -> Option<&Path> {
        self.0.settings.record.as_deref()
    }

    /// Where it keeps its state.
    pub fn home(&self) -> Option<&Home> {
        self.0.process.hosting.home.as_ref()
    }

    pub(crate) fn config(&self) -> &Config {
        &self.0.config
    }

    pub(crate) fn has_the_config_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0.config, &other.0.config)
    }

    /// Whether anything holds it but the one who asks.
    pub(crate) fn is_in_use(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.0.settings
    }
}

async fn report_of(run: JoinHandle<Report>) -> Report {
    run.await.unwrap_or_else(|error| Report { error: Some(RunError::host(error)), ..Report::default() })
}

impl std::fmt::Debug for Executor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Executor").finish_non_exhaustive()
    }
}
