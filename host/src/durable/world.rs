//! A world that replays a background run's journal, and then carries on live and adds to it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use futures::FutureExt;
use serde_json::Value;

use super::past::{Leftovers, Past};
use super::{Activation, MAX_JOURNAL_BYTES, POLL, Pause};
use crate::broker::{Access, BeforeWrite};
use crate::live::LiveWorld;
use crate::replay::ExactReplay;
use crate::report::{ErrorKind, RunError};
use crate::store::background::Line;
use crate::store::to_line;
use crate::store::trace::Event;
use crate::util::sync::lock;
use crate::util::{disk, units};
use crate::world::{
    Answer, Call, CallId, FileError, FileHandle, FileOp, FileResult, Micros, Question, Reply, Until, Wake,
    World,
};

/// A shorter sleep keeps its instance.
const MIN_PAUSE: Duration = Duration::from_secs(1);
/// Nor is one given up for less than this many times what bringing it back would cost, so that a script
/// which polls does not replay its whole past for each turn of its loop.
const PAUSE_PER_REPLAY: u32 = 20;
/// It is woken early by this many times that cost.
const LEAD_PER_REPLAY: u32 = 2;
const IDLE_CHECK: Duration = Duration::from_millis(25);
const MAX_UNSTORED_BYTES: usize = 1 << 20;

pub(super) struct DurableWorld {
    run: Arc<Activation>,
    access: Arc<Access>,
    live: LiveWorld,
    past: ExactReplay,
    ends_in_a_pause: bool,
    /// The calls that the script has made and that are not under way here.
    unsent: BTreeMap<CallId, Call>,
    leftovers: Leftovers,
    /// Not stored until the script goes on, since the end of a stretch gives up on calls too.
    abandons: Vec<Event>,
    bytes: usize,
    began: Instant,
    /// The part of this stretch that a replay would skip.
    waited: Duration,
    has_gone_on: bool,
}

impl DurableWorld {
    pub fn new(run: Arc<Activation>, past: Past, live: LiveWorld, access: Arc<Access>) -> Self {
        access.vault.restore(run.vault());
        if past.events.is_empty() {
            run.catch_up();
        }
        Self {
            bytes: run.stored_bytes,
            past: ExactReplay::of(past.events),
            ends_in_a_pause: past.ends_in_a_pause,
            leftovers: past.leftovers,
            unsent: BTreeMap::new(),
            abandons: Vec::new(),
            began: Instant::now(),
            waited: Duration::ZERO,
            has_gone_on: false,
            run,
            access,
            live,
        }
    }

    fn replayed<T>(&self, step: T) -> T {
        if self.past.is_over() {
            self.run.catch_up();
        }
        step
    }

    /// Every step outside the past begins here.
    fn go_on(&mut self) -> Result<(), RunError> {
        if !std::mem::replace(&mut self.has_gone_on, true) {
            self.ends_in_a_pause = false;
            self.refuse_doubt()?;
        }
        self.store_abandons();
        if self.bytes > MAX_JOURNAL_BYTES {
            let size = units::show_size(MAX_JOURNAL_BYTES);
            return Err(RunError::host(format!(
                "a background run keeps all that it is given, and that has passed {size}; split the work"
            )));
        }
        if self.run.cancelled.is_cancelled() {
            return Err(RunError::new(ErrorKind::Cancelled, "the run was cancelled"));
        }
        if self.live.begin(0) / 1000 >= self.run.submission.script.limits.timeout_ms {
            return Err(self.run.past_its_deadline());
        }
        Ok(())
    }

    fn store_abandons(&mut self) {
        for event in std::mem::take(&mut self.abandons) {
            if let Event::Abandon { id, .. } = event {
                let (queue, run) = (self.run.queue.clone(), self.run.submission.id.clone());
                tokio::task::spawn_blocking(move || queue.close_question(&run, id));
            }
            self.push(&Line::Event(event));
        }
    }

    fn refuse_doubt(&self) -> Result<(), RunError> {
        let is_in_doubt = |id: &&CallId| !self.leftovers.answered.contains_key(id);
        let write = self
            .unsent
            .keys()
            .filter(is_in_doubt)
            .find_map(|id| Some(format!("a call to `{}`", self.leftovers.sent.get(id)?.name())));
        match write.or_else(|| Some(format!("a change to `{}`", self.leftovers.changing.as_ref()?))) {
            Some(what) => Err(RunError::host(format!(
                "the run's server stopped during {what}, which may or may not have taken effect, so the run cannot go on"
            ))),
            None => Ok(()),
        }
    }

