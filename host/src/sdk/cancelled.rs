//! Cancelled runs that can be resumed. An application that cancels often has no way left to read the report.

use std::collections::VecDeque;
use std::sync::Mutex;

use serde_json::{Value, json};
use wasm_exec::{CancellationToken, Report};

use crate::util::sync::lock;

/// No more resume records than this are kept either.
const MAX_KEPT: usize = 256;

#[derive(Default)]
pub(super) struct Cancelled(Mutex<VecDeque<Value>>);

impl Cancelled {
    pub fn note(&self, report: &Report, cancel: &CancellationToken) {
        if report.resume.is_none() || !cancel.is_cancelled() {
            return;
        }
        let mut runs = lock(&self.0);
        if runs.len() == MAX_KEPT {
            runs.pop_front();
        }
        runs.push_back(
            json!({"resume": report.resume, "text": report.epilogue(), "unsettled": report.unsettled}),
        );
    }

    pub fn take(&self) -> VecDeque<Value> {
        std::mem::take(&mut lock(&self.0))
    }
}
