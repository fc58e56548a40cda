//! One session: loading it, bringing its instance back, and adding an execution to it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Rules;
use super::warm::Warmth;
use crate::report::RunError;
use crate::sandbox::{Instance, Stopper, engine_identity, is_starved};
use crate::script::{Language, RuntimeSpec};
use crate::store::Collection;
use crate::store::session::{Entry, SessionLog, Start, Stored, TOO_OLD};
use crate::store::trace::Header;
use crate::util::disk;

/// About what a slow machine burns, to tell how long restoring would take.
const FUEL_PER_SECOND: f64 = 3e9;

const MAX_CLAIM_PAUSE: Duration = Duration::from_millis(200);

pub(crate) struct Session {
    /// Its name, and whose it is.
    pub(super) key: String,
    name: String,
    pub(super) last_used: Instant,
    rules: Arc<Rules>,
    /// `None` if it lasts only as long as the process.
    log: Option<SessionLog>,
    expired: Option<String>,
    /// `None` until an execution has finished.
    start: Option<Start>,
    entries: Vec<Entry>,
    warmth: Warmth,
}

/// Why an execution was not added.
pub(crate) enum NotKept {
    TooLarge,
    Store(std::io::Error),
}

impl Session {
    pub(super) fn new(key: &str, name: &str, log: Option<SessionLog>, rules: Arc<Rules>) -> Self {
        Self {
            key: key.to_owned(),
            name: name.to_owned(),
            last_used: Instant::now(),
            rules,
            log,
            expired: None,
            start: None,
            entries: Vec::new(),
            warmth: Warmth::Cold,
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Becomes its owner. A replica waits for the one that has it, which lets go after each execution.
    pub async fn claim(&mut self) -> Result<(), RunError> {
        let mut pause = Duration::from_millis(2);
        while !self.load()? {
            if !self.is_shared() {
                return Err(self.refusal("is in use by another wasm-exec process; use another name"));
            }
            tokio::time::sleep(pause).await;
            pause = MAX_CLAIM_PAUSE.min(pause * 2);
        }
        Ok(())
    }

    /// Lets another replica have it. The instance stays, and catches up when it is next used.
    pub fn release(&mut self) {
        self.log.iter_mut().filter(|log| log.place.is_shared()).for_each(SessionLog::release);
    }

    /// Says why if it cannot run a script in this language. `digest` is that of the servers, policy and grants.
    pub fn open(
        &mut self,
        digest: &str,
        language: Language,
        runtime: &RuntimeSpec,
        reset: bool,
    ) -> Result<(), RunError> {
        if reset {
            self.clear()?;
        }
        if self.has_state() && self.last_used.elapsed() > self.rules.max_age {
            self.expire(TOO_OLD);
        }
        self.last_used = Instant::now();
        if let Some(Start { config, language: born_in, header }) = &self.start {
            if (*born_in == Language::Python) != (language == Language::Python) {
                return Err(self.refusal(&format!(
                    "is in {born_in}; set `language` to that, use another session, or send `reset: true`"
                )));
            } else if config != digest {
                return Err(self.refusal("was made under another config, and has expired for this one; send `reset: true` to start it again"));
            } else if header.engine != engine_identity(runtime.engine) {
                self.expire("the engine has changed since it was made");
            } else if header.packages != runtime.packages {
                return Err(self.refusal("was made with other packages, and has expired for these; send `reset: true` to start it again"));
            }
        }
        self.ensure_not_expired()
    }

    /// Goes back to before the first try of a run. Gives how many other executions that undoes.
    pub fn rewind_to_before(&mut self, run: &str) -> Result<usize, RunError> {
        let (Some(start), Some(position)) =
            (&self.start, self.entries.iter().position(|entry| entry.run == run))
        else {
            return Ok(0);
        };
        let others = self.entries[position..].iter().filter(|entry| entry.run != run).count();
        if position == 0 {
            self.clear()?;
            return Ok(others);
        }
        let kept: Vec<_> = self.entries[..position].iter().collect();
        let saved =
            self.log.as_mut().map_or(Ok(()), |log| disk::blocking(|| log.save(start, &kept, position)));
        saved.map_err(|error| self.cannot_store(&error))?;
        self.entries.truncate(position);
        self.warmth = Warmth::Cold;
        Ok(others)
    }

    /// The instance as the last finished execution left it, or `None` for a new session.
    pub async fn take_instance(&mut self, stopper: &Stopper) -> Result<Option<Instance>, RunError> {
        let Some(start) = &self.start else { return Ok(None) };
        let restored = tokio::select! {
            biased;
            restored = self.warmth.take(&self.rules.sandbox, start, &self.entries) => restored,
            stop = stopper.stopped_waiting("for its session to be restored, which goes on") => return Err(stop),
        };
        match restored {
            Ok(instance) => Ok(Some(instance)),
            Err(error) if is_starved(&error) => {
                Err(self.refusal(&format!("cannot be restored now: {error}")))
            }
            Err(error) => {
                tracing::warn!("cannot restore a session: {error}");
                self.expire("its journal no longer replays");
                self.ensure_not_expired().map(|()| None)
            }
        }
    }

    pub fn header(&self) -> Option<&Header> {
        self.start.as_ref().map(|start| &start.header)
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn journal_bytes(&self) -> usize {
        self.entries.iter().map(|entry| entry.trace.len()).sum()
    }

    pub fn room_bytes(&self) -> usize {
        self.rules.max_bytes.saturating_sub(self.journal_bytes())
    }

    /// Adds a finished execution. An error leaves the session as it was.
    pub fn commit(
        &mut self,
        digest: &str,
        header: &Header,
        language: Language,
        entry: Option<Entry>,
        mut instance: Instance,
    ) -> Result<(), NotKept> {
        let entry = entry.filter(|entry| entry.trace.len() <= self.room_bytes()).ok_or(NotKept::TooLarge)?;
        let start = self.start.clone().unwrap_or_else(|| Start {
            config: digest.to_owned(),
            language,
            header: header.clone(),
        });
        if let Some(log) = &mut self.log {
            let all: Vec<_> = self.entries.iter().chain([&entry]).collect();
            let saved = disk::blocking(|| log.save(&start, &all, self.entries.len()));
            saved.map_err(NotKept::Store)?;
        }
        self.start = Some(start);
        self.entries.push(entry);
        self.last_used = Instant::now();
        if let Ok(slot) = self.rules.warm_slots.clone().try_acquire_owned() {
            instance.rest(self.journal_bytes());
            self.warmth = Warmth::Warm { instance, executions: self.entries.len(), _slot: slot };
        }
        Ok(())
    }

    /// After an execution that was not kept. What takes long to bring back is started on at once.
    pub fn roll_back(&mut self) {
        if let Some(start) = &self.start
            && self.is_slow_to_restore()
        {
            self.warmth = Warmth::restoring(&self.rules.sandbox, start, &self.entries, None);
        }
    }

    /// False if another process has it.
    fn load(&mut self) -> Result<bool, RunError> {
        let Some(log) = self.log.as_mut().filter(|log| !log.is_held()) else { return Ok(true) };
        let claimed = disk::blocking(|| log.claim());
        let Some((stored, idle)) = claimed.map_err(|error| self.cannot_store(&error))? else {
            return Ok(false);
        };
        match stored {
            Stored::Nothing => self.forget(None),
            Stored::Expired(reason) => self.forget(Some(reason)),
            _ if idle > self.rules.max_age => self.expire(TOO_OLD),
            Stored::More(entries) => {
                self.warmth.fall_behind(!entries.is_empty());
                self.entries.extend(entries);
            }
            Stored::Journal { start, entries } => {
                self.forget(None);
                (self.start, self.entries) = (Some(*start), entries);
            }
        }
        self.last_used = Instant::now();
        Ok(true)
    }

    fn clear(&mut self) -> Result<(), RunError> {
        let cleared = self.log.as_mut().map_or(Ok(()), |log| disk::blocking(|| log.clear()));
        cleared.map_err(|error| self.cannot_store(&error))?;
        self.forget(None);
        Ok(())
    }

    pub(super) fn expire(&mut self, reason: &str) {
        // Whether it has expired is for the store to say, since another replica may have used it.
        if self.log.as_ref().is_some_and(|log| !log.is_held()) {
            return self.evict();
        }
        if let Some(Err(error)) = self.log.as_mut().map(|log| disk::blocking(|| log.expire(reason))) {
            tracing::warn!("cannot mark a session as expired: {error}");
            // Only this process now knows, so it must not forget.
            self.log.take_if(|log| !log.place.is_shared());
        }
        self.forget(Some(reason.to_owned()));
    }

    pub fn evict(&mut self) {
        self.warmth = Warmth::Cold;
    }

    pub(super) fn has_state(&self) -> bool {
        self.start.is_some()
    }

    pub(super) fn is_warm(&self) -> bool {
        !matches!(self.warmth, Warmth::Cold)
    }

    pub(super) fn is_slow_to_restore(&self) -> bool {
        let fuel: f64 = self.entries.iter().map(|entry| entry.fuel as f64).sum();
        fuel / FUEL_PER_SECOND > self.rules.max_restore.as_secs_f64()
    }

    pub(super) fn place(&self) -> Option<&Collection> {
        self.log.as_ref().map(|log| &log.place)
    }

    fn is_shared(&self) -> bool {
        self.place().is_some_and(Collection::is_shared)
    }

    fn forget(&mut self, expired: Option<String>) {
        (self.expired, self.start, self.entries, self.warmth) = (expired, None, Vec::new(), Warmth::Cold);
    }

    fn ensure_not_expired(&self) -> Result<(), RunError> {
        let Some(reason) = &self.expired else { return Ok(()) };
        Err(self.refusal(&format!("has expired: {reason}; send `reset: true` to start it again, empty")))
    }

    fn refusal(&self, predicate: &str) -> RunError {
        RunError::host(format!("session `{}` {predicate}", self.name))
    }

    fn cannot_store(&self, error: &std::io::Error) -> RunError {
        let fix = if self.is_shared() {
            "nothing was run, so try again soon"
        } else {
            "set `wasmExec.journals` to `memory` to keep sessions off the disk"
        };
        self.refusal(&format!("cannot be stored: {error}; {fix}"))
    }
}
