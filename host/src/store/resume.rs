//! The record from which a run is resumed: one log of JSON lines for all of its tries. It is a cache.
//!
//! A record only grows, and the process that is running a try has claimed it. So one that is not
//! claimed and does not end in [`Line::Closed`] was interrupted, and its client has not been told.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::appender::Sink;
use super::session::VaultEntry;
use super::{Area, Bounds, Claim, Collection, Log, Store, whole_lines};
use crate::tool::Failure;
use crate::util::sync::lock;
use crate::world::{Micros, Origin, Target};

pub(crate) const VERSION: u32 = 2;

const BOUNDS: Bounds = Bounds { count: 256, bytes: 256 << 20, age: Duration::from_hours(24) };
const CLOSED: &[u8] = b"\"closed\"\n";

#[derive(Serialize, Deserialize)]
pub(crate) struct Header {
    pub version: u32,
    /// A digest of the servers and the masking. The same name on another server is another tool.
    pub servers: String,
    /// A digest of who is to be told if the run is interrupted.
    pub client: String,
    pub origin: Origin,
    pub deterministic: bool,
}

/// A line after the header. `order` counts the steps of all tries, and `at` is on the script's clock.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Line<R = Box<RawValue>> {
    Try,
    /// Where the clock stood when the script began, in a session.
    Begin {
        at: Micros,
    },
    Clock {
        from: Micros,
        at: Micros,
    },
    Timer {
        deadline: Micros,
        order: usize,
        at: Micros,
    },
    /// A write's line is on the disk before the write is sent. Any other call's comes with its answer.
    Call(RecordedCall),
    Answer {
        number: u32,
        order: usize,
        at: Micros,
        outcome: Outcome<R>,
        /// The whole result in which a write's tool said that it had failed.
        #[serde(default = "Option::default", skip_serializing_if = "Option::is_none")]
        error_result: Option<R>,
    },
    /// A call that was not sent, because it might have repeated the call `like`.
    Refused {
        call: RecordedCall,
        like: u32,
    },
    /// The client's word on whether a call has taken effect.
    Verdict {
        number: u32,
        order: usize,
        is_done: bool,
    },
    Vault(Vec<VaultEntry>),
    /// The script had read the clock up to here.
    End {
        at: Micros,
    },
    Closed,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RecordedCall {
    /// From 1, and never used twice in a record.
    pub number: u32,
    pub order: usize,
    pub target: Target,
    pub fingerprint: String,
    /// As JSON, and cut short if they are long.
    pub arguments: String,
    /// An earlier call without effect, of which this one is the second making.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaces: Option<u32>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome<R> {
    /// With the whole MCP result, unless that was too large to keep.
    Done(Option<R>),
    NoEffect(Failure),
    /// With the tool's own failure, if it was the tool that answered.
    Unknown(Option<Failure>),
}

pub(crate) struct Records {
    lasting: Collection,
    /// Used when no file can be made.
    memory: Collection,
    /// The ids that this process has used. Of its own runs, it tells by other means.
    used_here: Mutex<HashSet<String>>,
    /// By id, with the stamp that each had: the header of a record that is not closed.
    inspected: Mutex<HashMap<String, Inspected>>,
}

type Inspected = (u128, Option<Arc<Header>>);

pub(crate) enum Unavailable {
    InUse,
    Unknown,
    Store(io::Error),
}

/// The one handle by which a record is added to.
pub(crate) struct Record {
    records: Arc<Records>,
    id: String,
    /// With its length. `None` until something is appended.
    log: Option<(Box<dyn Log>, u64)>,
    /// What could not be written yet.
    unwritten: Vec<u8>,
    is_over: bool,
}

/// Every method blocks.
impl Records {
    pub fn new(store: &Store) -> Arc<Self> {
        Arc::new(Self {
            lasting: store.collection(Area::Resume),
            memory: store.in_memory(Area::Resume),
            used_here: Mutex::default(),
            inspected: Mutex::default(),
        })
    }

    pub fn place(&self) -> &Collection {
        &self.lasting
    }

    /// Stores nothing until something is appended.
    pub fn create(self: &Arc<Self>, id: &str) -> Record {
        Record { records: self.clone(), id: id.to_owned(), log: None, unwritten: Vec::new(), is_over: false }
    }

