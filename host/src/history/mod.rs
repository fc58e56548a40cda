//! What a server's runs did, and are doing, for those who look later. It is a cache.
//!
//! Invariant: no run waits for its record to be stored, but for a background run, whose record is its reply.

mod reading;
mod record;
mod writing;

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, Once};
use std::time::Instant;

use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

pub use self::reading::{RunFilter, RunPage};
use self::record::Stored;
use crate::config::HistorySettings;
use crate::journal::Journal;
use crate::report::Report;
use crate::store::history::{RunRecord, Waiting};
use crate::store::{Area, Collection, Store};
use crate::util::sync::lock;
use crate::util::units::MIB;

/// While the store is down, records wait in memory. Past this the oldest are dropped.
const MAX_UNSTORED_BYTES: usize = 64 * MIB;

pub(crate) struct History {
    runs: Collection,
    index: Collection,
    signals: Collection,
    settings: HistorySettings,
    state: Mutex<State>,
    /// Held while records are stored, so that an older one cannot overtake a newer.
    storing: Mutex<()>,
    has_work: Arc<Notify>,
    writer: Once,
}

#[derive(Default)]
struct State {
    under_way: HashMap<String, UnderWay>,
    unstored: VecDeque<Arc<Stored>>,
    unstored_bytes: usize,
    pruned_at: Option<Instant>,
    stored_since_pruning: usize,
}

struct UnderWay {
    record: Arc<RunRecord>,
    cancel: CancellationToken,
    began: Instant,
    /// With the header line of its trace.
    journal: Option<(Arc<str>, Journal)>,
    /// When it was last stored, and how much of its journal that had.
    stored: Option<(Instant, usize)>,
}

/// A run that is under way.
pub(crate) struct Watch {
    history: Arc<History>,
    id: String,
}

impl History {
    /// `store` is the server's.
    pub fn new(store: &Store, settings: HistorySettings) -> Arc<Self> {
        Arc::new(Self {
            runs: store.collection(Area::Runs),
            index: store.collection(Area::RunIndex),
            signals: store.collection(Area::Signals),
            settings,
            state: Mutex::default(),
            storing: Mutex::default(),
            has_work: Arc::default(),
            writer: Once::new(),
        })
    }

    /// `cancel` fires if someone asks for that, on any replica.
    pub fn begin(self: &Arc<Self>, record: RunRecord, cancel: CancellationToken) -> Watch {
        self.writer.call_once(|| {
            drop(tokio::spawn(writing::keep_storing(Arc::downgrade(self), self.has_work.clone())))
        });
        let id = record.summary.id.clone();
        let run =
            UnderWay { record: Arc::new(record), cancel, began: Instant::now(), journal: None, stored: None };
        lock(&self.state).under_way.insert(id.clone(), run);
        self.has_work.notify_one();
        Watch { history: self.clone(), id }
    }
}

impl Watch {
    pub fn follow(&self, header_line: Arc<str>, journal: &Journal) {
        if let Some(run) = lock(&self.history.state).under_way.get_mut(&self.id) {
            journal.keep_an_outline();
            run.journal = Some((header_line, journal.clone()));
        }
    }

    pub fn finish(&self, report: &Report) {
        let Some(stored) = self
            .take()
            .map(|run| Stored::finished(&run.record, run.journal.as_ref(), report, run.stored.is_some()))
        else {
            return;
        };
        let state = &mut *lock(&self.history.state);
        state.unstored_bytes += stored.bytes();
        state.unstored.push_back(Arc::new(stored));
        while state.unstored_bytes > MAX_UNSTORED_BYTES && state.unstored.len() > 1 {
            state.unstored_bytes -= state.unstored.pop_front().map_or(0, |oldest| oldest.bytes());
        }
    }

    /// Blocks until it is safe.
    pub fn finish_now(&self, report: &Report) -> std::io::Result<()> {
        self.take().map_or(Ok(()), |run| {
            self.history.store_now(&Stored::finished(&run.record, run.journal.as_ref(), report, true))
        })
    }

    /// Blocks.
    pub fn pause(&self, waiting: Waiting) -> std::io::Result<()> {
        self.take().map_or(Ok(()), |run| {
            self.history.store_now(&Stored::unfinished(&run.record, run.journal.as_ref(), Some(waiting)))
        })
    }

    fn take(&self) -> Option<UnderWay> {
        lock(&self.history.state).under_way.remove(&self.id)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.take();
    }
}
