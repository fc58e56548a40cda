//! A world that keeps a run's record, and answers from its earlier tries what it can.
//!
//! Invariant: no write that took effect, or may have, is sent a second time. Where that is in
//! doubt the run ends, in a way that no script can catch.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use serde_json::Value;

use super::log::Log;
use super::matcher::{Decision, Matcher};
use super::notes::Progress;
use super::refusal;
use crate::broker::{Access, BeforeWrite};
use crate::journal::{Moment, Ready, Timeline};
use crate::live::LiveWorld;
use crate::report::RunError;
use crate::store::resume::{Line, RecordedCall};
use crate::tool::{Failure, FailureKind};
use crate::util::json;
use crate::util::sync::lock;
use crate::world::{
    Answer, Call, CallId, FileHandle, FileOp, FileResult, Micros, Question, Reply, Target, Until, Wake, World,
};

/// Before a refusal ends the run, the calls under way get this long, so that they are not left in doubt.
const MAX_WIND_DOWN: Duration = Duration::from_secs(5);
const AT_ONCE: Moment = Moment { order: 0, at: 0 };

pub(super) struct ResumableWorld {
    pub live: LiveWorld,
    pub access: Arc<Access>,
    pub log: Arc<Log>,
    pub progress: Arc<Mutex<Progress>>,
    /// `None` on a first try.
    pub earlier: Option<Earlier>,
    pub calls: LiveCalls,
    pub now: Micros,
}

pub(super) struct Earlier {
    pub matcher: Matcher,
    pub timeline: Timeline,
    /// The furthest that any try's clock got.
    pub last_time: Micros,
    /// Whether the script starts where the earlier one did, on the clock of the same session.
    pub restarts_clock: bool,
    /// Whether the script has seen a time in the past.
    pub has_used_the_clock: bool,
    pub has_caught_up: bool,
}

#[derive(Default)]
pub(super) struct LiveCalls {
    /// With when each ended before, if it is being made again.
    under_way: HashMap<CallId, (RecordedCall, Option<Moment>)>,
    /// For each, where it comes among the earlier answers: 0 if it is new.
    places: BTreeSet<(usize, CallId)>,
    ready: Ready,
}

impl ResumableWorld {
    /// Until the earlier writes are matched the clock stays in the past, since they may hold its times.
    fn is_in_the_past(&self) -> bool {
        self.earlier.as_ref().is_some_and(|earlier| earlier.matcher.has_unmatched_writes())
    }

    async fn send(&mut self, id: CallId, call: Call, recorded: RecordedCall, ended_before: Option<Moment>) {
        let (log, announced) = (self.log.clone(), recorded.clone());
        let before_write: BeforeWrite =
            Box::new(move |target| log.before_write(RecordedCall { target: target.clone(), ..announced }));
        self.calls.under_way.insert(id, (recorded, ended_before));
        self.calls.places.insert((ended_before.map_or(0, |ended| ended.order), id));
        self.live.send(id, call, Some(before_write)).await;
    }

    fn answer_unsent(&mut self, id: CallId, call: &Call, ended: Moment, answer: Answer) {
        self.access.audit_unsent(call, &answer);
        self.calls.ready.insert(id, ended, answer);
    }

    /// Records a live call's answer, and gives the time at which the script is to see it.
    fn settle(&mut self, id: CallId, answer: &Answer, real_time: Micros) -> Micros {
        let Some((recorded, ended_before)) = self.calls.under_way.remove(&id) else { return real_time };
        self.calls.places.remove(&(ended_before.map_or(0, |ended| ended.order), id));
        let ended = match (self.is_in_the_past(), ended_before) {
            (true, Some(ended)) => Moment { at: ended.at.max(self.now), ..ended },
            (true, None) => Moment { order: self.log.next_order(), at: self.now },
            (false, _) => Moment { order: self.log.next_order(), at: real_time },
        };
        self.log.answer(RecordedCall { target: answer.target.clone(), ..recorded }, ended, answer);
        ended.at
    }

    /// The first time that a later try meets real time, its clock makes up for the pause between the tries.
    fn note_catching_up(&mut self, from: Micros, to: Micros) {
        if let Some(earlier) = &mut self.earlier
            && !std::mem::replace(&mut earlier.has_caught_up, true)
            && earlier.has_used_the_clock
        {
            lock(&self.progress).clock_jump = to.saturating_sub(from);
        }
    }

    async fn wind_down(&mut self) {
        let settle_all = async {
            while !self.calls.under_way.is_empty()
                && let Ok(Wake { answer: Some((id, answer)), .. }) =
                    self.live.wait(self.now, Until::Answer { deadline: None }).await
            {
                self.settle(id, &answer, self.now);
                self.calls.ready.insert(id, AT_ONCE, answer);
            }
        };
        tokio::time::timeout(MAX_WIND_DOWN, settle_all).await.ok();
    }

    /// How the wait ended in an earlier try, if it is that ending's turn.
    fn recall_wake(&mut self, until: Until) -> Option<Wake> {
        let Earlier { timeline, matcher, .. } = self.earlier.as_mut()?;
        let LiveCalls { places, ready, .. } = &mut self.calls;
        let has_new_calls = places.first().is_some_and(|(place, _)| *place == 0);
        // Calls that are made again keep their places, so that the script takes its old course.
        let limit = places.range((1, 0)..).next().map_or(usize::MAX, |(place, _)| *place);
        // A jump to an earlier try's time would use up a timeout that is new, for a call that is new.
        let would_time_out = has_new_calls
            && until
                .deadline()
                .is_some_and(|deadline| !timeline.has_timer(deadline) && ready.is_after(deadline));
        if places.is_empty() || matcher.has_unmatched_writes() && !would_time_out {
            timeline.wake(ready, until, limit)
        } else if until.takes_answers() {
            ready.take_next().map(|wake| Wake { at: 0, ..wake })
        } else {
            None
        }
    }
}

