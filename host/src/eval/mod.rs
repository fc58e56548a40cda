//! Runs a folder of cases, or attempts at them, and judges each. `docs/eval.md` has the format.
//!
//! Invariant: nothing reaches an upstream, and no file changes, beyond the runner's [`Reach`].

mod answers;
mod attempts;
mod case;
mod checker;
mod conduct;
mod expect;
mod fill;
mod order;
mod rates;
mod recording;
mod runner;
mod shard;
mod sharing;
mod stand_in;
mod summary;
mod writes;

use std::path::Path;
use std::sync::Arc;

use tokio::task::JoinSet;
use wasm_exec::Trace;

use self::answers::KeptAnswers;
pub(crate) use self::attempts::{Job, find_attempts};
use self::case::CaseFile;
pub(crate) use self::case::find;
pub(crate) use self::rates::Tally;
use self::recording::{Declarations, Recording};
pub(crate) use self::runner::{Reach, Runner};
pub(crate) use self::shard::Shard;
pub(crate) use self::sharing::Sharing;
pub(crate) use self::stand_in::NO_ANSWER;
use self::stand_in::{Rehearsal, StandIn};
use self::summary::Verdict;
pub(crate) use self::summary::{CaseResult, Mode, Outcome, Summary};

/// Runs `at_once` jobs at a time, and tells `finished` of each as it ends.
pub(crate) async fn run(
    runner: &Runner,
    jobs: Vec<Job>,
    at_once: usize,
    mut finished: impl FnMut(&CaseResult),
) -> anyhow::Result<Vec<CaseResult>> {
    let (later, first): (Vec<_>, Vec<_>) = jobs.into_iter().partition(|job| runner.comes_later(job));
    let (mut running, mut results) = (JoinSet::new(), Vec::new());
    for mut waiting in [first, later].map(Vec::into_iter) {
        loop {
            for job in waiting.by_ref().take(at_once - running.len()) {
                let runner = runner.clone();
                running.spawn(async move { runner.judge(job).await });
            }
            let Some(result) = running.join_next().await.transpose()? else { break };
            finished(&result);
            results.push(result);
        }
    }
    Ok(results)
}

/// Servers that answer from a trace, a folder of traces, or a case with the answers that it has kept.
pub(crate) fn stand_ins(path: &Path) -> anyhow::Result<Vec<(String, StandIn)>> {
    let recording = match CaseFile::at(path).map(|file| file.read()).transpose()? {
        Some(case) => {
            let trace = Trace::read(&case.trace)?;
            let kept = KeptAnswers::read(&case.answers(), &trace)?;
            Recording::new(&[trace], &case.declarations(), kept)
        }
        None => {
            Recording::new(&attempts::read_traces(path)?, &Declarations::default(), KeptAnswers::default())
        }
    };
    Ok(Rehearsal::new(Arc::new(recording), writes::Writes::Any, None).stand_ins())
}
