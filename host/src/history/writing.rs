//! Storing records a moment after the fact, many at a time, and keeping them within bounds.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use super::History;
use super::record::{Stored, live_name};
use crate::store::history::RunRecord;
use crate::store::{Bounds, Listed, Names, Put};
use crate::util::sync::lock;

const TICK: Duration = Duration::from_millis(100);
/// A run that is under way is stored this often, to show that its server is alive.
const HEARTBEAT: Duration = Duration::from_secs(2);
/// Each time the whole of its record is stored, so a large one waits longer.
const BYTES_PER_SECOND: f64 = 4e6;
const CANCEL_POLL: Duration = Duration::from_millis(500);
const PRUNE_INTERVAL: Duration = Duration::from_mins(10);
const MAX_STORED_BETWEEN_PRUNINGS: usize = 2000;
const MAX_BATCH: usize = 500;
const MAX_BATCH_BYTES: usize = 8 << 20;
const CANCEL: &str = "cancel-";

pub(super) async fn keep_storing(history: Weak<History>, has_work: Arc<Notify>) {
    let (mut polled_at, mut is_failing) = (Instant::now(), false);
    loop {
        tokio::time::sleep(if is_failing { HEARTBEAT } else { TICK }).await;
        let Some(history) = history.upgrade() else { return };
        let polls = polled_at.elapsed() >= CANCEL_POLL;
        if polls {
            polled_at = Instant::now();
        }
        let tick = move || {
            history.store_what_is_due(TICK)?;
            if polls {
                history.pass_on_cancellations()?;
            }
            history.prune_now_and_then()?;
            let state = lock(&history.state);
            io::Result::Ok(state.under_way.is_empty() && state.unstored.is_empty())
        };
        let outcome = tokio::task::spawn_blocking(tick).await.unwrap_or_else(|error| Err(error.into()));
        if let (Err(error), false) = (&outcome, is_failing) {
            tracing::warn!("cannot add to the history of runs: {error}");
        }
        is_failing = outcome.is_err();
        if outcome.unwrap_or(false) {
            has_work.notified().await;
        }
    }
}

/// Every method blocks.
impl History {
    /// For a background run that has been asked for.
    pub fn announce(&self, record: &RunRecord) -> io::Result<()> {
        self.store(&[&Stored::unfinished(record, None, None)], Put::Cache)
    }

    pub fn retract(&self, record: &RunRecord) {
        self.index
            .delete(&record.summary.index_name())
            .and_then(|_| self.runs.delete(&live_name(&record.summary.id)))
            .ok();
    }

    /// Gives whether the run is under way in this process.
    pub fn cancel_here(&self, id: &str) -> bool {
        lock(&self.state).under_way.get(id).inspect(|run| run.cancel.cancel()).is_some()
    }

    pub fn ask_to_cancel(&self, id: &str) -> io::Result<()> {
        self.signals.put(&format!("{CANCEL}{id}"), b"", Put::Replace).map(drop)
    }

    pub fn is_to_be_cancelled(&self, id: &str) -> io::Result<bool> {
        Ok(self.signals.get(&format!("{CANCEL}{id}"))?.is_some())
    }

    pub fn forget_cancellation(&self, id: &str) -> io::Result<()> {
        self.signals.delete(&format!("{CANCEL}{id}")).map(drop)
    }

    pub(super) fn store_now(&self, record: &Stored) -> io::Result<()> {
        // Taking the lock is enough: the run is no longer under way, so no later batch has it.
        drop(lock(&self.storing));
        self.store(&[record], if record.is_done { Put::Replace } else { Put::Cache })
    }

