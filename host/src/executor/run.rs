//! One request, from its place in the queue to its report.

mod keeping;
mod stranded;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use tokio::sync::OwnedMutexGuard;

use super::turn::{AwaitedCaller, Turn};
use super::{Request, Shared, hints, origin};
use crate::broker::{Access, Requester, Tracing};
use crate::history::Watch;
use crate::journal::{Recording, Trace};
use crate::live::LiveWorld;
use crate::packages::advice;
use crate::report::{ErrorKind, Report, RunError, TraceText};
use crate::resume::Attempt;
use crate::sandbox::{Echo, Instance, Job, Runtime, Stopper, engine_identity, reporting};
use crate::script::{Limits, RuntimeSpec, Source};
use crate::session::Session;
use crate::store::history::RunRecord;
use crate::store::session::Entry;
use crate::store::trace::{End, Event, Header, Script, VERSION};
use crate::util::units::{self, MIB};
use crate::util::{allocator, disk, json};
use crate::world::{Origin, World};

/// A request's globs are tried on every tool.
const MAX_ALLOWED_BYTES: usize = 64 * 1024;

/// Of arguments and results, which take many times that once parsed.
const LARGE_RUN_BYTES: usize = 4 * MIB;
const MAX_CATCHING_UP: Duration = Duration::from_mins(5);

pub(super) type SessionQueue = BoxFuture<'static, Result<OwnedMutexGuard<Session>, RunError>>;

struct Run<'a> {
    shared: &'a Shared,
    request: &'a Request,
    access: Arc<Access>,
    limits: Limits,
    stopper: Stopper,
    spec: RuntimeSpec,
    /// What the instance was born with.
    header: Header,
    /// What this script starts from. In a session's later executions only its seed and key count.
    origin: Origin,
    watch: Option<&'a Watch>,
    /// `None` if no request can follow this one.
    attempt: Option<Attempt>,
    session: Option<OwnedMutexGuard<Session>>,
    notes: Vec<String>,
}

pub(super) async fn run(shared: &Shared, request: Request, queue: Option<SessionQueue>) -> Report {
    let (process, stretch) = (&shared.process, request.background.as_ref().map(|(stretch, _)| stretch));
    let id = stretch.map_or_else(origin::run_id, |stretch| stretch.submission.id.clone());
    let own_watch = (process.keeps_every_run && stretch.is_none()).then(|| {
        let record =
            RunRecord::started(&id, shared.user_name(), origin::now(), request.language, &request.code);
        process.history.begin(record, request.cancel.clone())
    });
    let tracing = Tracing { spans: process.spans, parent: request.trace_context.clone() };
    let span = tracing.begin_run(&id, shared.user_name(), request.language, &request.code);
    let spec = shared.runtimes.of(request.language);
    // Before the deadline is set, since the first time it can take minutes.
    let runtime = tokio::select! {
        biased;
        runtime = process.sandbox.prepare(&spec) => runtime,
        () = request.cancel.cancelled() => Err(RunError::new(ErrorKind::Cancelled, "the run was cancelled")),
    };
    let started = Instant::now();
    let limits = stretch.map_or_else(
        || shared.limits.lowered_by(&request.limits),
        |stretch| stretch.submission.script.limits,
    );
    let (mut stopper, turn) = (Stopper::new(limits.timeout(), request.cancel.clone()), shared.turns.claim());
    if let Some(stretch) = stretch {
        let left = stretch.time_left(origin::now());
        // One that is past its deadline is still brought back, so that its report says how far it got.
        stopper.deadline = started + if stretch.has_run_before { left.max(MAX_CATCHING_UP) } else { left };
    }
    let requester = Requester {
        language: request.language,
        allowed_tools: request.allowed_tools.clone(),
        read_only: request.read_only,
        caller: Arc::new(AwaitedCaller { caller: request.caller.clone(), turn: turn.clone() }),
        tracing: span.inside.clone(),
    };
    let access = shared.broker.access(requester, id, stopper.deadline);
    if let Some(stretch) = stretch {
        access.changed_servers.get_or_init(|| shared.servers_changed_for(&stretch.submission));
    }
    let origin = stretch
        .map_or_else(|| origin::fresh(shared, &request), |stretch| stretch.submission.header.origin.clone());
    let header = header(shared, &request, origin.clone());
    let mut run = Run {
        shared,
        request: &request,
        access,
        limits,
        stopper,
        spec,
        header,
        origin,
        watch: own_watch.as_ref().or(request.background.as_ref().map(|(_, watch)| &**watch)),
        attempt: None,
        session: None,
        notes: Vec::new(),
    };
    let mut report = match run.admit_and_execute(runtime, queue, &turn).await {
        Ok(report) => report,
        Err(error) => reporting::refusal(error, &run.origin),
    };
    turn.end();
    if stretch.is_some_and(|stretch| stretch.pause().is_some()) {
        span.mark_paused();
        return report;
    }
    stretch.into_iter().for_each(|stretch| run.account_for_the_past(stretch, &mut report));
    report.id = run.access.run_id().to_owned();
    report.first_id = run.attempt.as_ref().map_or(&report.id, |attempt| &attempt.id).clone();
    if let Some(attempt) = run.attempt.take() {
        let is_told =
            !request.cancel.is_cancelled() && !shared.process.replies_may_be_lost.load(Ordering::Relaxed);
        attempt.finish(&mut report, is_told, shared.process.closing.is_cancelled());
    }
    report.notes.append(&mut run.notes);
    run.session.take().iter_mut().for_each(|session| session.release());
    if let Some(error) = &report.error {
        report.notes.extend(hints::for_failure(error, &request, &limits, &run.access).await);
        if error.message.contains(advice::COMMAND) || error.excerpt.contains(advice::COMMAND) {
            report
                .notes
                .extend(shared.runtimes.missing(request.language).map(|missing| format!("hint: {missing}")));
        }
    }
    reporting::close(&mut report, started);
    if stretch.is_some() {
        report.usage.duration_ms = origin::now().duration_since(run.origin.now).as_secs_f64() * 1000.0;
    }
    own_watch.iter().for_each(|watch| watch.finish(&report));
    report.trace.take_if(|_| !request.keep_trace);
    span.end_run(&report);
    if report.usage.sandbox_bytes > LARGE_RUN_BYTES {
        tokio::task::spawn_blocking(allocator::give_back_free_memory);
    }
    run.access.audit_run(&report).await;
    report
}

