//! What a case expects of its run, and the words for each way in which a run falls short.

use serde::{Deserialize, Deserializer};
use serde_json::Value;
use wasm_exec::{ErrorKind, Report};

use super::writes::ExpectedWrite;
use crate::util::text::clip;

/// Keeps a failure readable, and a JUnit file small enough for a CI server.
pub(super) const MAX_SHOWN_BYTES: usize = 8 * 1024;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Expectations {
    /// With none, the script must succeed.
    error: Option<ErrorKind>,
    error_contains: Option<String>,
    stdout: Option<String>,
    stdout_contains: Vec<String>,
    #[serde(deserialize_with = "even_if_null")]
    value: Option<Value>,
    /// Each `server.tool`, in the order of the calls.
    calls: Option<Vec<String>>,
    pub writes: Option<Vec<ExpectedWrite>>,
    max_calls: Option<usize>,
    max_fuel: Option<u64>,
}

fn even_if_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

impl Expectations {
    /// Empty if the run met them all.
    pub fn failures(&self, report: &Report) -> Vec<String> {
        if let Some(failure) = self.wrong_ending(report) {
            // Whatever else differs follows from this.
            return vec![failure];
        }
        let mut failures = Vec::new();
        let message = report.error.as_ref().map_or("", |error| &error.message);
        if let Some(part) = self.error_contains.as_ref().filter(|part| !message.contains(*part)) {
            failures
                .push(format!("the error does not contain {part:?}:\n{}", clip(message, MAX_SHOWN_BYTES)));
        }
        if let Some(expected) = &self.stdout {
            let [expected, actual] =
                [expected, &report.stdout].map(|text| text.strip_suffix('\n').unwrap_or(text));
            failures.extend((expected != actual).then(|| diff("stdout differs", expected, actual)));
        }
        for part in self.stdout_contains.iter().filter(|part| !report.stdout.contains(*part)) {
            failures.push(format!(
                "stdout does not contain {part:?}:\n{}",
                clip(&report.stdout, MAX_SHOWN_BYTES)
            ));
        }
        if let Some(expected) = &self.value {
            let actual = crate::util::json::parse(report.value_json().as_bytes()).unwrap_or_default();
            let [expected, actual] = [expected, &actual].map(|value| format!("{:#}", canonical(value)));
            failures.extend((expected != actual).then(|| diff("the value differs", &expected, &actual)));
        }
        let calls: Vec<_> =
            report.calls.iter().map(|call| format!("{}.{}", call.server, call.tool)).collect();
        if let Some(expected) = self.calls.as_ref().filter(|expected| **expected != calls) {
            failures.push(diff("the calls differ", &expected.join("\n"), &calls.join("\n")));
        }
        if let Some(budget) = self.max_calls.filter(|&budget| calls.len() > budget) {
            failures.push(format!(
                "it made {}, and `maxCalls` is {budget}",
                crate::util::units::count(calls.len(), "call")
            ));
        }
        if let Some(budget) = self.max_fuel.filter(|&budget| report.usage.fuel > budget) {
            failures.push(format!("it used {} fuel, and `maxFuel` is {budget}", report.usage.fuel));
        }
        failures
    }

    /// Such a case is about the path that a script takes.
    pub fn is_of_divergence(&self) -> bool {
        self.error == Some(ErrorKind::Divergence)
    }

    pub fn wrong_ending(&self, report: &Report) -> Option<String> {
        let Some(error) = &report.error else {
            return self.error.map(|kind| format!("it succeeded, and was expected to fail with `{kind}`"));
        };
        let ended = format!("`{}`: {}\n{}", error.kind, clip(&error.message, MAX_SHOWN_BYTES), error.excerpt);
        match self.error {
            _ if error.kind == ErrorKind::Divergence && self.error != Some(error.kind) => {
                Some(format!("it departed from its trace: {}", clip(&error.message, MAX_SHOWN_BYTES)))
            }
            Some(kind) if kind == error.kind => None,
            Some(kind) => {
                Some(format!("it was expected to fail with `{kind}`, and failed with {}", ended.trim_end()))
            }
            None => Some(format!("it failed with {}", ended.trim_end())),
        }
    }
}

/// Keys in order, and one spelling of each number: Python's `2.0` is JavaScript's `2`.
pub(super) fn canonical(value: &Value) -> Value {
    let mut value = value.clone();
    value.sort_all_objects();
    crate::util::document::simplify_numbers(&mut value);
    value
}

fn diff(title: &str, expected: &str, actual: &str) -> String {
    let [expected, actual] =
        [expected, actual].map(|text| if text.is_empty() { String::new() } else { format!("{text}\n") });
    format!("{title} (- expected, + actual):\n{}", crate::util::diff::diff(&expected, &actual))
}
