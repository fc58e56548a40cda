//! One instance's memory: its own limit, and its share of the budget of all runs.

use async_trait::async_trait;
use wasmtime::{ResourceLimiterAsync, Result};

use super::budget::{Exhausted, Share};
use crate::report::{ErrorKind, RunError};
use crate::util::units::{self, MIB};

/// An engine's snapshot is shared until it is written to. This covers what a short script touches.
const START_BYTES: usize = 8 * MIB;
pub(super) const MAX_TABLE_ELEMENTS: usize = 1 << 16;
const BUDGET_SETTING: &str = "`wasmExec.limits.totalMemory`";

pub(super) struct Memory {
    pub limit_bytes: usize,
    /// The sum of the instance's memories.
    pub used_bytes: usize,
    snapshot_bytes: usize,
    /// What the host holds for it, which its own limit does not count.
    host_bytes: usize,
    pub share: Share,
}

impl Memory {
    pub fn new(limit_bytes: usize, share: Share) -> Self {
        Self { limit_bytes, used_bytes: 0, snapshot_bytes: 0, host_bytes: 0, share }
    }

    /// Waits until the budget has room for what the host now holds for the instance.
    pub async fn hold_in_host(&mut self, bytes: usize) -> Result<(), RunError> {
        // In whole mebibytes, so that most calls change nothing.
        self.host_bytes = bytes / MIB * MIB;
        self.share.resize(self.charge(self.used_bytes)).await.map_err(out_of_budget)
    }

    pub fn rest(&mut self, host_bytes: usize) {
        self.host_bytes = host_bytes;
        self.share.rest(self.charge(self.used_bytes));
    }

    /// A script that has grown its heap is taken to have written to as much of the snapshot.
    /// On Windows each instance has its own copy of all of it.
    fn charge(&self, used_bytes: usize) -> usize {
        let grown_bytes = used_bytes - self.snapshot_bytes;
        let copied_bytes =
            if cfg!(windows) { self.snapshot_bytes } else { grown_bytes.min(self.snapshot_bytes) };
        START_BYTES + grown_bytes + copied_bytes + self.host_bytes
    }
}

#[async_trait]
impl ResourceLimiterAsync for Memory {
    /// Traps rather than refusing: an interpreter may abort, or carry on, when `malloc` fails.
    async fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        let used_bytes = self.used_bytes.saturating_add(desired - current);
        if used_bytes > self.limit_bytes {
            let message = format!(
                "the script went past its memory limit of {}; work on the data in parts, or raise `--memory` (`wasmExec.limits.memory`)",
                units::show_size(self.limit_bytes)
            );
            return Err(RunError::new(ErrorKind::Memory, message).into());
        }
        if self.used_bytes == 0 {
            (self.snapshot_bytes, self.used_bytes) = (desired, desired);
        }
        self.share.resize(self.charge(used_bytes)).await.map_err(out_of_budget)?;
        self.used_bytes = used_bytes;
        Ok(true)
    }

    async fn table_growing(&mut self, _: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        Ok(desired <= MAX_TABLE_ELEMENTS)
    }
}

fn out_of_budget(Exhausted { total_bytes }: Exhausted) -> RunError {
    let total = units::show_size(total_bytes);
    RunError::host(format!(
        "the script needs more memory than is left of the {total} that all runs share; work on the data in parts, or raise {BUDGET_SETTING}"
    ))
}

pub(super) fn waited_too_long(error: &mut RunError) {
    error.message = format!(
        "the run reached its time limit while it waited for memory that other runs were using; try again, or raise {BUDGET_SETTING}"
    );
}

/// Whether a run failed for want of shared memory, and so might succeed another time.
pub(crate) fn is_starved(error: &RunError) -> bool {
    error.kind == ErrorKind::Host && error.message.ends_with(BUDGET_SETTING)
}