    /// A server that is on its way out leaves calls to the next, unless the script's own timeout for one might pass meanwhile.
    async fn send_unsent(&mut self, has_timer: bool) {
        let is_due = |id: &CallId, _: &mut Call| {
            (has_timer || !self.run.draining.is_cancelled()) && !self.leftovers.answered.contains_key(id)
        };
        for (id, call) in self.unsent.extract_if(.., is_due).collect::<Vec<_>>() {
            let run = self.run.clone();
            let before_write: BeforeWrite = Box::new(move |target| {
                run.lines.push(&to_line(&Line::Sent { id, target: target.clone() }));
                let stored = run.lines.flush(true);
                let departure = async move {
                    if stored.await.is_err() {
                        run.lose_the_store();
                        std::future::pending::<()>().await;
                    }
                    Ok(())
                };
                Some(departure.boxed())
            });
            self.live.send(id, call, Some(before_write)).await;
        }
    }

    fn push(&mut self, line: &Line) {
        let entries = self.access.vault.drain_new();
        if !entries.is_empty() {
            lock(&self.run.vault).extend(entries.iter().cloned());
            self.push(&Line::Vault(entries));
        }
        let line = to_line(line);
        self.bytes += line.len();
        self.run.lines.push(&line);
        if self.run.lines.queued_bytes() > MAX_UNSTORED_BYTES {
            drop(self.run.lines.flush(false));
        }
    }

    fn cost_of_replay(&self) -> Duration {
        self.began.elapsed().saturating_sub(self.waited)
    }

    /// Whether nothing but a person or a long sleep is being waited for. Any sleep is long if the place is wanted.
    fn is_idle(&mut self, until: Until) -> bool {
        let min_pause = MIN_PAUSE
            + self.cost_of_replay()
                * if self.run.has_run_before { PAUSE_PER_REPLAY } else { LEAD_PER_REPLAY };
        let is_far = |deadline: Micros| {
            Duration::from_micros(deadline.saturating_sub(self.live.begin(0))) >= min_pause
        };
        let has_had_its_turn =
            lock(&self.run.queue.max_stay).is_some_and(|max_stay| self.waited >= max_stay.max(min_pause));
        let is_long =
            self.run.draining.is_cancelled() || has_had_its_turn || until.deadline().is_none_or(is_far);
        is_long && self.live.is_idle(lock(&self.run.asking_for).is_some(), until.takes_answers())
    }

    fn pause(&mut self, until: Until) -> RunError {
        let deadline = match until.deadline() {
            _ if self.unsent.keys().any(|id| !self.leftovers.answered.contains_key(id)) => 0,
            deadline => deadline.unwrap_or(Micros::MAX),
        };
        // It spends the end of its sleep in an instance, so that its timers fire on time and in their order.
        let lead = (POLL + MIN_PAUSE / 2 + self.cost_of_replay() * LEAD_PER_REPLAY).as_micros() as Micros;
        let [until, wake_at] = [deadline, deadline.saturating_sub(lead)]
            .map(|clock| self.run.deadline().min(self.run.time_at(clock)));
        *lock(&self.run.pause) = Some(Pause { until, wake_at, approval: lock(&self.run.asking_for).clone() });
        self.push(&Line::Waiting);
        RunError::new(ErrorKind::Cancelled, "the run is paused")
    }

    async fn wait_live(&mut self, now: Micros, until: Until) -> Result<Wake, RunError> {
        let ready = self
            .unsent
            .keys()
            .copied()
            .find(|id| until.takes_answers() && self.leftovers.answered.contains_key(id));
        if let Some((id, answer)) = ready.and_then(|id| self.leftovers.answered.remove_entry(&id)) {
            self.unsent.remove(&id);
            return Ok(Wake { at: self.live.begin(now), answer: Some((id, answer)) });
        }
        loop {
            if self.is_idle(until) {
                return Err(self.pause(until));
            }
            let (now, since) = (self.live.begin(now), Instant::now());
            let wake = tokio::time::timeout(IDLE_CHECK, self.live.wait(now, until)).await;
            self.waited += since.elapsed();
            if let Ok(wake) = wake {
                return wake;
            }
            self.go_on()?;
        }
    }
}

impl Activation {
    pub fn past_its_deadline(&self) -> RunError {
        let limit = units::show_duration(self.submission.script.limits.timeout());
        let message = format!(
            "the run went past its deadline of {limit} (`timeout`, `wasmExec.limits.backgroundTimeout`)"
        );
        RunError::new(ErrorKind::Timeout, message)
    }

