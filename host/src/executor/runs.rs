//! Runs that a request no longer waits for: starting one in the background, and looking at any.

use std::io;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::task::spawn_blocking;

use super::{Executor, Request, Shared, origin, run};
use crate::broker::Tracing;
use crate::config::User;
use crate::history::{RunFilter, RunPage};
use crate::script::Source;
use crate::store::background::{Submission, VERSION};
use crate::store::history::{RunRecord, RunStatus};
use crate::store::trace::Script;
use crate::store::{REPLICA_LAG, owner_id};

const FIRST_POLL: Duration = Duration::from_millis(10);
const MAX_POLL: Duration = Duration::from_millis(500);

/// Why a request was not accepted.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SubmitError {
    /// It is not valid, or cannot be run in the background.
    #[error("{0}")]
    Invalid(String),
    /// Its user has too many already.
    #[error(
        "there are too many background runs already (`wasmExec.limits.maxBackground`); cancel some, or wait for them"
    )]
    TooMany,
    /// It could not be stored.
    #[error("the run was not accepted, because {0}")]
    Store(#[from] io::Error),
    /// The store may have taken it, under this id.
    #[error(
        "the run may have been accepted, though {1}; before you send it again, ask for the run `{0}` and cancel it"
    )]
    Unsure(String, io::Error),
}

impl Executor {
    /// Whether a [`Service`](crate::Service) makes its background runs.
    pub fn takes_background_runs(&self) -> bool {
        self.0.process.has_service.load(Ordering::Relaxed)
    }

    /// Stores a run that goes on by itself, over restarts too, and gives its id.
    pub async fn submit(&self, request: Request) -> Result<String, SubmitError> {
        let submission = self.submission(request)?;
        let id = submission.id.clone();
        let (process, max_runs) = (self.0.process.clone(), self.0.settings.limits.max_background());
        let store = move || {
            if !process.queue.has_room(&submission.owner(), max_runs)? {
                return Err(SubmitError::TooMany);
            }
            let record = submission.record();
            process.history.announce(&record)?;
            process.queue.submit(&submission).inspect_err(|_| process.history.retract(&record))?;
            process.queue.wake(&submission.id, &submission.owner()).map_err(|error| {
                if process.queue.withdraw(&submission).is_err() {
                    return SubmitError::Unsure(submission.id, error);
                }
                process.history.retract(&record);
                error.into()
            })
        };
        spawn_blocking(store).await.map_err(io::Error::from)?.map(|()| id)
    }

    fn submission(&self, request: Request) -> Result<Submission, SubmitError> {
        let (shared, invalid) = (&self.0, |reason: &str| SubmitError::Invalid(reason.to_owned()));
        if !self.takes_background_runs() {
            return Err(invalid("only `wasm-exec serve` makes background runs"));
        } else if request.session.is_some() || request.resume.id.is_some() {
            return Err(invalid(
                "a background run cannot have `session` or `resume`; leave out one or the other",
            ));
        } else if request.deterministic || request.now.is_some() {
            return Err(invalid("a background run is made in real time"));
        }
        let mut limits = shared.limits;
        limits.timeout_ms = shared.settings.limits.background_timeout().as_millis() as u64;
        let limits = limits.lowered_by(&request.limits);
        let source =
            Source::new(request.language, request.name.as_deref(), &request.code, limits.max_script_bytes);
        let source = run::check(&request).and(source).map_err(|error| invalid(&error.message))?;
        let id = origin::run_id();
        // Each stretch is a child of this span, so that the run is one trace.
        let tracing = Tracing { spans: shared.process.spans, parent: request.trace_context.clone() };
        let parent =
            tracing.begin_run(&id, shared.user_name(), request.language, &request.code).inside.parent;
        Ok(Submission {
            version: VERSION,
            servers: shared.digests_for(&id),
            id,
            user: shared.user.as_ref().map(|user| (user.name().to_owned(), user.claimed_groups.clone())),
            client: request.client.to_string(),
            header: run::header(shared, &request, origin::fresh(shared, &request)),
            trace_context: parent.map(|context| (context.parent(), context.state)),
            script: Script {
                language: request.language,
                name: source.name,
                seed: None,
                key: None,
                limits,
                input: request.input,
                code: request.code,
            },
            allowed_tools: request.allowed_tools,
            read_only: request.read_only,
        })
    }

