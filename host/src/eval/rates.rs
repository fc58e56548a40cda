//! Pass rates. An inconclusive result counts neither way.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{CaseResult, Outcome};

const REPORTED_K: [usize; 9] = [1, 2, 3, 4, 5, 10, 20, 50, 100];

#[derive(Serialize)]
pub(crate) struct Tally {
    pub passed: usize,
    pub failed: usize,
    pub inconclusive: usize,
    /// `None` if nothing was conclusive.
    pub pass_rate: Option<f64>,
}

impl Tally {
    pub(super) fn of<'a>(results: impl Iterator<Item = &'a CaseResult> + Clone) -> Self {
        let [passed, failed, inconclusive] = [Outcome::Pass, Outcome::Fail, Outcome::Inconclusive]
            .map(|outcome| results.clone().filter(|result| result.outcome == outcome).count());
        Self {
            passed,
            failed,
            inconclusive,
            pass_rate: (passed + failed > 0).then(|| passed as f64 / (passed + failed) as f64),
        }
    }

    /// It is inconclusive if the results that are could tip it either way.
    pub fn reaches(&self, rate: f64) -> Outcome {
        let total = self.passed + self.failed + self.inconclusive;
        let is_enough = |passed: usize| total == 0 || passed as f64 / total as f64 >= rate;
        match (is_enough(self.passed), is_enough(self.passed + self.inconclusive)) {
            (true, _) => Outcome::Pass,
            (false, true) => Outcome::Inconclusive,
            (false, false) => Outcome::Fail,
        }
    }

    /// The chance that `k` attempts, drawn from these without replacement, hold a pass.
    fn pass_at(&self, k: usize) -> f64 {
        let fails_again =
            |drawn| self.failed.saturating_sub(drawn) as f64 / (self.passed + self.failed - drawn) as f64;
        1.0 - (0..k).map(fails_again).product::<f64>()
    }
}

/// The mean over the cases that have a conclusive attempt, for each `k` that all of those have attempts for.
pub(super) fn pass_at_k(cases: &BTreeMap<String, Tally>) -> BTreeMap<usize, f64> {
    let cases: Vec<&Tally> = cases.values().filter(|case| case.pass_rate.is_some()).collect();
    let most = cases.iter().map(|case| case.passed + case.failed).min().unwrap_or(0);
    let mean = |k| cases.iter().map(|case| case.pass_at(k)).sum::<f64>() / cases.len() as f64;
    REPORTED_K.into_iter().filter(|&k| k <= most).map(|k| (k, mean(k))).collect()
}
