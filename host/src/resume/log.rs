//! Adding one try to a run's record.
//!
//! Until the first write everything stays in memory, so a run that only reads never touches the disk.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use futures::{FutureExt, TryFutureExt};

use serde_json::Value;

use super::earlier::{EarlierTries, unsettled};
use super::proof;
use crate::broker::{Access, Recorded};
use crate::journal::Moment;
use crate::report::UnsettledCall;
use crate::store::appender::Appender;
use crate::store::resume::{Header, Line, Outcome, Record, RecordedCall};
use crate::store::session::VaultEntry;
use crate::store::{Collection, to_line};
use crate::tool::{Failure, FailureKind};
use crate::util::sync::lock;
use crate::util::units::MIB;
use crate::util::{disk, json};
use crate::world::{Answer, Micros, Target};

/// Enough to show how two calls differ. They are compared by their fingerprints.
const MAX_ARGUMENT_BYTES: usize = 4096;
/// Past this a record keeps no more results of reads, which are made again, and no more times.
const MAX_BYTES_FOR_READS: usize = 32 * MIB;
/// Past this it keeps only the fact of each write.
const MAX_BYTES_FOR_WRITES: usize = 128 * MIB;

pub(super) struct Log {
    lines: Appender<Record>,
    pub is_lasting: bool,
    is_shared: bool,
    access: Arc<Access>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    total_bytes: usize,
    last_number: u32,
    last_order: usize,
    /// Whether the record is in the store, where others can find it.
    is_stored: bool,
    has_done_something: bool,
    has_written: bool,
    unsettled: BTreeMap<u32, UnsettledCall>,
    vault: Vec<VaultEntry>,
}

/// What is left to say of a try once it is over.
pub(super) struct Ending {
    pub is_kept: bool,
    pub unsettled: Vec<UnsettledCall>,
}

impl Log {
    /// `stored_bytes` is the length of the record so far.
    pub fn new(
        record: Record,
        place: &Collection,
        stored_bytes: usize,
        earlier: &EarlierTries,
        access: Arc<Access>,
    ) -> Self {
        let state = State {
            total_bytes: stored_bytes,
            last_number: earlier.last_number,
            last_order: earlier.last_order,
            is_stored: stored_bytes > 0,
            unsettled: earlier.unsettled(),
            ..State::default()
        };
        Self {
            lines: Appender::new(record),
            is_lasting: place.is_lasting(),
            is_shared: place.is_shared(),
            access,
            state: Mutex::new(state),
        }
    }

    pub fn next_number(&self) -> u32 {
        let mut state = lock(&self.state);
        state.last_number += 1;
        state.last_number
    }

    pub fn next_order(&self) -> usize {
        let mut state = lock(&self.state);
        state.last_order += 1;
        state.last_order
    }

    pub fn describe(
        &self,
        target: Target,
        fingerprint: String,
        arguments: &Value,
        number: Option<u32>,
    ) -> RecordedCall {
        RecordedCall {
            number: number.unwrap_or_else(|| self.next_number()),
            order: self.next_order(),
            target,
            fingerprint,
            arguments: json::abridge(arguments, MAX_ARGUMENT_BYTES),
            replaces: None,
        }
    }

    pub fn held_bytes(&self) -> usize {
        self.lines.queued_bytes()
    }

    pub fn push_header(&self, header: &Header) {
        self.lines.push(&to_line(header));
    }

    pub fn push(&self, line: &Line<&Value>) {
        let line = to_line(line);
        lock(&self.state).total_bytes += line.len();
        self.lines.push(&line);
    }

    /// For a step of the clock, of which a script can make any number.
    pub fn push_if_room(&self, line: &Line<&Value>) {
        if lock(&self.state).total_bytes < MAX_BYTES_FOR_READS {
            self.push(line);
        }
    }

    /// The write may be sent once this has succeeded.
    pub fn before_write(&self, call: RecordedCall) -> Option<Recorded> {
        lock(&self.state).unsettled.insert(call.number, unsettled(&call));
        self.push(&Line::Call(call));
        if !self.is_lasting {
            return None;
        }
        lock(&self.state).is_stored = true;
        let fix = if self.is_shared {
            "try again soon"
        } else {
            "free some space, or set `wasmExec.journals` to `memory`"
        };
        let refusal = move |error| {
            let message = format!(
                "this write was not sent, because the record that makes it safe to retry cannot be written: {error}; {fix}"
            );
            Failure::new(FailureKind::Unavailable, message)
        };
        Some(self.lines.flush(true).map_err(refusal).boxed())
    }

    pub fn answer(&self, call: RecordedCall, ended: Moment, answer: &Answer) {
        let (number, mut outcome) = (call.number, proof::outcome(&call, answer));
        let mut error_result =
            answer.outcome.as_deref().ok().filter(|_| !answer.target.read_only && !answer.succeeded());
        let (was_announced, is_stored) = {
            let mut state = lock(&self.state);
            let room = if answer.target.read_only { MAX_BYTES_FOR_READS } else { MAX_BYTES_FOR_WRITES };
            let result = if let Outcome::Done(result) = &mut outcome { result } else { &mut error_result };
            result.take_if(|result| state.total_bytes + json::size(result) > room);
            state.has_done_something |= !matches!(outcome, Outcome::NoEffect(_));
            state.has_written |= !answer.target.read_only;
            let was_announced = match outcome {
                Outcome::Unknown(_) => state.unsettled.insert(number, unsettled(&call)),
                _ => state.unsettled.remove(&number),
            };
            (was_announced.is_some(), state.is_stored)
        };
        if !was_announced {
            self.push(&Line::Call(call));
        }
        self.save_vault();
        self.push(&Line::Answer { number, order: ended.order, at: ended.at, outcome, error_result });
        if was_announced && is_stored {
            // If this is lost in a crash, the write is in doubt, which is safe. So nothing waits for it.
            drop(self.lines.flush(false));
        }
    }

    /// The real values behind the tokens that this try was given.
    pub fn vault(&self) -> Vec<VaultEntry> {
        self.save_vault();
        lock(&self.state).vault.clone()
    }

    /// Keeps the record if it `is_needed` or has anything to save a retry. Unless `is_told`, it
    /// counts as interrupted.
    pub fn finish(&self, is_needed: bool, has_failed: bool, is_told: bool, at: Micros) -> Ending {
        let state = std::mem::take(&mut *lock(&self.state));
        let mut is_kept = is_needed || has_failed && state.has_done_something || !is_told && state.is_stored;
        if is_kept {
            self.push(&Line::End { at });
            if is_told {
                self.push(&Line::Closed);
            }
            if self.is_shared && !state.is_stored && !state.has_written {
                // A run that only read does not wait for the database. Without this, a retry just reads again.
                let lines = self.lines.clone();
                tokio::task::spawn_blocking(move || lines.with_sink(Record::keep));
            } else {
                is_kept = disk::blocking(|| self.lines.with_sink(Record::keep));
            }
        } else if state.is_stored {
            disk::blocking(|| self.lines.with_sink(|record, _| record.delete()));
        } else {
            self.lines.with_sink(|record, _| record.delete());
        }
        Ending { is_kept, unsettled: state.unsettled.into_values().collect() }
    }

    fn save_vault(&self) {
        let entries = self.access.vault.drain_new();
        if !entries.is_empty() {
            lock(&self.state).vault.extend(entries.iter().cloned());
            self.push(&Line::Vault(entries));
        }
    }
}