    /// Runs that have been under way for less than `min_age` are left, since most end by then.
    pub fn store_what_is_due(&self, min_age: Duration) -> io::Result<()> {
        let _alone = lock(&self.storing);
        let mut due = Vec::new();
        for run in lock(&self.state).under_way.values_mut().filter(|run| run.began.elapsed() >= min_age) {
            let bytes = run.journal.as_ref().map_or(0, |(_, journal)| journal.held_bytes());
            let pause = Duration::from_secs_f64(bytes as f64 / BYTES_PER_SECOND);
            if run.stored.is_none_or(|(time, stored_bytes)| {
                time.elapsed() >= if bytes == stored_bytes { HEARTBEAT.max(pause) } else { pause }
            }) {
                run.stored = Some((Instant::now(), bytes));
                due.push((run.record.clone(), run.journal.clone()));
            }
        }
        let live: Vec<Stored> =
            due.iter().map(|(record, journal)| Stored::unfinished(record, journal.as_ref(), None)).collect();
        self.store(&live.iter().collect::<Vec<_>>(), Put::Cache)?;
        let finished: Vec<Arc<Stored>> = lock(&self.state).unstored.iter().cloned().collect();
        let mut rest = &finished[..];
        while !rest.is_empty() {
            let mut bytes = 0;
            let fitting = rest.iter().take(MAX_BATCH).take_while(|record| {
                bytes += record.bytes();
                bytes - record.bytes() < MAX_BATCH_BYTES
            });
            let batch: Vec<&Stored> = fitting.map(|record| &**record).collect();
            self.store(&batch, Put::Cache)?;
            let state = &mut *lock(&self.state);
            for stored in &batch {
                state.unstored_bytes -= state
                    .unstored
                    .pop_front_if(|first| first.id == stored.id)
                    .map_or(0, |first| first.bytes());
            }
            rest = &rest[batch.len()..];
        }
        Ok(())
    }

    fn store(&self, records: &[&Stored], how: Put) -> io::Result<()> {
        let names: Vec<String> = records.iter().map(|record| record.name()).collect();
        self.runs.put_all(
            &names.iter().zip(records).map(|(name, record)| (&**name, &*record.whole)).collect::<Vec<_>>(),
            how,
        )?;
        self.index.put_all(
            &records.iter().map(|record| (&*record.index_name, &*record.summary)).collect::<Vec<_>>(),
            Put::Cache,
        )?;
        let replaced: Vec<String> = records
            .iter()
            .filter(|record| record.had_live_record)
            .map(|record| live_name(&record.id))
            .collect();
        lock(&self.state).stored_since_pruning += records.len();
        self.runs.delete_all(&replaced)
    }

    fn pass_on_cancellations(&self) -> io::Result<()> {
        if lock(&self.state).under_way.values().all(|run| run.stored.is_none()) {
            return Ok(());
        }
        for signal in self.signals.list(Names { prefix: CANCEL, ..Names::default() })? {
            self.cancel_here(&signal.name[CANCEL.len()..]);
        }
        Ok(())
    }

    /// A flood of quick runs cannot push out a background run, which goes only by its age or for others of its kind.
    fn prune_now_and_then(&self) -> io::Result<()> {
        {
            let state = &mut *lock(&self.state);
            let is_soon = state.pruned_at.is_some_and(|time| time.elapsed() < PRUNE_INTERVAL);
            if is_soon
                && state.stored_since_pruning < MAX_STORED_BETWEEN_PRUNINGS.min(self.settings.max_count())
            {
                return Ok(());
            }
            (state.pruned_at, state.stored_since_pruning) = (Some(Instant::now()), 0);
        }
        let sizes: HashMap<String, u64> =
            self.runs.list(Names::default())?.into_iter().map(|item| (item.name, item.bytes)).collect();
        let id_of = |item: &Listed| item.name.split('-').next().unwrap_or_default().to_owned();
        let (mut background, mut others) = (Vec::new(), Vec::new());
        for item in self.index.newest_first()? {
            match (item.name.contains("-b-"), sizes.get(&id_of(&item))) {
                (true, None) => {}
                (is_background, bytes) => {
                    if is_background { &mut background } else { &mut others }
                        .push(Listed { bytes: bytes.copied().unwrap_or(0), ..item });
                }
            }
        }
        let bounds = Bounds {
            count: self.settings.max_count(),
            bytes: self.settings.max_bytes(self.runs.is_lasting()),
            age: self.settings.max_age(),
        };
        let excess = [bounds.excess(background), bounds.excess(others)].concat();
        let records = excess
            .iter()
            .map(id_of)
            .flat_map(|id| [live_name(&id), id])
            .filter(|name| sizes.contains_key(name));
        self.runs.delete_all(&records.collect::<Vec<_>>())?;
        self.index.delete_all(&excess)?;
        let mut signals = self.signals.list(Names { prefix: CANCEL, ..Names::default() })?;
        signals.retain(|signal| !sizes.contains_key(&live_name(&signal.name[CANCEL.len()..])));
        self.signals.delete_all(&signals)
    }
}
