//! Runs a folder of cases, offline or against live servers, and judges each. `docs/eval.md` has the format.
//!
//! Invariant: nothing reaches an upstream, and no file changes, unless a suite is being recorded.

mod case;
mod expect;
mod runner;
mod shard;
mod summary;

use std::time::Instant;

use tokio::task::JoinSet;

pub(crate) use self::case::{CaseFile, find};
pub(crate) use self::runner::Runner;
pub(crate) use self::shard::Shard;
pub(crate) use self::summary::{CaseResult, Mode, Summary};

/// Runs `jobs` cases at a time, and tells `finished` of each as it ends.
pub(crate) async fn run(
    runner: &Runner,
    cases: Vec<CaseFile>,
    jobs: usize,
    mut finished: impl FnMut(&CaseResult),
) -> anyhow::Result<Summary> {
    let started = Instant::now();
    let (mut waiting, mut running, mut results) = (cases.into_iter(), JoinSet::new(), Vec::new());
    loop {
        for case in waiting.by_ref().take(jobs - running.len()) {
            let runner = runner.clone();
            running.spawn(async move { runner.judge(case).await });
        }
        let Some(result) = running.join_next().await.transpose()? else {
            return Ok(Summary::new(results, started.elapsed()));
        };
        finished(&result);
        results.push(result);
    }
}
