//! What a run's earlier tries did, as their record tells it.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use crate::journal::{Moment, Timeline};
use crate::report::UnsettledCall;
use crate::store::resume::{Line, Outcome, RecordedCall};
use crate::store::session::VaultEntry;
use crate::tool::{Failure, FailureKind, remarks};
use crate::util::json;
use crate::util::text::clip;
use crate::world::Micros;

const SHOWN_ARGUMENT_BYTES: usize = 200;

#[derive(Default)]
pub(super) struct EarlierTries {
    /// By number.
    pub calls: BTreeMap<u32, EarlierCall>,
    pub timeline: Timeline,
    pub vault: Vec<VaultEntry>,
    /// The furthest that any try's clock got.
    pub last_time: Micros,
    pub last_number: u32,
    pub last_order: usize,
    tries: usize,
}

pub(super) struct EarlierCall {
    pub call: RecordedCall,
    pub effect: Effect,
    /// When its answer came, if one did.
    pub ended: Option<Moment>,
    pub error_result: Option<Box<RawValue>>,
    /// The call for which it was once refused.
    pub like: Option<u32>,
    /// What the client last said of whether it is done.
    verdict: Option<bool>,
    pub try_number: usize,
}

pub(super) enum Effect {
    Done(Box<RawValue>),
    DoneWithLostResult,
    DoneByVerdict,
    /// The failure is the tool's own answer, if it gave one.
    Unknown {
        failure: Option<Failure>,
    },
    /// It had none, as was known from the step `since` on. The failure is one that a script saw.
    None {
        since: usize,
        failure: Option<Failure>,
    },
    /// It was never sent, and nobody has said whether it should be.
    Refused,
}

impl EarlierTries {
    pub fn add(&mut self, line: Line) {
        match line {
            Line::Try => self.tries += 1,
            Line::Begin { at } => self.timeline.begin = Some(at),
            Line::Clock { from, at } => {
                self.timeline.add_clock_step(from, at);
                self.reach(0, at);
            }
            Line::Timer { deadline, order, at } => {
                self.timeline.add_timer(deadline, Moment { order, at });
                self.reach(order, at);
            }
            Line::Call(call) => self.add_call(call, Effect::Unknown { failure: None }, None),
            Line::Refused { call, like } => self.add_call(call, Effect::Refused, Some(like)),
            Line::Answer { number, order, at, outcome, error_result } => {
                self.reach(order, at);
                let Some(earlier) = self.calls.get_mut(&number) else { return };
                (earlier.ended, earlier.error_result) = (Some(Moment { order, at }), error_result);
                earlier.effect = match outcome {
                    Outcome::Done(result) => result.map_or(Effect::DoneWithLostResult, Effect::Done),
                    Outcome::Unknown(failure) => Effect::Unknown { failure },
                    Outcome::NoEffect(failure) => Effect::None {
                        since: order.max(earlier.call.order),
                        failure: Some(failure).filter(|failure| failure.kind != FailureKind::Cancelled),
                    },
                };
            }
            Line::Verdict { number, order, is_done } => {
                self.reach(order, 0);
                let Some(earlier) = self.calls.get_mut(&number) else { return };
                earlier.verdict = Some(is_done);
                earlier.effect = if is_done {
                    Effect::DoneByVerdict
                } else {
                    Effect::None { since: order, failure: None }
                };
            }
            Line::Vault(entries) => self.vault.extend(entries),
            Line::End { at } => self.reach(0, at),
            Line::Closed => {}
        }
    }

    /// Whether a verdict says anything new. Clients repeat theirs, and a repeated one
    /// must not clear a call that has been sent since.
    pub fn is_news(&self, number: u32, is_done: bool) -> Result<bool, String> {
        let Some(earlier) = self.calls.get(&number) else {
            let is_replaced = (1..=self.last_number).contains(&number);
            return if is_replaced { Ok(false) } else { Err(format!("it has no call {number}")) };
        };
        match earlier.effect {
            _ if !is_done && earlier.reads_as_a_failure() => Ok(earlier.verdict.is_none()),
            Effect::Done(_) | Effect::DoneWithLostResult if !is_done => Err(format!(
                "call {number}, to `{}`, succeeded; take it out of `notDone`",
                earlier.call.target.name()
            )),
            Effect::Done(_) | Effect::DoneWithLostResult => Ok(false),
            _ => Ok(earlier.verdict != Some(is_done)),
        }
    }

    /// The writes of which nobody knows whether they took effect.
    pub fn unsettled(&self) -> BTreeMap<u32, UnsettledCall> {
        let unknown =
            self.calls.values().filter(|earlier| earlier.is_unknown() && earlier.may_have_written());
        let mut unsettled: BTreeMap<_, _> =
            unknown.map(|earlier| (earlier.call.number, unsettled(&earlier.call))).collect();
        for earlier in self.calls.values() {
            if let (Effect::DoneByVerdict, Some(like)) = (&earlier.effect, earlier.like) {
                unsettled.remove(&like);
            }
        }
        unsettled
    }

    fn add_call(&mut self, call: RecordedCall, effect: Effect, like: Option<u32>) {
        self.reach(call.order, 0);
        self.last_number = self.last_number.max(call.number);
        if let Some(replaced) = call.replaces {
            self.calls.remove(&replaced);
        }
        self.calls.insert(
            call.number,
            EarlierCall {
                call,
                effect,
                ended: None,
                error_result: None,
                like,
                verdict: None,
                try_number: self.tries,
            },
        );
    }

    fn reach(&mut self, order: usize, at: Micros) {
        self.last_order = self.last_order.max(order);
        self.last_time = self.last_time.max(at);
    }
}

impl EarlierCall {
    pub fn is_unknown(&self) -> bool {
        matches!(self.effect, Effect::Unknown { .. })
    }

    /// Its server did not mark it as one.
    pub fn reads_as_a_failure(&self) -> bool {
        let Effect::Done(result) = &self.effect else { return false };
        json::parse(result.get().as_bytes()).is_ok_and(|result| remarks::reads_as_a_failure(&result))
    }

    pub fn may_have_written(&self) -> bool {
        !self.call.target.read_only && !matches!(self.effect, Effect::None { .. } | Effect::Refused)
    }
}

pub(super) fn unsettled(call: &RecordedCall) -> UnsettledCall {
    UnsettledCall {
        number: call.number,
        server: call.target.server.clone(),
        tool: call.target.tool.clone(),
        arguments: clip(&call.arguments, SHOWN_ARGUMENT_BYTES).into_owned(),
    }
}