    /// A record with its whole lines.
    pub fn open(self: &Arc<Self>, id: &str) -> Result<(Record, Vec<u8>), Unavailable> {
        let claim = match self.memory.claim(id, false) {
            Ok(Claim::Missing) => self.lasting.claim(id, false),
            claim => claim,
        };
        let mut log = match claim.map_err(Unavailable::Store)? {
            Claim::Held(log) if log.age() <= BOUNDS.age => log,
            Claim::Busy => return Err(Unavailable::InUse),
            _ => return Err(Unavailable::Unknown),
        };
        let mut lines = log.read_from(0).map_err(Unavailable::Store)?;
        lines.truncate(whole_lines(&lines).len());
        self.mark(id);
        Ok((Record { log: Some((log, lines.len() as u64)), ..self.create(id) }, lines))
    }

    /// The ids of the records that are not closed and whose header is wanted, newest first.
    pub fn unclosed(&self, is_wanted: impl Fn(&Header) -> bool) -> Vec<String> {
        let mut listed = self.lasting.newest_first().unwrap_or_default();
        listed.retain(|item| !item.is_claimed && !lock(&self.used_here).contains(&item.name));
        let inspect = |id: &str| {
            let lines = self.lasting.get(id).ok()?.filter(|lines| !lines.ends_with(CLOSED))?;
            serde_json::from_slice(lines.split(|&byte| byte == b'\n').next()?).ok().map(Arc::new)
        };
        let mut before = std::mem::take(&mut *lock(&self.inspected));
        let mut found = Vec::new();
        for item in listed {
            let known = before.remove(&item.name).filter(|(stamp, _)| *stamp == item.stamp);
            let (stamp, header) = known.unwrap_or_else(|| (item.stamp, inspect(&item.name)));
            found.extend(header.as_deref().is_some_and(&is_wanted).then(|| item.name.clone()));
            lock(&self.inspected).insert(item.name, (stamp, header));
        }
        found
    }

    fn mark(&self, id: &str) {
        let mut used = lock(&self.used_here);
        if used.len() > 4 * BOUNDS.count {
            // Ids sort by their time, and the oldest have been pruned.
            let mut ids: Vec<String> = used.drain().collect();
            ids.sort();
            used.extend(ids.split_off(2 * BOUNDS.count));
        }
        used.insert(id.to_owned());
    }

    fn start_log(&self, id: &str) -> io::Result<Box<dyn Log>> {
        self.mark(id);
        let claim = match self.lasting.claim(id, true) {
            Err(error) if !self.lasting.is_shared() => {
                tracing::warn!(
                    "cannot keep the record of run {id} on disk, so it will not outlive this process: {error}"
                );
                self.memory.claim(id, true)?
            }
            claim => claim?,
        };
        match claim {
            Claim::Held(log) => Ok(log),
            _ => Err(io::Error::other("the store has not let go of it yet")),
        }
    }
}

impl Record {
    /// Adds the last lines, and lets go of the record. False if no later try will find it.
    pub fn keep(&mut self, lines: Vec<u8>) -> bool {
        // Without them the record knows less, and what it does not know it takes to be in doubt.
        if let Err(error) = self.append(lines, false) {
            tracing::warn!("cannot finish the record of run {}: {error}", self.id);
        }
        let is_stored = self.log.take().is_some_and(|(_, length)| length > 0);
        self.is_over = true;
        for place in [&self.records.lasting, &self.records.memory] {
            place.prune(BOUNDS).ok();
        }
        is_stored
    }

    pub fn delete(&mut self) {
        if let Some((mut log, _)) = self.log.take()
            && log.delete().is_ok()
        {
            lock(&self.records.used_here).remove(&self.id);
        }
        (self.unwritten, self.is_over) = (Vec::new(), true);
    }
}

impl Sink for Record {
    fn append(&mut self, bytes: Vec<u8>, durably: bool) -> io::Result<()> {
        if self.unwritten.is_empty() {
            self.unwritten = bytes;
        } else {
            self.unwritten.extend(bytes);
        }
        if self.is_over || self.unwritten.is_empty() && !durably {
            return Ok(());
        }
        let (log, length) = match &mut self.log {
            Some(log) => log,
            none => none.insert((self.records.start_log(&self.id)?, 0)),
        };
        log.write_at(*length, &self.unwritten, durably)?;
        *length += std::mem::take(&mut self.unwritten).len() as u64;
        Ok(())
    }
}
