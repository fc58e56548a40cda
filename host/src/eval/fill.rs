//! Readying live servers to answer what a case's trace lacks.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, bail};
use serde_json::Value;
use wasm_exec::Executor;

use super::answers::{KeptAnswers, Line};
use super::recording::{Exchange, Recording};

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

/// A server that still has a run's writes would answer from after them. Its first reads tell.
pub(super) async fn check_unchanged(live: &Executor, recording: &Recording) -> anyhow::Result<()> {
    for server in recording.writes().map(|write| &write.server).collect::<HashSet<_>>() {
        let calls = recording.exchanges.iter().filter(|call| call.server == *server);
        let mut asked = HashSet::new();
        let is_probe = |read: &&Exchange| !read.tool.starts_with("resources/") && asked.insert(read.key());
        for read in calls.take_while(|call| !call.is_write).filter(is_probe).take(MAX_PROBES_PER_SERVER) {
            let Ok(then) = &read.outcome else { continue };
            let now = live
                .call(server, &read.tool, Value::clone(&read.arguments))
                .await
                .context("nothing was filled in")?;
            if now != **then {
                bail!(
                    "nothing was filled in, because {} no longer answers as it did; put the server's data back to how it was before the recording",
                    read.in_brief()
                );
            }
        }
    }
    Ok(())
}
