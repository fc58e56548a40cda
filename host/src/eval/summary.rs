//! The results of a suite, for programs: JSON by serialising, and JUnit.

use std::collections::BTreeMap;
use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use serde::Serialize;
use wasm_exec::Report;

use super::rates::{Tally, pass_at_k};

#[derive(Serialize)]
pub(crate) struct Summary {
    pub ok: bool,
    pub outcome: Outcome,
    #[serde(flatten)]
    pub tally: Tally,
    /// With attempts, the tally of each case.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub by_case: BTreeMap<String, Tally>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub pass_at_k: BTreeMap<usize, f64>,
    pub duration_ms: f64,
    pub cases: Vec<CaseResult>,
}

#[derive(Serialize)]
pub(crate) struct CaseResult {
    /// The case's, or the attempt's path.
    pub name: String,
    pub case: String,
    pub ok: bool,
    pub outcome: Outcome,
    pub mode: Mode,
    pub failures: Vec<String>,
    /// Why it is inconclusive.
    pub unanswered: Option<String>,
    pub notes: Vec<String>,
    pub fuel: u64,
    pub calls: usize,
    pub duration_ms: f64,
}

#[derive(PartialEq)]
pub(super) enum Verdict {
    Pass,
    Fail(Vec<String>),
    Inconclusive(String),
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Outcome {
    Pass,
    Fail,
    Inconclusive,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Mode {
    Replayed,
    /// It has no trace, so it ran with no tools and no real time.
    Deterministic,
    Live,
    /// It is an agent's traces, and was not run again.
    Recorded,
    /// Its files could not be read, or what it needs is missing.
    Invalid,
}

impl CaseResult {
    pub(super) fn new(
        name: String,
        case: String,
        verdict: Verdict,
        mode: Mode,
        report: Report,
        duration: Duration,
    ) -> Self {
        let (outcome, failures, unanswered) = match verdict {
            Verdict::Pass => (Outcome::Pass, Vec::new(), None),
            Verdict::Fail(failures) => (Outcome::Fail, failures, None),
            Verdict::Inconclusive(reason) => (Outcome::Inconclusive, Vec::new(), Some(reason)),
        };
        let (ok, duration_ms) = (outcome == Outcome::Pass, duration.as_secs_f64() * 1e3);
        let Report { usage, calls, notes, .. } = report;
        Self {
            name,
            case,
            ok,
            outcome,
            mode,
            failures,
            unanswered,
            notes,
            fuel: usage.fuel,
            calls: calls.len(),
            duration_ms,
        }
    }
}

impl Summary {
    /// A case that is invalid fails the whole, whatever `min_pass` is.
    pub fn new(mut cases: Vec<CaseResult>, min_pass: f64, duration: Duration) -> Self {
        cases.sort_by(|a, b| (&a.case, &a.name).cmp(&(&b.case, &b.name)));
        let attempts =
            cases.chunk_by(|a, b| a.case == b.case).filter(|results| results[0].name != results[0].case);
        let by_case = attempts.map(|results| (results[0].case.clone(), Tally::of(results.iter()))).collect();
        let tally = Tally::of(cases.iter());
        let outcome = if cases.iter().any(|case| case.mode == Mode::Invalid) {
            Outcome::Fail
        } else {
            tally.reaches(min_pass)
        };
        let (ok, duration_ms) = (outcome == Outcome::Pass, duration.as_secs_f64() * 1e3);
        Self { ok, outcome, tally, pass_at_k: pass_at_k(&by_case), by_case, duration_ms, cases }
    }

    pub fn to_junit(&self, suite_name: &str) -> anyhow::Result<String> {
        let mut suite = TestSuite::new(suite_name);
        suite.set_time(Duration::from_secs_f64(self.duration_ms / 1e3));
        for case in &self.cases {
            let mut status = TestCaseStatus::success();
            if let Some(first) = case.failures.first() {
                let kind =
                    if case.mode == Mode::Invalid { NonSuccessKind::Error } else { NonSuccessKind::Failure };
                status = TestCaseStatus::non_success(kind);
                status.set_message(first.lines().next().unwrap_or_default().trim_end_matches(':'));
                status.set_description(case.failures.join("\n\n"));
            } else if let Some(reason) = &case.unanswered {
                status = TestCaseStatus::skipped();
                status.set_message(format!("inconclusive: {reason}"));
            }
            let mut test = TestCase::new(&case.name, status);
            test.set_classname(suite_name).set_time(Duration::from_secs_f64(case.duration_ms / 1e3));
            test.add_properties([
                ("fuel", case.fuel.to_string().as_str()),
                ("calls", case.calls.to_string().as_str()),
            ]);
            suite.add_test_case(test);
        }
        let mut report = quick_junit::Report::new("wasm-exec eval");
        report.add_test_suite(suite);
        // XML cannot hold these two at all, and the library lets them through.
        Ok(report.to_string()?.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}"))
    }
}
