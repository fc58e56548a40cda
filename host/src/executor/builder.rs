//! Putting an executor together from parts that the caller names.

use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::turn::Turns;
use super::{Executor, Process};
use crate::broker::{Hosting, Server, Spans};
use crate::config::{Config, ConfigError, Settings, TimeZone};
use crate::durable::Queue;
use crate::history::History;
use crate::sandbox::{Budget, OnProgress, Progress, Sandbox};
use crate::script::Limits;
use crate::session::Sessions;
use crate::source::ToolSource;
use crate::store::{Home, owner_id};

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
    keeps_every_run: bool,
    spans: Spans,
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

    /// Puts every run into the history, as a server with a dashboard does. Otherwise only background runs are.
    pub fn keep_history(self) -> Self {
        Self { keeps_every_run: true, ..self }
    }

    /// Says what goes to OpenTelemetry's global tracer provider. The default is nothing.
    pub fn spans(self, spans: Spans) -> Self {
        Self { spans, ..self }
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
        let Self { config, sources, home, local_zone, project, spans, keeps_every_run, .. } = self;
        let (store, settings) = (config.open_store(home.as_ref())?, &config.settings);
        let server = match (store.is_shared(), keeps_every_run) {
            (true, _) => store.clone(),
            (false, true) => store.of(&server_id(&config, None)),
            (false, false) => store.of(&server_id(&config, Some(&project))),
        };
        let process = Process {
            sessions: Sessions::new(&sandbox, &settings.sessions, &store, &project),
            history: History::new(&server, settings.history),
            queue: Arc::new(Queue::new(&server)),
            hosting: Hosting::new(home, store),
            closing: CancellationToken::new(),
            replies_may_be_lost: Default::default(),
            has_service: Default::default(),
            sandbox,
            sources,
            turns,
            project,
            local_zone,
            spans,
            keeps_every_run,
        };
        Executor::assemble(Arc::new(process), config, None)
    }
}

/// Processes that share a home share their history and their background runs only if they agree in this.
pub(super) fn server_id(config: &Config, project: Option<&Path>) -> String {
    let paths = [config.path(), project].map(|path| path.map(Path::to_string_lossy));
    owner_id(json!([paths, config.flags]).to_string())
}

impl From<anyhow::Error> for SetupError {
    fn from(error: anyhow::Error) -> Self {
        Self(error)
    }
}

impl From<ConfigError> for SetupError {
    fn from(error: ConfigError) -> Self {
        Self(error.into())
    }
}
