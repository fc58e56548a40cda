//! The three ways in which a case runs: from its trace, with no tools, or live.

use std::path::Path;
use std::time::Instant;

use anyhow::Context;
use wasm_exec::{Config, Executor, FailureKind, Home, Report, Trace};

use super::case::{Case, CaseFile};
use super::{CaseResult, Mode};
use crate::util::disk;
use crate::util::units::MIB;

#[derive(Clone)]
pub(crate) struct Runner {
    /// Has no home either, so that the skills on one machine cannot decide a result.
    offline: Executor,
    live: Option<Executor>,
}

impl Runner {
    /// Cases get the config's packages. With `record` they run against its servers, and their traces are replaced.
    pub fn new(config: Config, record: bool, jobs: std::num::NonZeroU16) -> anyhow::Result<Self> {
        let home = Home::locate();
        let executor = |mut config: Config, own_home| {
            config.limits_mut().max_output.get_or_insert(64 * MIB);
            config.limits_mut().max_runs = Some(jobs);
            Executor::builder().config(config).home(own_home).engine_home(home.clone()).build()
        };
        let offline = executor(config.packages_alone(), None)?;
        let live = if record { Some(executor(config, home.clone())?) } else { None };
        Ok(Self { offline, live })
    }

    pub async fn shutdown(&self) {
        if let Some(live) = &self.live {
            live.shutdown().await;
        }
    }

    pub(super) async fn judge(&self, file: CaseFile) -> CaseResult {
        let started = Instant::now();
        let judged = async {
            let case = file.read()?;
            let (mode, report) = self.run(&case).await?;
            anyhow::Ok((mode, case.expect.failures(&report), report))
        };
        let (mode, failures, report) = judged
            .await
            .unwrap_or_else(|error| (Mode::Invalid, vec![format!("{error:#}")], Report::default()));
        CaseResult {
            name: file.name,
            ok: failures.is_empty(),
            mode,
            failures,
            fuel: report.usage.fuel,
            calls: report.calls.len(),
            notes: report.notes,
            duration_ms: started.elapsed().as_secs_f64() * 1e3,
        }
    }

    async fn run(&self, case: &Case) -> anyhow::Result<(Mode, Report)> {
        if !case.trace.exists() {
            let report = self.offline.run(case.request.clone().deterministic()).await;
            let wants_tools = case.needs_trace || !report.calls.is_empty();
            if self.live.is_none() && wants_tools {
                // Otherwise a lost trace would pass any case that expects a call to fail.
                anyhow::bail!(
                    "it needs a trace, and there is no `{}`; make it with `--record`",
                    case.trace.display()
                );
            }
            if self.live.is_none() || (!wants_tools && case.expect.failures(&report).is_empty()) {
                return Ok((Mode::Deterministic, report));
            }
        }
        Ok(match &self.live {
            Some(live) => (Mode::Live, record(live, case).await?),
            None => (
                Mode::Replayed,
                self.offline.replay_with(Trace::read(&case.trace)?, case.request.clone()).await,
            ),
        })
    }
}

/// An outage must not replace a good trace.
async fn record(live: &Executor, case: &Case) -> anyhow::Result<Report> {
    let cannot_write = || format!("cannot write `{}`", case.trace.display());
    let folder = case.trace.parent().unwrap_or(Path::new(""));
    std::fs::create_dir_all(folder).with_context(cannot_write)?;
    let staged = disk::stage(&case.trace, |_| Ok(())).with_context(cannot_write)?;
    let mut report = live.run(case.request.clone().record(staged.path())).await;
    let outage = report.calls.iter().find(|call| call.error == Some(FailureKind::Unavailable.as_str()));
    if let Some(call) = outage {
        let cause = report.error.as_ref().map_or("see `wasm-exec doctor`", |error| &error.message);
        anyhow::bail!("nothing was recorded, because `{}` was unavailable: {cause}", call.server);
    }
    if case.expect.wrong_ending(&report).is_some() {
        report.notes.push("nothing was recorded".into());
    } else {
        staged.persist(&case.trace).with_context(cannot_write)?;
    }
    Ok(report)
}
