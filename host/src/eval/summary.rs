//! The results of a suite, for programs: JSON by serialising, and JUnit.

use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use serde::Serialize;

#[derive(Serialize)]
pub(crate) struct Summary {
    pub ok: bool,
    pub passed: usize,
    pub failed: usize,
    pub duration_ms: f64,
    pub cases: Vec<CaseResult>,
}

#[derive(Serialize)]
pub(crate) struct CaseResult {
    pub name: String,
    pub ok: bool,
    pub mode: Mode,
    pub failures: Vec<String>,
    pub notes: Vec<String>,
    pub fuel: u64,
    pub calls: usize,
    pub duration_ms: f64,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Mode {
    Replayed,
    /// It has no trace, so it ran with no tools and no real time.
    Deterministic,
    Live,
    /// Its files could not be read, or what it needs is missing.
    Invalid,
}

impl Summary {
    pub(super) fn new(mut cases: Vec<CaseResult>, duration: Duration) -> Self {
        cases.sort_by(|a, b| a.name.cmp(&b.name));
        let failed = cases.iter().filter(|case| !case.ok).count();
        Self {
            ok: failed == 0,
            passed: cases.len() - failed,
            failed,
            duration_ms: duration.as_secs_f64() * 1e3,
            cases,
        }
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