pub(super) fn header(shared: &Shared, request: &Request, origin: Origin) -> Header {
    let RuntimeSpec { engine, packages } = shared.runtimes.of(request.language);
    Header {
        version: VERSION,
        engine: engine_identity(engine),
        packages,
        origin,
        deterministic: request.deterministic,
        session: request.session.is_some(),
        continues: None,
        user: shared.user_name().map(str::to_owned),
    }
}

impl Run<'_> {
    /// An `Err` means that the script never started.
    async fn admit_and_execute(
        &mut self,
        runtime: Result<Arc<Runtime>, RunError>,
        queue: Option<SessionQueue>,
        turn: &Turn,
    ) -> Result<Report, RunError> {
        let request = self.request;
        let source = Source::new(
            request.language,
            request.name.as_deref(),
            &request.code,
            self.limits.max_script_bytes,
        )?;
        check(request)?;
        let runtime = runtime?;
        if let Some(queue) = queue {
            self.session = Some(wait_for(&self.stopper, "for its session's earlier scripts", queue).await??);
        }
        self.wait_for_turn(turn).await?;
        if let Some(session) = &mut self.session {
            wait_for(&self.stopper, "for another replica to finish with its session", session.claim())
                .await??;
        }

        // Before the session is touched, so that a bad id does not cost it a `reset`.
        self.resume()?;
        let instance = self.open_session().await?;
        if self.attempt.is_none() && request.follow_up && request.background.is_none() {
            self.attempt = Some(self.first_try());
        }
        self.execute(&runtime, &source, instance).await
    }

    fn first_try(&self) -> Attempt {
        let client = self.shared.scope(&self.request.client);
        self.shared.resumes.first_try(&client, self.script_origin(), self.header.deterministic, &self.access)
    }

    async fn wait_for_turn(&mut self, turn: &Turn) -> Result<(), RunError> {
        let (mut taking, budget) = (std::pin::pin!(turn.take()), &self.shared.process.sandbox.budget);
        let session = &mut self.session;
        let waiting = async {
            // A session that is held here cannot be asked to give way, and the runs ahead may need its memory.
            tokio::select! {
            biased;
            () = &mut taking => return,
            () = budget.wants_idle_memory() => session.iter_mut().for_each(|session| session.evict()),
            }
            taking.await;
        };
        wait_for(&self.stopper, "for other runs to finish (`wasmExec.limits.maxRuns`)", waiting).await
    }

    /// Takes on the first try's seed and clock, if this is a later one.
    fn resume(&mut self) -> Result<(), RunError> {
        let resumption = &self.request.resume;
        let Some(id) = &resumption.id else { return Ok(()) };
        let attempt = self.attempt.insert(self.shared.resumes.next_try(id, resumption, &self.access)?);
        if let Some(first) = &attempt.first_try {
            self.origin = Origin { mounts: self.origin.mounts.clone(), ..first.origin.clone() };
            (self.header.origin, self.header.deterministic) = (self.origin.clone(), first.deterministic);
        }
        Ok(())
    }

    /// Takes on the session's instance, clock and private values, if it has any yet.
    async fn open_session(&mut self) -> Result<Option<Instance>, RunError> {
        let (Some(session), request) = (&mut self.session, self.request) else { return Ok(None) };
        session.open(&self.shared.config_digest, request.language, &self.spec, request.reset)?;
        if let Some(attempt) = &self.attempt
            && let undone @ 1.. = session.rewind_to_before(&attempt.id)?
        {
            self.notes.push(format!(
                "Session `{}` went back to before the failed run, which undid the variables of {} since. Their calls were not undone.",
                session.name(),
                units::count(undone, "other execution")
            ));
        }
        let instance = session.take_instance(&self.stopper).await?;
        self.access.vault.restore(session.entries().iter().flat_map(|entry| entry.vault.clone()).collect());
        if let Some(header) = session.header() {
            if header.deterministic && request.seed.is_none() && self.attempt.is_none() {
                (self.origin.seed, self.origin.key) = (session.journal_bytes() as u64, None);
            }
            self.header = header.clone();
        }
        Ok(instance)
    }

    /// The instance's clock and zone, with this script's own seed and key.
    fn script_origin(&self) -> Origin {
        Origin { seed: self.origin.seed, key: self.origin.key, ..self.header.origin.clone() }
    }

    async fn execute(
        &mut self,
        runtime: &Arc<Runtime>,
        source: &Source,
        instance: Option<Instance>,
    ) -> Result<Report, RunError> {
        let (shared, request, limits) = (self.shared, self.request, self.limits);
        let is_first = instance.is_none();
        let reseed = if is_first { None } else { Some((self.origin.seed, self.origin.key)) };
        let (journal, trace_file) = self.open_journal()?;
        journal.write(|| {
            Event::Script(Script {
                language: source.language,
                name: source.name.clone(),
                seed: reseed.map(|(seed, _)| seed),
                key: reseed.and_then(|(_, key)| key),
                limits,
                input: request.input.clone(),
                code: request.code.clone(),
            })
        });
        self.watch.iter().for_each(|watch| watch.follow(self.header_line(), &journal));
        let job = Job {
            runtime,
            source,
            input: request.input.as_ref(),
            reseed,
            limits,
            keep_globals: self.header.session,
            keep_bytes: match request {
                Request { follow_up: true, .. } => limits.max_output_bytes.max(reporting::MAX_KEPT_BYTES),
                // Output that is passed on is needed again only for a trace.
                Request {
                    echo: Some(Echo::Callback(_)),
                    keep_trace: false,
                    record: None,
                    session: None,
                    ..
                } if self.watch.is_none() => 0,
                _ => limits.max_output_bytes,
            },
            echo: request.echo.clone(),
            world: Box::new(Recording { world: self.world(), journal: journal.clone() }),
            stopper: self.stopper.clone(),
        };
        let (mut execution, instance) = shared.process.sandbox.run(&self.header.origin, instance, job).await;
        let stretch = request.background.as_ref().map(|(stretch, _)| stretch);
        if stretch.is_some_and(|stretch| stretch.pause().is_some()) {
            journal.drop_last_abandons();
            return Ok(Report::default());
        }
        let (stopped_at, files) = (execution.stopped_at, std::mem::take(&mut execution.files));
        let lasting = stretch.map(|_| shared.broker.outputs.lasting());
        let cache = lasting.as_ref().or(request.follow_up.then_some(&shared.broker.outputs));
        let mut report = reporting::report(execution, &self.header.origin, &limits, source.language, cache);
        report.seed = self.origin.seed;
        if journal.has_file() {
            self.access
                .servers_called(&report.calls, trace_file.is_some())
                .into_iter()
                .for_each(|server| journal.write(|| Event::Tools(server)));
        }
        journal.write(|| Event::End(End::of(&report, stopped_at)));
        if let Err(error) = journal.check() {
            (report.ok, report.error) = (false, Some(error));
        }

        let lines = journal.take_copy();
        if let (true, Some(lines)) = (request.keep_trace || self.watch.is_some(), &lines) {
            report.trace = Some(TraceText([self.earlier_lines(), vec![lines.clone()]].concat()));
        }
        if let (Some(stretch), Some(text), false) = (stretch, &report.trace, report.ok)
            && stretch.caught_up.is_cancelled()
            && let Ok(trace) = disk::blocking(|| Trace::parse(&text.to_string()))
        {
            self.attempt.insert(self.first_try()).adopt(&trace.last().events, stretch.vault());
        }
        self.keep_files(files, &mut report);
        report.notes.extend(self.access.idle_globs());
        report.notes.extend(wrong_language_hint(source, &report));
        let entry = lines.map(|trace| Entry {
            run: self.attempt.as_ref().map_or(self.access.run_id(), |attempt| &attempt.id).to_owned(),
            fuel: report.usage.fuel,
            trace,
            trace_file,
            vault: self.attempt.as_ref().map_or_else(|| self.access.vault.drain_new(), Attempt::vault),
        });
        if let Err(error) = self.keep_in_session(entry, instance, is_first) {
            (report.ok, report.error) = (false, report.error.or(Some(error)));
        }
        Ok(report)
    }

    fn world(&mut self) -> Box<dyn World> {
        let clock = if self.header.deterministic {
            None
        } else {
            Some(origin::real_time(self.request, &self.header.origin))
        };
        let max_in_flight = self.shared.settings.limits.max_in_flight();
        let live = LiveWorld::new(self.access.clone(), self.shared.grants.clone(), clock, max_in_flight);
        match &mut self.attempt {
            Some(attempt) => attempt.world(live, self.header.origin.now == self.origin.now),
            None if let Some((stretch, _)) = &self.request.background => {
                stretch.world(live, self.access.clone())
            }
            None => Box::new(live),
        }
    }
}

