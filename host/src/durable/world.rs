//! A world that replays a background run's journal, and then carries on live and adds to it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use futures::FutureExt;
use serde_json::Value;

use super::{Activation, MAX_JOURNAL_BYTES, Pause};
use crate::broker::{Access, BeforeWrite};
use crate::live::LiveWorld;
use crate::replay::ExactReplay;
use crate::report::{ErrorKind, RunError};
use crate::store::background::Line;
use crate::store::to_line;
use crate::store::trace::Event;
use crate::tool::{Failure, FailureKind};
use crate::util::sync::lock;
use crate::util::{disk, units};
use crate::world::{
    Answer, Call, CallId, FileHandle, FileOp, FileResult, Micros, Question, Reply, Target, Until, Wake, World,
};

/// A shorter sleep keeps its instance.
const MIN_PAUSE: Duration = Duration::from_secs(1);
/// Nor is one given up for less than this many times what bringing it back has cost, so that a script
/// which polls does not replay its whole past for each turn of its loop.
const PAUSE_PER_REPLAY: u32 = 20;
const IDLE_CHECK: Duration = Duration::from_millis(25);
const MAX_UNSTORED_BYTES: usize = 1 << 20;

pub(super) struct DurableWorld {
    run: Arc<Activation>,
    access: Arc<Access>,
    live: LiveWorld,
    past: ExactReplay,
    /// The journal ends in a pause, so the clock stands until the script has reached that again.
    ends_in_a_pause: bool,
    /// The calls that the script has made and that are not under way here.
    unsent: BTreeMap<CallId, Call>,
    /// The writes that have left, in an earlier stretch.
    sent_before: BTreeMap<CallId, Target>,
    /// The answers that came just as an earlier stretch ended.
    answered_before: BTreeMap<CallId, Answer>,
    changing_before: Option<String>,
    /// Not stored until the script goes on, since the end of a stretch gives up on calls too.
    abandons: Vec<Event>,
    bytes: usize,
    began: Instant,
    min_pause: Duration,
    has_gone_on: bool,
}

impl DurableWorld {
    pub fn new(run: Arc<Activation>, lines: Vec<Line>, live: LiveWorld, access: Arc<Access>) -> Self {
        let (mut events, mut sent_before, mut answered_before) =
            (Vec::new(), BTreeMap::new(), BTreeMap::new());
        let (mut changing_before, mut ends_in_a_pause) = (None, false);
        for line in lines {
            match line {
                Line::Event(event) => {
                    (changing_before, ends_in_a_pause) = (None, false);
                    events.push(event);
                }
                Line::Sent { id, target } => drop(sent_before.insert(id, target)),
                Line::Answered { id, answer } => drop(answered_before.insert(id, answer.into())),
                Line::Changing { path } => changing_before = Some(path),
                Line::Vault(entries) => lock(&run.vault).extend(entries),
                Line::Waiting => ends_in_a_pause = true,
                Line::Paused { .. } | Line::Finished => {}
            }
        }
        access.vault.restore(run.vault());
        if events.is_empty() {
            run.caught_up.cancel();
        }
        Self {
            bytes: run.stored_bytes,
            past: ExactReplay::of(events),
            unsent: BTreeMap::new(),
            abandons: Vec::new(),
            began: Instant::now(),
            min_pause: MIN_PAUSE,
            has_gone_on: false,
            run,
            access,
            live,
            ends_in_a_pause,
            sent_before,
            answered_before,
            changing_before,
        }
    }

    fn replayed<T>(&self, step: T) -> T {
        if self.past.is_over() {
            self.run.caught_up.cancel();
        }
        step
    }

