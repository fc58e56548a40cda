//! Which writes a script may make, and whether it has made them all.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::expect::canonical;
use super::order;
use super::recording::{Exchange, Recording, json_body};
use crate::util::diff::{diff, request};
use crate::util::units::count;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ExpectedWrite {
    pub tool: String,
    #[serde(default)]
    arguments: Map<String, Value>,
}

#[derive(Clone)]
pub(super) enum Writes {
    AsRecorded,
    Expected(Vec<ExpectedWrite>),
    /// Something else judges them.
    Any,
}

impl ExpectedWrite {
    pub fn matches(&self, call: &Exchange) -> bool {
        let has_argument = |(key, expected): (&String, &Value)| {
            let as_json = || {
                let (sent, given) = (json_body(&call.arguments)?, json!({"url": "", "body": expected}));
                Some(json_body(&given).map_or_else(|| fits(&sent, expected), |given| given == sent))
            };
            call.arguments.get(key).is_some_and(|actual| fits(actual, expected))
                || key == "body" && as_json() == Some(true)
        };
        self.tool == call.name() && self.arguments.iter().all(has_argument)
    }

    fn shown(&self) -> String {
        request(&self.tool, &Value::Object(self.arguments.clone()))
    }
}

fn has_fields(actual: &Value, expected: &Map<String, Value>) -> bool {
    actual.is_object()
        && expected.iter().all(|(key, part)| actual.get(key).is_some_and(|actual| fits(actual, part)))
}

fn fits(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (_, Value::Object(fields)) => has_fields(actual, fields),
        (Value::Array(items), Value::Array(parts)) => {
            items.len() == parts.len() && items.iter().zip(parts).all(|(item, part)| fits(item, part))
        }
        (Value::Number(_), Value::Number(_)) => canonical(actual) == canonical(expected),
        _ => actual == expected,
    }
}

impl Writes {
    /// Why a script must not make this write, which it has made `times` before.
    pub fn objection(&self, call: &Exchange, times: usize, recording: &Recording) -> Option<String> {
        let recorded = recording.same_as(call, &Default::default());
        match self {
            Self::AsRecorded if times >= recorded.len() => {
                let nearest =
                    recording.writes().filter(|other| other.name() == call.name()).map(Exchange::shown);
                Some(format!(
                    "it departed from its trace, which has no {} write (- the nearest, + the script's). `expect.writes` and `readOnlyTools` allow more:\n{}",
                    if recorded.is_empty() { "such" } else { "further such" },
                    diff_to_nearest(nearest, call)
                ))
            }
            Self::Expected(_) if recorded.get(times).is_some_and(|same| same.is_refused) => None,
            Self::Expected(expected) if !expected.iter().any(|write| write.matches(call)) => {
                Some(unexpected(expected, call))
            }
            _ => None,
        }
    }

    /// Why the last of these must not be sent, though each is expected.
    pub fn excess(&self, sent: &[Exchange]) -> Option<String> {
        let (Self::Expected(expected), Some(last)) = (self, sent.last()) else { return None };
        pair(expected, &sent.iter().collect::<Vec<_>>()).contains(&None).then(|| unexpected(expected, last))
    }

    /// Why the recorded writes, all made, may still not have had the recorded effect.
    pub fn doubt(&self, calls: &[Exchange], recording: &Recording) -> Option<String> {
        let is_as_recorded = matches!(self, Self::AsRecorded) && self.failures(calls, recording).is_empty();
        let [first, second] = is_as_recorded.then(|| order::swapped(calls, recording))??;
        Some(format!(
            "it made {} before {}, unlike the recording; if their order does not matter, list them in `expect.writes`",
            first.in_brief(),
            second.in_brief()
        ))
    }

    /// For a script that has run to its end.
    pub fn failures(&self, calls: &[Exchange], recording: &Recording) -> Vec<String> {
        let made: Vec<&Exchange> = calls.iter().filter(|call| call.is_effect()).collect();
        let (missing, extra, title): (Vec<String>, _, _) = match self {
            Self::Any => return Vec::new(),
            Self::AsRecorded => {
                let mut times = HashMap::<String, isize>::new();
                made.iter().for_each(|call| *times.entry(call.key()).or_default() += 1);
                let is_missing = |write: &&Exchange| {
                    *times.entry(write.key()).and_modify(|times| *times -= 1).or_insert(-1) < 0
                };
                (
                    recording.writes().filter(is_missing).map(Exchange::shown).collect(),
                    None,
                    "it departed from its trace, and left out",
                )
            }
            Self::Expected(expected) => {
                let paired = pair(expected, &made);
                let extra = made.iter().zip(&paired).find(|(_, paired)| paired.is_none());
                let missing = (0..expected.len()).filter(|position| !paired.contains(&Some(*position)));
                (
                    missing.map(|position| expected[position].shown()).collect(),
                    extra.map(|(call, _)| unexpected(expected, call)),
                    "of `expect.writes`, it left out",
                )
            }
        };
        let left_out = missing.first().map(|first| {
            format!("{title} {}; the first is:\n{}", count(missing.len(), "write"), diff(first, ""))
        });
        extra.into_iter().chain(left_out).collect()
    }
}

fn unexpected(expected: &[ExpectedWrite], call: &Exchange) -> String {
    if expected.iter().any(|write| write.matches(call)) {
        return format!(
            "it made a write more often than `expect.writes` has it:\n{}",
            diff("", &call.shown())
        );
    }
    let nearest = expected.iter().filter(|write| write.tool == call.name()).map(ExpectedWrite::shown);
    format!(
        "it made a write that is not in `expect.writes` (- the nearest, + the script's). A tool that changes nothing belongs in `readOnlyTools`:\n{}",
        diff_to_nearest(nearest, call)
    )
}

fn diff_to_nearest(others: impl Iterator<Item = String>, call: &Exchange) -> String {
    let shown = call.shown();
    let shared_lines =
        |other: &String| other.lines().zip(shown.lines()).filter(|(one, other)| one == other).count();
    diff(&others.max_by_key(shared_lines).unwrap_or_default(), &shown)
}

/// For each call, the expected write that it stands for. As many as can be are paired, so that a loose
/// expectation does not take the only call that fits a strict one.
fn pair(expected: &[ExpectedWrite], made: &[&Exchange]) -> Vec<Option<usize>> {
    let fitting: Vec<Vec<usize>> = expected
        .iter()
        .map(|write| (0..made.len()).filter(|&call| write.matches(made[call])).collect())
        .collect();
    let mut paired = vec![None; made.len()];
    for write in 0..expected.len() {
        find_call(write, &fitting, &mut paired, &mut vec![false; made.len()]);
    }
    paired
}

fn find_call(write: usize, fitting: &[Vec<usize>], paired: &mut [Option<usize>], tried: &mut [bool]) -> bool {
    let free = fitting[write].iter().copied().find(|&call| paired[call].is_none());
    let found = free.or_else(|| {
        fitting[write].iter().copied().find(|&call| {
            !std::mem::replace(&mut tried[call], true)
                && paired[call].is_some_and(|other| find_call(other, fitting, paired, tried))
        })
    });
    found.inspect(|&call| paired[call] = Some(write)).is_some()
}