async fn wait_for<T>(
    stopper: &Stopper,
    what_for: &str,
    wait: impl Future<Output = T>,
) -> Result<T, RunError> {
    tokio::select! {
        biased;
        value = wait => Ok(value),
        stop = stopper.stopped_waiting(what_for) => Err(stop),
    }
}

pub(super) fn check(request: &Request) -> Result<(), RunError> {
    let glob_bytes: usize = request.allowed_tools.iter().flatten().map(|glob| glob.len() + 1).sum();
    let has_verdicts = !request.resume.done.is_empty() || !request.resume.not_done.is_empty();
    if request.input.as_ref().is_some_and(|input| json::depth(input) > json::MAX_DEPTH) {
        Err(RunError::host(format!("the input is nested more than {} deep", json::MAX_DEPTH)))
    } else if glob_bytes > MAX_ALLOWED_BYTES {
        Err(RunError::host("`allowedTools` is too long; use globs such as `fs.*`"))
    } else if has_verdicts && request.resume.id.is_none() {
        Err(RunError::host(
            "`done` and `notDone` name calls of a failed run; add its `resume` id. Nothing was run",
        ))
    } else {
        Ok(())
    }
}

fn wrong_language_hint(source: &Source, report: &Report) -> Option<String> {
    let has_thrown = matches!(report.error.as_ref()?.kind, ErrorKind::Syntax | ErrorKind::Exception);
    if !has_thrown || !report.calls.is_empty() || !source.seems_misfiled() {
        return None;
    }
    let other = source.language.of_other_engine();
    Some(format!(
        "hint: this ran as {}, and looks like {other}; set the language to `{other}`",
        source.language
    ))
}
