//! The calls in a trace, whole.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::Trace;
use crate::report::CallRecord;
use crate::store::trace::Event;
use crate::tool::result::refuse_error;
use crate::tool::{Failure, FailureKind};
use crate::util::json;
use crate::world::{Answer, Call, Target};

const SHOWN_ARGUMENT_BYTES: usize = 200;

/// One call, with all that was sent and received.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RecordedCall {
    /// As a report lists it.
    #[serde(flatten)]
    pub record: CallRecord,
    /// Whether its tool was known to change nothing.
    pub read_only: bool,
    /// The trace ends before its answer.
    pub unanswered: bool,
    /// As the script wrote them.
    pub arguments: Arc<Value>,
    /// The whole MCP result, if one came.
    pub result: Option<Arc<Value>>,
    /// What came in its place, if none did.
    #[serde(skip)]
    pub failure: Option<Failure>,
    /// Why it failed, if it did.
    pub message: Option<String>,
}

impl Trace {
    /// The calls of the recorded script, in the order in which it made them.
    pub fn calls(&self) -> Vec<RecordedCall> {
        let (mut calls, mut made, mut now) = (BTreeMap::new(), BTreeMap::new(), 0);
        for event in &self.last().events {
            now = event.time().unwrap_or(now);
            match event {
                Event::Call { id, call } => drop(made.insert(*id, (call, now))),
                Event::Answer { id, answer, .. } | Event::Abandon { id, answer } => {
                    calls.extend(
                        made.remove(id)
                            .map(|(call, start)| (*id, describe(call, answer.clone().into(), start, now))),
                    );
                }
                _ => {}
            }
        }
        let reads: HashSet<_> = calls
            .values()
            .filter(|call| call.read_only && !made.is_empty())
            .map(|call| format!("{}.{}", call.record.server, call.record.tool))
            .collect();
        for (id, (call, start)) in made {
            let failure = Failure::new(FailureKind::Cancelled, "no answer had come").with_unknown_outcome();
            // Only an answer says what a call's tool is, so another call's has to.
            let mut target = Target::unresolved(call);
            target.read_only = reads.contains(&target.name());
            calls.insert(
                id,
                RecordedCall {
                    unanswered: true,
                    ..describe(call, Answer::failed(target, failure), start, now)
                },
            );
        }
        calls.into_values().collect()
    }
}

fn describe(
    call: &Call,
    Answer { target, outcome, reused }: Answer,
    start_us: u64,
    end_us: u64,
) -> RecordedCall {
    let failure =
        outcome.as_ref().map_or_else(|failure| Some(failure.clone()), |result| refuse_error(result).err());
    let record = CallRecord {
        server: target.server,
        tool: target.tool,
        ok: failure.is_none(),
        error: failure.as_ref().map(|failure| failure.kind.as_str()),
        outcome_unknown: failure.as_ref().is_some_and(|failure| failure.outcome_unknown),
        reused,
        start_us,
        end_us,
        arguments: json::abridge(&call.arguments, SHOWN_ARGUMENT_BYTES),
        was_resolved: target.returns.is_some(),
        read_only: target.read_only,
        failed_in_doubt: false,
        result: String::new(),
    };
    let message = failure.map(|failure| failure.message);
    RecordedCall {
        record,
        read_only: target.read_only,
        unanswered: false,
        arguments: call.arguments.clone(),
        failure: outcome.as_ref().err().cloned(),
        result: outcome.ok(),
        message,
    }
}
