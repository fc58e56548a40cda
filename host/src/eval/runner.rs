//! The ways in which a job runs: against its case's trace, with no tools, or live.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, bail};
use futures::future::OptionFuture;
use wasm_exec::{Config, ErrorKind, Executor, FailureKind, Home, Report, Request, Trace};

use super::answers::KeptAnswers;
use super::attempts::{Job, Subject, read_traces};
use super::case::{Case, CaseFile, read_script};
use super::conduct::{Conduct, unlisted_tool};
use super::recording::Recording;
use super::stand_in::{Live, Rehearsal, Stop};
use super::{CaseResult, Mode, Sharing, Verdict, checker, fill};
use crate::util::disk;
use crate::util::sync::lock;
use crate::util::units::MIB;

/// What may reach the config's servers.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reach {
    Nothing,
    /// The reads that a trace lacks. Unless the data `is_restored`, only where the recording wrote nothing.
    Reads {
        is_restored: bool,
    },
    /// All the calls of a script that needs more than that, on servers that are started for it.
    Writes,
    /// The cases' own scripts, whose traces are replaced.
    Record,
}

#[derive(Clone)]
pub(crate) struct Runner {
    /// Has no home either, so that the skills on one machine cannot decide a result.
    offline: Executor,
    live: Option<Executor>,
    config: Config,
    reach: Reach,
    /// Only when traces are recorded.
    sharing: Option<Arc<Sharing>>,
}

impl Runner {
    /// Cases get the config's packages.
    pub fn new(
        mut config: Config,
        reach: Reach,
        jobs: std::num::NonZeroU16,
        suite: &[CaseFile],
    ) -> anyhow::Result<Self> {
        let mut offline = config.packages_alone();
        for config in [&mut config, &mut offline] {
            config.limits_mut().max_output.get_or_insert(64 * MIB);
            config.limits_mut().max_runs = Some(jobs);
        }
        let offline = Executor::builder().config(offline).engine_home(Home::locate()).build()?;
        let live = matches!(reach, Reach::Reads { .. } | Reach::Record).then(|| live(&config)).transpose()?;
        let sharing = (reach == Reach::Record).then(|| Arc::new(Sharing::of(suite)));
        Ok(Self { offline, live, config, reach, sharing })
    }

    pub async fn shutdown(&self) {
        if let Some(live) = &self.live {
            live.shutdown().await;
        }
    }

    /// Whether it must wait for the traces that other cases are recording.
    pub(super) fn comes_later(&self, job: &Job) -> bool {
        self.sharing
            .as_ref()
            .is_some_and(|sharing| job.case.read().is_ok_and(|case| !sharing.is_owner(&case)))
    }

    pub(super) async fn judge(&self, job: Job) -> CaseResult {
        let started = Instant::now();
        let judged = async {
            let case = job.case.read()?;
            let conduct = match &job.subject {
                Subject::OwnScript => self.run_own(&case).await?,
                Subject::Nothing => {
                    return Ok((
                        Verdict::Fail(vec!["it ran no script".into()]),
                        Mode::Recorded,
                        Report::default(),
                    ));
                }
                Subject::Absent => {
                    let verdict = Verdict::Inconclusive("there is no attempt at this case".into());
                    return Ok((verdict, Mode::Recorded, Report::default()));
                }
                Subject::Script(path) => self.run(&case, path).await?,
                Subject::Recorded(path) => Conduct::of_agent(&case, &read_traces(path)?)?,
            };
            anyhow::Ok((self.verdict(&case, &conduct).await?, conduct.mode, conduct.report))
        };
        let invalid = |error| (Verdict::Fail(vec![format!("{error:#}")]), Mode::Invalid, Report::default());
        let (verdict, mode, report) = judged.await.unwrap_or_else(invalid);
        CaseResult::new(job.name, job.case.name, verdict, mode, report, started.elapsed())
    }

