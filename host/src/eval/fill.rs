//! Readying live servers to answer what a case's trace lacks.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;
use serde_json::Value;
use wasm_exec::Executor;

use super::answers::{KeptAnswers, Line};
use super::recording::{Exchange, Recording, is_for_resources};
use super::runner::Reach;
use super::stand_in::Live;

const MAX_PROBES_PER_SERVER: usize = 20;

/// Keeps every server's tools, once.
pub(super) async fn list_tools(live: &Executor, kept: &mut KeptAnswers, path: &Path) -> anyhow::Result<()> {
    if !kept.servers.is_empty() {
        return Ok(());
    }
    for listing in live.servers().await {
        if let Some(problem) = &listing.problem {
            bail!("nothing was filled in: {problem}");
        }
        kept.add(Line::Server(listing.into()));
    }
    kept.save_with(&[], path)
}

impl Live {
    pub async fn new(executor: Executor, reach: Reach, recording: &Recording) -> Self {
        let takes_writes = reach == Reach::Writes;
        let mut unfit = HashMap::new();
        for server in executor.servers_in_brief(Duration::ZERO).await {
            let reason = match takes_writes && server.is_remote {
                true => Some(
                    "it is remote, so it does not begin afresh for each script; use `--fill` for its reads"
                        .into(),
                ),
                false => why_not_as_recorded(&executor, &server.name, recording, reach).await,
            };
            unfit.extend(reason.map(|reason| (server.name, reason)));
        }
        Self { executor, takes_writes, unfit }
    }
}

/// A server that still has a run's writes would answer from after them. Its first reads can show that, and
/// nothing can show the opposite.
async fn why_not_as_recorded(
    live: &Executor,
    server: &str,
    recording: &Recording,
    reach: Reach,
) -> Option<String> {
    let is_related = |call: &&Exchange| recording.nothing_written.may_share_data(&call.server, server);
    let write = recording.writes().find(is_related)?;
    if reach == (Reach::Reads { is_restored: false }) {
        return Some(format!(
            "it may still show the recording's call to `{}`; put the data back to how it was before, and add `--restored`",
            write.name()
        ));
    }
    let (calls, mut asked) = (recording.exchanges.iter().filter(is_related), HashSet::new());
    let is_probe = |read: &&Exchange| {
        read.server == server
            && read.outcome.is_ok()
            && !is_for_resources(&read.tool)
            && asked.insert(read.key())
    };
    let probes: Vec<_> =
        calls.take_while(|call| !call.is_write).filter(is_probe).take(MAX_PROBES_PER_SERVER).collect();
    for read in probes {
        if !read
            .was_answered(&live.call(server, &read.tool, Value::clone(&read.arguments)).await.map(Arc::new))
        {
            return Some(format!(
                "{} no longer answers as it did; put its data back to how it was before the recording",
                read.in_brief()
            ));
        }
    }
    None
}