    /// Every step outside the past begins here.
    fn go_on(&mut self) -> Result<(), RunError> {
        if !std::mem::replace(&mut self.has_gone_on, true) {
            self.ends_in_a_pause = false;
            self.min_pause =
                MIN_PAUSE.max(self.began.elapsed() * PAUSE_PER_REPLAY * u32::from(self.run.has_run_before));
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
        let is_in_doubt = |id: &&CallId| !self.answered_before.contains_key(id);
        let write = self
            .unsent
            .keys()
            .filter(is_in_doubt)
            .find_map(|id| Some(format!("a call to `{}`", self.sent_before.get(id)?.name())));
        match write.or_else(|| Some(format!("a change to `{}`", self.changing_before.as_ref()?))) {
            Some(what) => Err(RunError::host(format!(
                "the run's server stopped during {what}, which may or may not have taken effect, so the run cannot go on"
            ))),
            None => Ok(()),
        }
    }

    /// A server that is on its way out leaves calls to the next, unless the script's own timeout for one might pass meanwhile.
    async fn send_unsent(&mut self, has_timer: bool) {
        let is_due = |id: &CallId, _: &mut Call| {
            (has_timer || !self.run.draining.is_cancelled()) && !self.answered_before.contains_key(id)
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

    /// Whether nothing but a person or a long sleep is being waited for.
    fn is_idle(&mut self, until: Until) -> bool {
        let is_far = |deadline: Micros| {
            Duration::from_micros(deadline.saturating_sub(self.live.begin(0))) >= self.min_pause
        };
        let is_long = self.run.draining.is_cancelled() || until.deadline().is_none_or(is_far);
        is_long && self.live.is_idle(lock(&self.run.asking_for).is_some(), until.takes_answers())
    }

    fn pause(&mut self, until: Until) -> RunError {
        let wake = match until.deadline() {
            _ if self.unsent.keys().any(|id| !self.answered_before.contains_key(id)) => self.run.time_at(0),
            deadline => self.run.deadline().min(self.run.time_at(deadline.unwrap_or(Micros::MAX))),
        };
        *lock(&self.run.pause) = Some(Pause { until: wake, approval: lock(&self.run.asking_for).clone() });
        self.push(&Line::Waiting);
        RunError::new(ErrorKind::Cancelled, "the run is paused")
    }

    async fn wait_live(&mut self, now: Micros, until: Until) -> Result<Wake, RunError> {
        let ready = self
            .unsent
            .keys()
            .copied()
            .find(|id| until.takes_answers() && self.answered_before.contains_key(id));
        if let Some((id, answer)) = ready.and_then(|id| self.answered_before.remove_entry(&id)) {
            self.unsent.remove(&id);
            return Ok(Wake { at: self.live.begin(now), answer: Some((id, answer)) });
        }
        loop {
            if self.is_idle(until) {
                return Err(self.pause(until));
            }
            let now = self.live.begin(now);
            if let Ok(wake) = tokio::time::timeout(IDLE_CHECK, self.live.wait(now, until)).await {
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

/// A replay's own words are about traces.
fn departed(error: RunError) -> RunError {
    RunError::host(format!(
        "the run cannot be brought back, perhaps because wasm-exec or its packages have changed: {error}"
    ))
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
            return self.replayed(started).map_err(departed);
        }
        self.go_on()?;
        self.push(&Line::Event(Event::Call { id, call: call.clone() }));
        self.unsent.insert(id, call);
        self.send_unsent(false).await;
        Ok(())
    }

    async fn wait(&mut self, now: Micros, until: Until) -> Result<Wake, RunError> {
        if !self.past.is_over() {
            let wake = self.past.wait(now, until).await.map_err(departed)?;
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
            Some(call) => self.answered_before.remove(&id).unwrap_or_else(|| {
                let (sent, failure) = (
                    self.sent_before.remove(&id),
                    Failure::new(FailureKind::Cancelled, "the call was cancelled"),
                );
                let failure = Failure { outcome_unknown: sent.is_some(), ..failure };
                Answer::failed(sent.unwrap_or_else(|| Target::unresolved(&call)), failure)
            }),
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
            return self.replayed(reply).map_err(departed);
        }
        self.go_on()?;
        let reply = self.live.ask(question, arguments.clone()).await?;
        self.push(&Line::Event(Event::Ask { question, arguments, reply: reply.clone().into() }));
        Ok(reply)
    }

    fn file(&mut self, op: &FileOp, handle: Option<&FileHandle>) -> Result<FileResult, RunError> {
        if !self.past.is_over() {
            let reply = self.past.file(op, handle);
            return self.replayed(reply).map_err(departed);
        }
        self.go_on()?;
        if op.changes_files() {
            self.push(&Line::Changing { path: op.path().to_owned() });
            if disk::blocking(|| self.run.lines.flush_now()).is_err() {
                self.run.lose_the_store();
                return Err(RunError::host("the run's journal cannot be written"));
            }
        }
        let reply = self.live.file(op, handle)?;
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