#[async_trait]
impl World for ResumableWorld {
    fn begin(&mut self, now: Micros) -> Micros {
        self.now = match &self.earlier {
            Some(earlier) if earlier.restarts_clock => earlier.timeline.begin.unwrap_or(0),
            Some(_) => self.live.begin(now),
            None => {
                let at = self.live.begin(now);
                self.log.push(&Line::Begin { at });
                at
            }
        };
        self.now
    }

    fn read_clock(&mut self, now: Micros) -> Micros {
        let is_in_the_past = self.is_in_the_past();
        self.now = match &mut self.earlier {
            Some(earlier) if is_in_the_past || now <= earlier.last_time => {
                earlier.has_used_the_clock = true;
                earlier.timeline.read_clock(now)
            }
            _ => {
                let at = self.live.read_clock(now);
                self.note_catching_up(now, at);
                if at != now {
                    self.log.push_if_room(&Line::Clock { from: now, at });
                }
                at
            }
        };
        self.now
    }

    async fn start(&mut self, id: CallId, call: Call) -> Result<(), RunError> {
        let fingerprint = json::fingerprint(&call.arguments);
        let Some(Earlier { matcher, .. }) = &mut self.earlier else {
            let recorded = self.log.describe(Target::unresolved(&call), fingerprint, &call.arguments, None);
            self.send(id, call, recorded, None).await;
            return Ok(());
        };
        let target = match self.access.permitted_target(&call).await {
            Ok(target) => target,
            Err(denial) => {
                self.answer_unsent(id, &call, AT_ONCE, denial);
                return Ok(());
            }
        };
        let refusal = match matcher.decide(&target, &fingerprint, &call.arguments) {
            Decision::Reuse { ended, outcome } => {
                self.answer_unsent(
                    id,
                    &call,
                    ended.unwrap_or(AT_ONCE),
                    Answer { target, outcome, reused: true },
                );
                return Ok(());
            }
            Decision::Send { again } => {
                if !target.read_only {
                    matcher.note_write(&target, again.is_none_or(|(_, ended)| ended.is_none()));
                }
                let recorded = self.log.describe(target, fingerprint, &call.arguments, None);
                let recorded = RecordedCall { replaces: again.map(|(number, _)| number), ..recorded };
                self.send(id, call, recorded, again.and_then(|(_, ended)| ended)).await;
                return Ok(());
            }
            Decision::Unknown(earlier) => refusal::unknown(earlier),
            Decision::MightRepeat { like, number, replaces } => {
                let (like, is_unknown) = (like.call.clone(), like.is_unknown() || like.reads_as_a_failure());
                let refused = RecordedCall {
                    replaces,
                    ..self.log.describe(target.clone(), fingerprint, &call.arguments, number)
                };
                let refusal = refusal::might_repeat(&refused, &like, is_unknown);
                self.log.push(&Line::Refused { call: refused, like: like.number });
                refusal
            }
        };
        let denial = Failure::new(FailureKind::Denied, "it could have repeated an earlier write");
        self.answer_unsent(id, &call, AT_ONCE, Answer::failed(target, denial));
        self.wind_down().await;
        Err(refusal)
    }

    async fn wait(&mut self, now: Micros, until: Until) -> Result<Wake, RunError> {
        self.now = now;
        let mut wake = match self.recall_wake(until) {
            Some(wake) => wake,
            None => {
                let began = Instant::now();
                let mut wake = self.live.wait(now, until).await?;
                if !self.is_in_the_past() {
                    self.note_catching_up(now.saturating_add(began.elapsed().as_micros() as Micros), wake.at);
                }
                match (&wake.answer, until.deadline()) {
                    (Some((id, answer)), _) => wake.at = self.settle(*id, answer, wake.at),
                    (None, Some(deadline)) => {
                        if self.is_in_the_past() {
                            wake.at = deadline;
                        }
                        self.log.push_if_room(&Line::Timer {
                            deadline,
                            order: self.log.next_order(),
                            at: wake.at,
                        });
                    }
                    (None, None) => {}
                }
                wake
            }
        };
        wake.at = wake.at.max(now);
        self.now = wake.at;
        Ok(wake)
    }

    fn abandon(&mut self, id: CallId) -> Option<Answer> {
        self.calls.ready.remove(id).or_else(|| {
            let answer = self.live.abandon(id)?;
            self.settle(id, &answer, self.now);
            Some(answer)
        })
    }

    async fn ask(&mut self, question: Question, arguments: Value) -> Result<Reply, RunError> {
        self.live.ask(question, arguments).await
    }

    fn file(&mut self, op: &FileOp, handle: Option<&FileHandle>) -> Result<FileResult, RunError> {
        self.live.file(op, handle)
    }

    fn held_bytes(&self) -> usize {
        self.log.held_bytes()
    }

    fn finish(&mut self) -> Result<(), RunError> {
        let mut progress = lock(&self.progress);
        progress.time = self.now;
        // A session's instance keeps this world, and need not keep the earlier tries' results.
        if let Some(Earlier { matcher, .. }) = self.earlier.take() {
            progress.unmatched_writes = matcher.unmatched_writes();
            progress.reused_out_of_order = matcher.reused_out_of_order;
            progress.failed_again = matcher.failed_again;
            progress.failed_in_doubt = matcher.failed_in_doubt;
            progress.taken_on_trust = matcher.taken_on_trust;
        }
        Ok(())
    }
}
