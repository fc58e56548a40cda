//! Putting an executor together from parts that the caller names.

use std::num::NonZeroU16;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use tokio_util::sync::CancellationToken;

use super::turn::Turns;
use super::{Executor, Shared};
use crate::broker::{Broker, Server};
use crate::config::{Config, JournalStorage, Settings, TimeZone};
use crate::files::{Grants, KeptFiles};
use crate::packages::Runtimes;
use crate::resume::Resumes;
use crate::sandbox::{Budget, OnProgress, Progress, Sandbox};
use crate::script::Limits;
use crate::session::Sessions;
use crate::source::ToolSource;
use crate::store::Home;

/// Past this many, a run that waits for a person keeps its turn.
const MAX_WAITING_FOR_PEOPLE: usize = 256;

/// Makes an [`Executor`] that reads no home folder and no environment variable unless it is given them.
#[derive(Default)]
#[must_use]
pub struct Builder {
    config: Config,
    sources: Vec<Arc<Server>>,
    home: Option<Home>,
    engine_home: Option<Home>,
    on_progress: Option<OnProgress>,
    local_zone: Option<TimeZone>,
    project: PathBuf,
    is_for_one_run: bool,
}

/// The config names a folder, an audit log, a key or a package that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct SetupError(anyhow::Error);

impl Builder {
    /// Sets the MCP servers, the limits and the policy. The default has no servers.
    pub fn config(self, config: Config) -> Self {
        Self { config, ..self }
    }

    /// Offers tools to scripts as `servers.NAME`, under the same policy as any other server.
    pub fn source(mut self, name: impl Into<String>, source: impl ToolSource) -> Self {
        self.sources.push(Server::new(name.into(), Arc::new(source), None));
        self
    }

    /// Keeps sessions, resume records, skills, logins and caches on disk. Without a home they last
    /// as long as the executor, and no skill can be saved.
    pub fn home(self, home: impl Into<Option<Home>>) -> Self {
        Self { home: home.into(), ..self }
    }

    /// Sets the zone of scripts whose config names none. It is otherwise UTC, as it is in a deterministic run.
    pub fn local_zone(self, zone: TimeZone) -> Self {
        Self { local_zone: Some(zone), ..self }
    }

    /// Keeps its sessions apart from those of other projects that share the home.
    pub fn project(self, folder: impl Into<PathBuf>) -> Self {
        Self { project: folder.into(), ..self }
    }

    /// Makes room for just one run at a time and one session, which saves a short-lived process a millisecond.
    pub fn for_one_run(mut self) -> Self {
        self.config.settings.limits.max_runs = Some(NonZeroU16::MIN);
        self.config.settings.sessions.max_count = Some(NonZeroU16::MIN);
        Self { is_for_one_run: true, ..self }
    }

    /// Takes installed packages and unpacked engines from this home, and nothing else. With no home at
    /// all there are no packages, and each process unpacks or compiles its engines anew.
    pub fn engine_home(self, home: impl Into<Option<Home>>) -> Self {
        Self { engine_home: home.into(), ..self }
    }

    /// Hears of slow work that is done only once, such as compiling CPython. No script's deadline counts it.
    pub fn on_progress(self, listener: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { on_progress: Some(Arc::new(listener)), ..self }
    }

    /// Takes the user's own home folder and time zone, and the working directory as the project.
    #[expect(clippy::disallowed_methods, reason = "being ambient is its purpose")]
    pub fn ambient(self) -> Self {
        let announce = |progress: Progress| {
            if progress.done == 0 {
                tracing::warn!("{}…", progress.task);
            }
        };
        self.on_progress(announce)
            .project(std::env::current_dir().unwrap_or_default())
            .home(Home::locate())
            .local_zone(TimeZone::of_machine())
    }

    /// Starts nothing: a server starts when a script first calls it.
    pub fn build(self) -> Result<Executor, SetupError> {
        let (home, on_progress) =
            (self.engine_home.clone().or_else(|| self.home.clone()), self.on_progress.clone());
        let Settings { limits, sessions, .. } = &self.config.settings;
        let slots = limits.max_runs() + self.max_waiting_for_people() + Sessions::max_instances(sessions);
        let budget = Budget::new(limits.total_memory, Limits::default().replaced_by(limits).memory_bytes);
        self.build_with(Sandbox::new(slots, budget, home, on_progress))
    }

    fn max_waiting_for_people(&self) -> usize {
        if self.is_for_one_run { 0 } else { MAX_WAITING_FOR_PEOPLE }
    }

    pub(crate) fn build_with(self, sandbox: Arc<Sandbox>) -> Result<Executor, SetupError> {
        let turns = Turns::new(
            self.config.settings.limits.max_runs(),
            self.max_waiting_for_people(),
            sandbox.budget.clone(),
        );
        let runtimes = Runtimes::new(&self.config, sandbox.home.as_ref()).map_err(SetupError)?;
        let Self { config: Config { servers, settings, .. }, sources, home, local_zone, project, .. } = self;
        let grants = Grants::open(&settings.dirs).map_err(SetupError)?;
        let embedded: Vec<_> = sources.iter().map(|source| json!(source.name())).collect();
        let broker = Broker::new(&servers, sources, &settings, home.as_ref()).map_err(SetupError)?;

        // Credentials are left out, so that a rotated token ends no session and blocks no resume.
        let configured = servers.iter().map(|server| server.identity(|text| broker.redact(text.expose())));
        let servers: Vec<Value> = configured.chain(embedded).collect();
        let digest = |value: Value| hex::encode(&Sha256::digest(value.to_string())[..16]);
        let folder = |name| match settings.journals {
            JournalStorage::Disk => home.as_ref().map(|home| home.cache.join(name)),
            JournalStorage::Memory => None,
        };
        let whole_config = digest(json!([servers, settings.policy, grants.mounts()]));
        Ok(Executor(Arc::new(Shared {
            limits: Limits::default().replaced_by(&settings.limits),
            sessions: Sessions::new(&sandbox, &settings.sessions, folder("sessions"), whole_config),
            resumes: Resumes::new(folder("resume"), digest(json!([servers, settings.policy.mask]))),
            turns,
            runtimes,
            project,
            grants: Arc::new(grants),
            kept_files: Arc::new(KeptFiles::new(folder("files"))),
            local_zone,
            closing: CancellationToken::new(),
            replies_may_be_lost: Default::default(),
            broker,
            sandbox,
            settings,
            home,
        })))
    }
}
