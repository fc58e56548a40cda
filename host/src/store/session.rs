//! A session's journal in the store. It is a cache, and the process that has claimed it owns the session.
//!
//! The first line is a [`Label`]. Each finished execution is then appended as one line, so a crash
//! can only leave an unfinished last line, which is cut off. Every function here blocks.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::trace::Header;
use super::{Claim, Collection, Log, to_line, whole_lines};
use crate::script::Language;

pub(crate) const TOO_OLD: &str = "it was not used for longer than `wasmExec.sessions.maxAge`";
pub(crate) const TOO_MANY: &str = "newer ones took its place (`wasmExec.sessions.maxCount`)";

const VERSION: u32 = 2;
/// An expired session leaves its label behind, so that its name is not silently taken for a new one.
const MAX_EXPIRED_LABELS: usize = 10_000;
const MAX_LABEL_BYTES: u64 = 200;

#[derive(Serialize, Deserialize)]
struct Label {
    version: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    start: Option<Start>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    expired: Option<String>,
}

/// What a session's first execution settled for all the others.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Start {
    /// A digest of the servers, policy and grants.
    pub config: String,
    pub language: Language,
    pub header: Header,
}

/// One finished execution.
#[derive(Serialize, Deserialize)]
pub(crate) struct Entry {
    /// The id under which it can be resumed.
    pub run: String,
    pub fuel: u64,
    /// Its lines of the session's trace.
    pub trace: Arc<str>,
    /// The file in the record folder that has those lines, if any.
    pub trace_file: Option<String>,
    /// The real values behind the tokens that it was given. They are never copied into a trace.
    pub vault: Vec<VaultEntry>,
}

/// Holds personal data, so it is not `Debug` and never goes into a trace.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct VaultEntry {
    pub token: String,
    pub value: String,
    pub servers: Vec<String>,
}

pub(crate) enum Stored {
    Nothing,
    Expired(String),
    Journal {
        start: Box<Start>,
        entries: Vec<Entry>,
    },
    /// What has been added since this process last had it.
    More(Vec<Entry>),
}

pub(crate) struct SessionLog {
    pub place: Collection,
    name: String,
    log: Option<Box<dyn Log>>,
    /// Where each execution's line ends, in that generation of the log.
    ends: Vec<u64>,
    generation: u64,
}

impl SessionLog {
    pub fn new(place: Collection, name: String) -> Self {
        Self { place, name, log: None, ends: Vec::new(), generation: 0 }
    }

    pub fn is_held(&self) -> bool {
        self.log.is_some()
    }

    /// What it holds, and how long it has been idle. `None` if another process owns the session.
    pub fn claim(&mut self) -> io::Result<Option<(Stored, Duration)>> {
        let Claim::Held(mut log) = self.place.claim(&self.name, true)? else { return Ok(None) };
        if log.generation() != self.generation {
            self.ends.clear();
        }
        let stored = self.parse(&log.read_from(self.length())?);
        let idle = log.age();
        (self.generation, self.log) = (log.generation(), Some(log));
        Ok(Some((stored, idle)))
    }

    pub fn release(&mut self) {
        self.log = None;
    }

    fn length(&self) -> u64 {
        self.ends.last().copied().unwrap_or(0)
    }

    fn parse(&mut self, bytes: &[u8]) -> Stored {
        let (is_continued, mut end) = (!self.ends.is_empty(), self.length());
        let (mut start, mut entries) = (None, Vec::new());
        let mut ends = std::mem::take(&mut self.ends);
        let unreadable = || Stored::Expired("its journal is damaged, or of another version".into());
        for line in whole_lines(bytes).split_inclusive(|&byte| byte == b'\n') {
            end += line.len() as u64;
            if is_continued || start.is_some() {
                let Ok(entry) = serde_json::from_slice(line) else { return unreadable() };
                entries.push(entry);
                ends.push(end);
            } else {
                match serde_json::from_slice(line) {
                    Ok(Label { expired: Some(reason), .. }) => return Stored::Expired(reason),
                    Ok(Label { version: VERSION, start: Some(found), .. }) => start = Some(Box::new(found)),
                    _ => return unreadable(),
                }
            }
        }
        self.ends = ends;
        match start {
            _ if is_continued => Stored::More(entries),
            Some(start) if !entries.is_empty() => Stored::Journal { start, entries },
            _ => Stored::Nothing,
        }
    }

    /// Makes the log hold `entries`, of which it already has the first `unchanged`. Returns once they are safe.
    pub fn save(&mut self, start: &Start, entries: &[&Entry], unchanged: usize) -> io::Result<()> {
        self.ends.truncate(unchanged);
        if !self.place.is_shared() && self.log.as_ref().is_some_and(|log| log.is_lost()) {
            self.claim()?
                .ok_or_else(|| io::Error::other("it was deleted, and another process now has that name"))?;
            self.ends.clear();
        }
        let (length, mut ends) = (self.length(), Vec::new());
        let label = Label { version: VERSION, start: Some(start.clone()), expired: None };
        let mut lines = if length == 0 { to_line(&label) } else { Vec::new() };
        for entry in &entries[self.ends.len()..] {
            serde_json::to_writer(&mut lines, entry)?;
            lines.push(b'\n');
            ends.push(length + lines.len() as u64);
        }
        self.write_at(length, &lines, true)?;
        self.ends.extend(ends);
        Ok(())
    }

    pub fn clear(&mut self) -> io::Result<()> {
        self.ends.clear();
        self.write_at(0, b"", false)
    }

    pub fn expire(&mut self, reason: &str) -> io::Result<()> {
        self.ends.clear();
        self.write_at(0, &expired_label(reason), false)
    }

    fn write_at(&mut self, offset: u64, bytes: &[u8], durably: bool) -> io::Result<()> {
        let log = self.log.as_mut().ok_or_else(|| io::Error::other("this process does not hold it"))?;
        let written = log.write_at(offset, bytes, durably);
        // A write that failed may have been made all the same, so the next claim reads it all.
        self.generation = if written.is_ok() { log.generation() } else { 0 };
        written
    }
}

fn expired_label(reason: &str) -> Vec<u8> {
    to_line(&Label { version: VERSION, start: None, expired: Some(reason.into()) })
}

/// Expires the sessions that nobody owns and that are past the bounds on age and number.
pub(crate) fn sweep(place: &Collection, max_count: usize, max_age: Duration) -> io::Result<()> {
    let (labels, journals): (Vec<_>, Vec<_>) =
        place.newest_first()?.into_iter().partition(|item| item.bytes <= MAX_LABEL_BYTES);
    for (position, item) in journals.into_iter().enumerate() {
        if (position >= max_count || item.age > max_age)
            && let Claim::Held(mut log) = place.claim(&item.name, false)?
            // Another replica may have used it since it was listed.
            && log.age() >= item.age
        {
            log.write_at(0, &expired_label(if item.age > max_age { TOO_OLD } else { TOO_MANY }), false)?;
        }
    }
    for item in labels.into_iter().skip(MAX_EXPIRED_LABELS) {
        if let Claim::Held(mut log) = place.claim(&item.name, false)? {
            log.delete()?;
        }
    }
    Ok(())
}
