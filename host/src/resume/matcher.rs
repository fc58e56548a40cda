//! Deciding, for each call of a resumed script, whether it is an earlier one, a new one, or in doubt.
//!
//! Invariant: a write is sent only if every earlier write that it might repeat has been matched by
//! another call of this script, or the client has said so of this very call.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::Arc;

use serde_json::{Value, json};

use super::earlier::{EarlierCall, Effect, unsettled};
use crate::journal::Moment;
use crate::report::UnsettledCall;
use crate::store::resume::RecordedCall;
use crate::tool::{Failure, FailureKind};
use crate::util::json;
use crate::world::Target;

/// A server and one of its tools.
type Name = (String, String);

pub(super) struct Matcher {
    calls: BTreeMap<u32, EarlierCall>,
    /// The calls that no call of this script has matched, by tool and fingerprint, in the order in
    /// which they are to be.
    unmatched: HashMap<(Name, String), VecDeque<u32>>,
    /// Those of them that are, or may be, writes that took effect. No set is empty.
    unmatched_writes: BTreeMap<Name, BTreeSet<u32>>,
    /// Those that count as matched only because the client said that a drifted call was done. Which
    /// earlier write it meant is a guess.
    paired: HashMap<Name, Vec<u32>>,
    /// Of each earlier write.
    values: HashMap<u32, Values>,
    /// The servers that this script has sent a new write to. What they said before may no longer hold.
    changed_servers: HashSet<String>,
    /// How many earlier writes it has skipped after sending such a write to their server.
    pub reused_out_of_order: usize,
    /// The failed writes that got the same failure again.
    pub failed_again: Vec<u32>,
    /// The same for those that may have taken effect.
    pub failed_in_doubt: Vec<u32>,
    /// The calls that this script was told are done, with no result to give it.
    pub taken_on_trust: Vec<u32>,
}

pub(super) enum Decision<'a> {
    Reuse {
        ended: Option<Moment>,
        outcome: Result<Arc<Value>, Failure>,
    },
    /// It is new, or else the second making of a call that had no effect.
    Send {
        again: Option<(u32, Option<Moment>)>,
    },
    /// It is the very call whose outcome is unknown.
    Unknown(&'a RecordedCall),
    /// It might repeat `like`. It has a `number` if an earlier try has met it.
    MightRepeat {
        like: &'a EarlierCall,
        number: Option<u32>,
        replaces: Option<u32>,
    },
}

impl Matcher {
    pub fn new(calls: BTreeMap<u32, EarlierCall>) -> Self {
        let (mut unmatched, mut unmatched_writes) =
            (HashMap::<_, VecDeque<_>>::new(), BTreeMap::<_, BTreeSet<_>>::new());
        // Of equal calls, those that did something are matched first, so that none of them is made again.
        let mut ranked: Vec<_> = calls.values().collect();
        ranked.sort_by_key(|earlier| match earlier.effect {
            Effect::Done(_) | Effect::DoneWithLostResult | Effect::DoneByVerdict => 0,
            Effect::Unknown { .. } => 1,
            Effect::None { .. } => 2,
            Effect::Refused => 3,
        });
        for earlier @ EarlierCall { call, .. } in ranked {
            unmatched
                .entry((name(&call.target), call.fingerprint.clone()))
                .or_default()
                .push_back(call.number);
            if earlier.may_have_written() {
                unmatched_writes.entry(name(&call.target)).or_default().insert(call.number);
            }
        }
        let writes = calls.values().filter(|earlier| earlier.may_have_written());
        let values = writes.map(|EarlierCall { call, .. }| {
            (call.number, Values::of(&json::parse(call.arguments.as_bytes()).unwrap_or_default()))
        });
        Self {
            values: values.collect(),
            changed_servers: HashSet::new(),
            reused_out_of_order: 0,
            calls,
            unmatched,
            unmatched_writes,
            paired: HashMap::new(),
            failed_again: Vec::new(),
            failed_in_doubt: Vec::new(),
            taken_on_trust: Vec::new(),
        }
    }

    pub fn has_unmatched_writes(&self) -> bool {
        !self.unmatched_writes.is_empty()
    }

    pub fn unmatched_writes(&self) -> Vec<UnsettledCall> {
        self.unmatched_writes.values().flatten().map(|number| unsettled(&self.calls[number].call)).collect()
    }

    /// Call this for each write that is sent.
    pub fn note_write(&mut self, target: &Target, is_new: bool) {
        // A write that is made again in its old place leaves the script on its old course.
        if is_new || self.unmatched_writes.is_empty() {
            self.changed_servers.insert(target.server.clone());
        }
    }

    pub fn decide(&mut self, target: &Target, fingerprint: &str, arguments: &Value) -> Decision<'_> {
        if target.read_only {
            // The owner may have said so only since.
            self.unmatched_writes.remove(&name(target));
        }
        let same =
            self.unmatched.get_mut(&(name(target), fingerprint.to_owned())).and_then(VecDeque::pop_front);
        let Some(number) = same else { return self.decide_new(target, arguments, None) };
        self.mark_matched(number);
        self.paired
            .get_mut(&name(target))
            .into_iter()
            .for_each(|paired| paired.retain(|&other| other != number));
        if let (Effect::DoneByVerdict, like) = (&self.calls[&number].effect, self.calls[&number].like) {
            self.taken_on_trust.push(number);
            if let Some(like) = like {
                self.mark_matched(like);
                self.paired.entry(name(target)).or_default().push(like);
            }
        }