    /// A run that is under way or over, with the text of its trace so far. `None` for another user's.
    pub async fn run_record(&self, id: &str) -> io::Result<Option<(RunRecord, String)>> {
        let look = || {
            let (history, id) = (self.0.process.history.clone(), id.to_owned());
            spawn_blocking(move || history.get(&id))
        };
        let mut found = look().await??;
        if found.is_none() && self.0.store.is_shared() {
            tokio::time::sleep(REPLICA_LAG).await;
            found = look().await??;
        }
        Ok(found.filter(|(record, _)| self.may_see(record.summary.user.as_deref())))
    }

    /// The same once the run is over, or else after `max_wait`. With `or_asking`, also once it waits for a person.
    pub async fn wait_for_run(
        &self,
        id: &str,
        max_wait: Duration,
        or_asking: bool,
    ) -> io::Result<Option<RunRecord>> {
        let (deadline, mut pause) = (tokio::time::Instant::now() + max_wait, FIRST_POLL);
        loop {
            let Some((record, _)) = self.run_record(id).await? else { return Ok(None) };
            let is_settled = record.summary.status == RunStatus::Done
                || or_asking && self.approval_of(id).await?.is_some();
            if is_settled || tokio::time::Instant::now() >= deadline || self.is_closed() {
                return Ok(Some(record));
            }
            tokio::time::sleep_until(deadline.min(tokio::time::Instant::now() + pause)).await;
            pause = MAX_POLL.min(pause * 2);
        }
    }

    /// The runs that its user may see.
    pub async fn list_runs(&self, mut filter: RunFilter) -> io::Result<RunPage> {
        match self.user().filter(|user| !user.is_admin()) {
            Some(user) if filter.user.as_ref().is_some_and(|name| name != user.name()) => {
                return Ok(RunPage::default());
            }
            Some(user) => filter.user = Some(user.name().to_owned()),
            None => {}
        }
        let history = self.0.process.history.clone();
        spawn_blocking(move || history.list(&filter)).await?
    }

    /// Asks a run to stop, on whichever replica it is. False if there is none that its user may see.
    pub async fn cancel_run(&self, id: &str) -> io::Result<bool> {
        let Some((RunRecord { summary, .. }, _)) = self.run_record(id).await? else { return Ok(false) };
        let process = self.0.process.clone();
        let cancel = move || {
            if summary.status == RunStatus::Done
                || !summary.background && process.history.cancel_here(&summary.id)
            {
                return Ok(true);
            }
            process.history.ask_to_cancel(&summary.id)?;
            if summary.background {
                process.history.cancel_here(&summary.id);
                process.queue.wake_to_cancel(&summary.id, &summary.user.map(owner_id).unwrap_or_default())?;
            }
            Ok(true)
        };
        spawn_blocking(cancel).await?
    }

    /// Whether its user may see the runs of `owner`.
    pub fn may_see(&self, owner: Option<&str>) -> bool {
        self.user().is_none_or(|user| user.is_admin() || Some(user.name()) == owner)
    }

    /// Whose it is. `None` for the one who runs the server.
    pub fn user(&self) -> Option<&User> {
        self.0.user.as_ref()
    }
}

impl Shared {
    pub(super) fn user_name(&self) -> Option<&str> {
        self.user.as_ref().map(User::name)
    }
}

impl Submission {
    pub(super) fn record(&self) -> RunRecord {
        let user = self.user.as_ref().map(|(name, _)| name.as_str());
        let mut record = RunRecord::started(
            &self.id,
            user,
            self.header.origin.now,
            self.script.language,
            &self.script.code,
        );
        record.summary.background = true;
        record
    }
}