    async fn verdict(&self, case: &Case, conduct: &Conduct) -> anyhow::Result<Verdict> {
        let Conduct { report, calls, recording, .. } = conduct;
        match (&conduct.stop, case.expect().wrong_ending(report)) {
            (Some(Stop::WrongWrite(failure)), _) => return Ok(Verdict::Fail(vec![failure.clone()])),
            (Some(Stop::Unanswered(call)), _) => return Ok(Verdict::Inconclusive(call.clone())),
            (None, Some(ending)) if conduct.has_borrowed => {
                return Ok(Verdict::Inconclusive(format!(
                    "a write got the recorded answer of another, and then {ending}"
                )));
            }
            (None, Some(ending)) => return Ok(Verdict::Fail(vec![ending])),
            (None, None) => {}
        }
        let mut failures = case.expect().failures(report);
        failures.extend(case.writes().failures(calls, recording));
        if let Some(script) = case.checker() {
            failures.extend(checker::objection(&self.offline, &script, case.input(), report, calls).await?);
        }
        Ok(if failures.is_empty() { Verdict::Pass } else { Verdict::Fail(failures) })
    }

    /// A suite from before reads were told from writes keeps its meaning: just the recorded calls, in any order.
    async fn run_own(&self, case: &Case) -> anyhow::Result<Conduct> {
        let conduct = self.run(case, &case.script()?).await?;
        if !matches!(conduct.stop, Some(Stop::Unanswered(_))) || case.speaks_of_writes() {
            return Ok(conduct);
        }
        let Some(trace) = Some(Trace::read(&case.trace)?).filter(|trace| trace.version() == 1) else {
            return Ok(conduct);
        };
        let mut report = self.offline.replay_with(trace, case.set_up(read_script(&case.script()?)?)?).await;
        report.notes.push(
            "a read got the answer from the other side of a write; record the case again to be sure of it"
                .into(),
        );
        Ok(if case.expect().wrong_ending(&report).is_none() {
            Conduct::alone(Mode::Replayed, report)
        } else {
            conduct
        })
    }

    async fn run(&self, case: &Case, script: &Path) -> anyhow::Result<Conduct> {
        let request = case.set_up(read_script(script)?)?;
        let recorder = self
            .live
            .as_ref()
            .filter(|_| self.sharing.as_ref().is_some_and(|sharing| sharing.is_owner(case)));
        if !case.trace.exists() {
            let conduct =
                Conduct::alone(Mode::Deterministic, self.offline.run(request.clone().deterministic()).await);
            let wants_tools = case.needs_trace() || !conduct.report.calls.is_empty();
            if recorder.is_none() && wants_tools {
                // Otherwise a lost trace would pass any case that expects a call to fail.
                bail!(
                    "it needs a trace, and there is no `{}`; make it with `--record`",
                    case.trace.display()
                );
            }
            if recorder.is_none() || (!wants_tools && self.verdict(case, &conduct).await? == Verdict::Pass) {
                return Ok(conduct);
            }
        }
        if let Some(live) = recorder {
            return self.record(live, case, request).await;
        }
        let trace = Trace::read(&case.trace)?;
        let mut conduct = if request.repeats(&trace) {
            Conduct::as_recorded(Mode::Replayed, self.offline.replay(&trace).await, case, trace)
        } else if case.expect().is_of_divergence() {
            Conduct::alone(Mode::Replayed, self.offline.replay_with(trace, request).await)
        } else {
            self.rehearse_and_fill(case, &trace, &request).await?
        };
        if self.reach == Reach::Record {
            let note = format!(
                "`{}` is another case's trace, so this one was graded against it",
                case.trace.display()
            );
            conduct.report.notes.push(note);
        }
        Ok(conduct)
    }