        let earlier = &self.calls[&number];
        let reuse = |outcome| Decision::Reuse { ended: earlier.ended, outcome };
        let again = Decision::Send { again: Some((number, earlier.ended)) };
        let is_after_a_change = self.changed_servers.contains(&target.server);
        self.reused_out_of_order +=
            usize::from(is_after_a_change && !target.read_only && earlier.may_have_written());
        match &earlier.effect {
            _ if target.read_only && is_after_a_change => again,
            Effect::Done(result) => {
                reuse(json::parse(result.get().as_bytes()).map(Arc::new).map_err(|_| lost_result(target)))
            }
            Effect::DoneByVerdict => reuse(Ok(Arc::new(json!({"content": []})))),
            _ if target.read_only => again,
            Effect::DoneWithLostResult => reuse(Err(lost_result(target))),
            // The tool has answered it, and the script gets that answer again.
            Effect::Unknown { failure: Some(failure) } => {
                self.failed_in_doubt.push(number);
                reuse(as_before(earlier, failure))
            }
            Effect::Unknown { failure: None } => Decision::Unknown(&earlier.call),
            Effect::Refused => self.decide_new(target, arguments, Some(number)),
            // A write that came after the failure may have been its retry, with a newer timestamp.
            Effect::None { since, failure } => {
                let (unmatched, paired) =
                    (self.unmatched_writes.get(&name(target)), self.paired.get(&name(target)));
                let candidates = unmatched
                    .into_iter()
                    .flat_map(|numbers| numbers.iter().rev())
                    .chain(paired.into_iter().flatten());
                match (
                    candidates
                        .filter_map(|number| self.calls.get(number))
                        .find(|later| later.call.order > *since),
                    failure,
                ) {
                    (None, _) => again,
                    (Some(later), Some(failure)) if later.try_number == earlier.try_number => {
                        self.failed_again.push(number);
                        reuse(as_before(earlier, failure))
                    }
                    (Some(like), _) => Decision::MightRepeat { like, number: None, replaces: Some(number) },
                }
            }
        }
    }

    fn decide_new(&self, target: &Target, arguments: &Value, number: Option<u32>) -> Decision<'_> {
        if target.read_only {
            return Decision::Send { again: None };
        }
        match self.unmatched_writes_to(target).next().or_else(|| self.same_values(target, arguments)) {
            Some(like) => Decision::MightRepeat { like, number, replaces: None },
            None => Decision::Send { again: number.map(|number| (number, None)) },
        }
    }

    fn unmatched_writes_to(&self, target: &Target) -> impl Iterator<Item = &EarlierCall> + use<'_> {
        self.unmatched_writes.get(&name(target)).into_iter().flatten().map(|number| &self.calls[number])
    }

    /// A script that is rewritten to use a server's bulk tool passes it the earlier writes' values in
    /// a list. One that is rewritten the other way passes them one by one.
    fn same_values(&self, target: &Target, arguments: &Value) -> Option<&EarlierCall> {
        let same_server = self.unmatched_writes.iter().filter(|((server, _), _)| *server == target.server);
        let mut candidates = same_server.flat_map(|(_, numbers)| numbers).peekable();
        candidates.peek()?;
        let now = Values::of(arguments);
        let number = candidates.find(|number| {
            let earlier = self.values.get(number);
            earlier.is_some_and(|earlier| earlier.is_batched_in(&now) || now.is_batched_in(earlier))
        })?;
        self.calls.get(number)
    }

    fn mark_matched(&mut self, number: u32) {
        let Some(tool) = self.calls.get(&number).map(|earlier| name(&earlier.call.target)) else { return };
        if let Some(numbers) = self.unmatched_writes.get_mut(&tool)
            && numbers.remove(&number)
            && numbers.is_empty()
        {
            self.unmatched_writes.remove(&tool);
        }
    }
}

fn name(target: &Target) -> Name {
    (target.server.clone(), target.tool.clone())
}

/// The strings and numbers in a call's arguments.
#[derive(Default)]
struct Values {
    all: HashSet<String>,
    has_list: bool,
}

impl Values {
    fn of(arguments: &Value) -> Self {
        let (mut found, mut unvisited) = (Self::default(), vec![arguments]);
        while let Some(value) = unvisited.pop() {
            found.has_list |= value.is_array();
            match value {
                Value::String(text) => found.all.extend([text.clone()]),
                Value::Number(number) => found.all.extend([number.to_string()]),
                Value::Array(items) => unvisited.extend(items),
                Value::Object(fields) => unvisited.extend(fields.values()),
                Value::Null | Value::Bool(_) => {}
            }
        }
        found
    }

    fn is_batched_in(&self, batch: &Self) -> bool {
        batch.has_list && !self.all.is_empty() && self.all.is_subset(&batch.all)
    }
}

/// A tool's own failure is a result, which a script can ask to have whole.
fn as_before(earlier: &EarlierCall, failure: &Failure) -> Result<Arc<Value>, Failure> {
    let result = earlier.error_result.as_ref().and_then(|result| json::parse(result.get().as_bytes()).ok());
    result.map(Arc::new).ok_or_else(|| failure.clone())
}

fn lost_result(target: &Target) -> Failure {
    let message = format!(
        "this call to `{}` succeeded in an earlier try and was not sent again, but its result was too large to keep; catch this error, and fetch the data with a read",
        target.name()
    );
    Failure::new(FailureKind::TooLarge, message)
}