    fn lose_the_store(&self) {
        self.has_lost_the_store.store(true, Ordering::SeqCst);
        self.interrupt();
    }
}

#[async_trait]
impl World for DurableWorld {
    fn read_clock(&mut self, now: Micros) -> Micros {
        if !self.past.is_over() || self.ends_in_a_pause {
            let at = self.past.read_clock(now);
            return self.replayed(at);
        }
        let at = self.live.read_clock(now);
        if at != now && self.bytes <= MAX_JOURNAL_BYTES {
            self.store_abandons();
            self.push(&Line::Event(Event::Clock { from: now, at }));
        }
        at
    }

    async fn start(&mut self, id: CallId, call: Call) -> Result<(), RunError> {
        if !self.past.is_over() {
            self.unsent.insert(id, call.clone());
            let started = self.past.start(id, call).await;
            return self.replayed(started);
        }
        self.go_on()?;
        self.push(&Line::Event(Event::Call { id, call: call.clone() }));
        self.unsent.insert(id, call);
        self.send_unsent(false).await;
        Ok(())
    }

    async fn wait(&mut self, now: Micros, until: Until) -> Result<Wake, RunError> {
        if !self.past.is_over() {
            let wake = self.past.wait(now, until).await?;
            wake.answer.iter().for_each(|(id, _)| drop(self.unsent.remove(id)));
            return Ok(self.replayed(wake));
        }
        self.go_on()?;
        self.send_unsent(until.takes_answers() && until.deadline().is_some()).await;
        let wake = self.wait_live(now, until).await?;
        self.push(&Line::Event(Event::of_wake(&wake, now, until)));
        if wake.answer.as_ref().is_some_and(|(_, answer)| !answer.target.read_only) {
            // If this is lost in a crash, the write is in doubt, which is safe. So nothing waits for it.
            drop(self.run.lines.flush(false));
        }
        Ok(wake)
    }

    fn abandon(&mut self, id: CallId) -> Option<Answer> {
        let unsent = self.unsent.remove(&id);
        if !self.past.is_over() {
            let answer = self.past.abandon(id);
            return self.replayed(answer);
        }
        self.access.is_pausing.store(self.run.pause().is_some(), Ordering::Relaxed);
        let answer = match unsent {
            None => self.live.abandon(id)?,
            Some(call) => self.leftovers.give_up(id, &call),
        };
        if self.run.pause().is_some() && !answer.was_cancelled() {
            self.push(&Line::Answered { id, answer: answer.clone().into() });
        }
        self.abandons.push(Event::Abandon { id, answer: answer.clone().into() });
        Some(answer)
    }

    async fn ask(&mut self, question: Question, arguments: Value) -> Result<Reply, RunError> {
        if !self.past.is_over() {
            let reply = self.past.ask(question, arguments).await;
            return self.replayed(reply);
        }
        self.go_on()?;
        let since = Instant::now();
        let reply = self.live.ask(question, arguments.clone()).await?;
        self.waited += since.elapsed();
        self.push(&Line::Event(Event::Ask { question, arguments, reply: reply.clone().into() }));
        Ok(reply)
    }

    fn file(&mut self, op: &FileOp, handle: Option<&FileHandle>) -> Result<FileResult, RunError> {
        if !self.past.is_over() {
            let reply = self.past.file(op, handle);
            return self.replayed(reply);
        }
        self.go_on()?;
        if op.changes_files() {
            self.push(&Line::Changing { path: op.path().to_owned() });
            if disk::blocking(|| self.run.lines.flush_now()).is_err() {
                self.run.lose_the_store();
                return Err(RunError::host("the run's journal cannot be written"));
            }
        }
        let is_reopened = self.run.has_run_before
            && handle.is_some_and(|handle| handle.identity.is_some() && handle.opened.get().is_none());
        let reply = self.live.file(op, handle)?;
        if is_reopened && matches!(reply, Err(FileError::Io | FileError::NotFound)) {
            return Err(RunError::host(format!(
                "`{}` was removed or replaced while it was open, and a background run must open its files again by name \
                 after a wait; close it before waiting, or keep a temporary file under /tmp",
                op.path()
            )));
        }
        self.push(&Line::Event(Event::File { op: op.clone(), reply: reply.clone().into() }));
        if op.changes_files() {
            drop(self.run.lines.flush(false));
        }
        Ok(reply)
    }

    fn held_bytes(&self) -> usize {
        self.run.lines.queued_bytes() + if self.past.is_over() { 0 } else { self.run.stored_bytes }
    }
}