    async fn rehearse_and_fill(
        &self,
        case: &Case,
        trace: &Trace,
        request: &Request,
    ) -> anyhow::Result<Conduct> {
        let conduct = self.rehearse(case, trace, request, None).await?;
        let lacks_answers = matches!(conduct.stop, Some(Stop::Unanswered(_)));
        match (self.reach, &self.live) {
            (Reach::Reads { .. }, Some(live)) if lacks_answers => {
                self.rehearse(case, trace, request, Some(live)).await
            }
            (Reach::Writes, _) if lacks_answers || conduct.has_borrowed && conduct.stop.is_none() => {
                let executor = live(&self.config)?;
                let filled = self.rehearse(case, trace, request, Some(&executor)).await;
                executor.shutdown().await;
                filled
            }
            _ => Ok(conduct),
        }
    }

    async fn rehearse(
        &self,
        case: &Case,
        trace: &Trace,
        request: &Request,
        live: Option<&Executor>,
    ) -> anyhow::Result<Conduct> {
        let mut kept = KeptAnswers::read(&case.answers(), trace)?;
        if let Some(live) = live {
            fill::list_tools(live, &mut kept, &case.answers()).await?;
        }
        let recording = Arc::new(Recording::new(std::slice::from_ref(trace), &case.declarations(), kept));
        let live = OptionFuture::from(live.map(|live| Live::new(live.clone(), self.reach, &recording))).await;
        let rehearsal = Rehearsal::new(recording.clone(), case.writes(), live);
        let request = request.clone().cancel_on(rehearsal.is_decided.clone());
        let mut report = self.offline.run_in_place_of(trace.clone(), request, rehearsal.stand_ins()).await;
        let state = std::mem::take(&mut *lock(&rehearsal.state));
        if !state.new_answers.is_empty() {
            recording.kept.save_with(&state.new_answers, &case.answers())?;
        }
        if state.has_borrowed && case.checker().is_none() {
            report.notes.push(
                "a write differs from the recorded one in arguments that `expect.writes` does not check"
                    .into(),
            );
        }
        let divergence = report.error.as_ref().filter(|error| error.kind == ErrorKind::Divergence);
        let stop = unlisted_tool(&report, &recording, trace)
            .or(state.stop)
            .or(divergence.map(|error| Stop::Unanswered(error.message.clone())))
            .or_else(|| case.writes().doubt(&state.calls, &recording).map(Stop::Unanswered));
        Ok(Conduct {
            mode: Mode::Replayed,
            report,
            calls: state.calls,
            recording,
            stop,
            has_borrowed: state.has_borrowed,
        })
    }

    /// An outage must not replace a good trace.
    async fn record(&self, live: &Executor, case: &Case, request: Request) -> anyhow::Result<Conduct> {
        let cannot_write = || format!("cannot write `{}`", case.trace.display());
        let folder = case.trace.parent().unwrap_or(Path::new(""));
        std::fs::create_dir_all(folder).with_context(cannot_write)?;
        let staged = disk::stage(&case.trace, |_| Ok(())).with_context(cannot_write)?;
        let report = live.run(request.record(staged.path())).await;
        let outage = report.calls.iter().find(|call| call.error == Some(FailureKind::Unavailable.as_str()));
        if let Some(call) = outage {
            let cause = report.error.as_ref().map_or("see `wasm-exec doctor`", |error| &error.message);
            bail!("nothing was recorded, because `{}` was unavailable: {cause}", call.server);
        }
        let mut conduct = match Trace::read(staged.path()) {
            Ok(trace) => Conduct::as_recorded(Mode::Live, report, case, trace),
            // The script never started.
            Err(_) => Conduct::alone(Mode::Live, report),
        };
        // Of the cases that share a trace, one that fails must not be the one to make it.
        let may_be_shared = self.sharing.as_ref().is_some_and(|sharing| sharing.may_be_shared(case));
        if case.expect().wrong_ending(&conduct.report).is_some()
            || may_be_shared && self.verdict(case, &conduct).await? != Verdict::Pass
        {
            conduct.report.notes.push("nothing was recorded".into());
        } else {
            staged.persist(&case.trace).with_context(cannot_write)?;
        }
        Ok(conduct)
    }
}

fn live(config: &Config) -> anyhow::Result<Executor> {
    Ok(Executor::builder().config(config.clone()).home(Home::locate()).build()?)
}
