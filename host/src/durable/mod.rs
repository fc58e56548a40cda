//! Background runs: each is a journal, and has an instance only while it has something to do.
//!
//! Invariant: a write is in the journal before it leaves, and one that the journal has no answer to
//! is never sent again.

mod approvals;
mod past;
mod queue;
mod world;

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

pub(crate) use self::approvals::{Approver, Decision};
use self::past::Past;
pub(crate) use self::queue::{POLL, Queue, Timer};
use self::world::DurableWorld;
use crate::broker::Access;
use crate::live::LiveWorld;
use crate::store::appender::{Appender, Sink};
use crate::store::background::{self, Line, Submission};
use crate::store::session::VaultEntry;
use crate::store::trace::Event;
use crate::store::{Log, to_line};
use crate::util::sync::lock;
use crate::util::units::MIB;
use crate::world::{Micros, World};

pub(crate) const MAX_JOURNAL_BYTES: usize = 128 * MIB;
/// A run that holds an answer which is not stored yet waits this long for a store that is down.
const MAX_OUTAGE: Duration = Duration::from_mins(2);
const RETRY_PAUSE: Duration = Duration::from_millis(250);

/// One stretch of a run, from its claim to its next pause or its end.
pub(crate) struct Activation {
    pub submission: Submission,
    /// The timer that its last pause set.
    pub last_timer: Option<String>,
    pub has_run_before: bool,
    /// Takes its instance away, at once.
    pub stop: CancellationToken,
    /// Someone wants the run to end. That takes effect once the journal has been replayed.
    pub cancelled: CancellationToken,
    /// Its journal has been replayed.
    pub caught_up: CancellationToken,
    queue: Arc<Queue>,
    /// The server is on its way out.
    draining: CancellationToken,
    /// Emptied once it has been replayed.
    past: Mutex<Past>,
    stored_bytes: usize,
    lines: Appender<JournalSink>,
    vault: Mutex<Vec<VaultEntry>>,
    pause: Mutex<Option<Pause>>,
    /// The tool for which a person's answer is awaited, and is known not to have come yet.
    asking_for: Mutex<Option<String>>,
    has_lost_the_store: AtomicBool,
}

/// Why a run gave up its instance before its end.
#[derive(Clone)]
pub(crate) struct Pause {
    pub until: Timestamp,
    /// Earlier, since bringing it back takes time.
    pub wake_at: Timestamp,
    pub approval: Option<String>,
}

struct JournalSink {
    log: Option<Box<dyn Log>>,
    length: u64,
    unwritten: Vec<u8>,
}

impl Activation {
    /// Blocks.
    pub fn open(
        mut log: Box<dyn Log>,
        queue: Arc<Queue>,
        draining: CancellationToken,
    ) -> io::Result<Arc<Self>> {
        let (submission, lines, length) = background::parse(&log.read_from(0)?).map_err(io::Error::other)?;
        let timer = |line: &Line| if let Line::Paused { timer } = line { Some(timer.clone()) } else { None };
        let (last_timer, has_run_before) = (lines.iter().rev().find_map(timer), !lines.is_empty());
        let mut past = Past::of(lines);
        Ok(Arc::new(Self {
            submission,
            last_timer,
            has_run_before,
            vault: std::mem::take(&mut past.vault).into(),
            stop: CancellationToken::new(),
            cancelled: CancellationToken::new(),
            caught_up: CancellationToken::new(),
            queue,
            draining,
            past: past.into(),
            stored_bytes: length as usize,
            lines: Appender::new(JournalSink { log: Some(log), length, unwritten: Vec::new() }),
            pause: Mutex::default(),
            asking_for: Mutex::default(),
            has_lost_the_store: AtomicBool::default(),
        }))
    }

    pub fn world(self: &Arc<Self>, live: LiveWorld, access: Arc<Access>) -> Box<dyn World> {
        let past = lock(&self.past).clone();
        Box::new(DurableWorld::new(self.clone(), past, live, access))
    }

    fn catch_up(&self) {
        *lock(&self.past) = Past::default();
        self.caught_up.cancel();
    }

    /// All of its journal's events, with an end to each call, unless it has caught up.
    pub fn take_unreplayed(&self) -> Vec<Event> {
        std::mem::take(&mut *lock(&self.past)).settled()
    }

    fn deadline(&self) -> Timestamp {
        self.time_at(self.submission.script.limits.timeout_ms.saturating_mul(1000))
    }

    pub fn time_left(&self, now: Timestamp) -> Duration {
        Duration::try_from(self.deadline().duration_since(now)).unwrap_or_default()
    }

    fn time_at(&self, clock: Micros) -> Timestamp {
        self.submission.header.origin.now.checked_add(Duration::from_micros(clock)).unwrap_or(Timestamp::MAX)
    }

    /// `None` unless it is to go on later.
    pub fn pause(&self) -> Option<Pause> {
        lock(&self.pause).clone()
    }

    /// Stops it where it is, to go on as soon as a server can take it.
    pub fn interrupt(&self) {
        let start = self.time_at(0);
        lock(&self.pause).get_or_insert(Pause { until: start, wake_at: start, approval: None });
        self.stop.cancel();
    }

    /// The real values behind every token that the script may hold.
    pub fn vault(&self) -> Vec<VaultEntry> {
        lock(&self.vault).clone()
    }

    /// Adds a last line. An error means that the run is not this process's any more, or may not be.
    pub async fn seal(&self, line: &Line) -> io::Result<()> {
        if self.has_lost_the_store.load(std::sync::atomic::Ordering::SeqCst) {
            return Err(io::Error::other("its journal could not be written"));
        }
        self.lines.push(&to_line(line));
        self.lines.flush(true).await.map_err(io::Error::other)
    }

    /// Blocks.
    pub fn delete(&self) -> io::Result<()> {
        self.lines.with_sink(|sink, _| sink.log.take().map_or(Ok(()), |mut log| log.delete()))
    }

    /// Blocks.
    pub fn release(&self) {
        self.lines.with_sink(|sink, _| sink.log = None);
    }
}

impl Sink for JournalSink {
    fn append(&mut self, bytes: Vec<u8>, durably: bool) -> io::Result<()> {
        self.unwritten.extend(bytes);
        let (log, began) =
            (self.log.as_mut().ok_or_else(|| io::Error::other("the run is over"))?, Instant::now());
        while let Err(error) = log.write_at(self.length, &self.unwritten, durably) {
            if log.is_lost() || began.elapsed() > MAX_OUTAGE {
                self.log = None;
                return Err(error);
            }
            std::thread::sleep(RETRY_PAUSE);
        }
        self.length += std::mem::take(&mut self.unwritten).len() as u64;
        Ok(())
    }
}
