//! Making a run's record, in the form in which it is stored.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::value::to_raw_value;

use crate::journal::{Journal, Trace};
use crate::report::Report;
use crate::script::Language;
use crate::store::history::{RunRecord, RunStatus, RunSummary, VERSION, Waiting};
use crate::store::{owner_id, to_line};
use crate::util::text::clip;
use crate::util::units::{BYTES_PER_TOKEN, MIB};

/// Each record of a session would otherwise repeat all of the session's earlier scripts.
const MAX_EARLIER_BYTES: usize = MIB;
const MAX_TOOLS_LISTED: usize = 200;

pub(super) struct Stored {
    pub id: String,
    pub is_done: bool,
    /// A record from before its end may have been stored.
    pub had_live_record: bool,
    pub index_name: String,
    pub summary: Vec<u8>,
    pub whole: Vec<u8>,
}

impl RunRecord {
    pub(crate) fn started(
        id: &str,
        user: Option<&str>,
        at: Timestamp,
        language: Language,
        code: &str,
    ) -> Self {
        let has_substance =
            |line: &&str| !line.is_empty() && !line.starts_with("import ") && !line.starts_with("from ");
        let summary = RunSummary {
            id: id.to_owned(),
            user: user.map(str::to_owned),
            at,
            language,
            status: RunStatus::Running,
            outcome: None,
            waiting: None,
            background: false,
            headline: clip(code.lines().map(str::trim).find(has_substance).unwrap_or(code.trim()), 120)
                .into(),
            duration_ms: 0.0,
            call_count: 0,
            tools: Vec::new(),
            tokens_saved: 0,
        };
        Self {
            version: VERSION,
            summary,
            code: code.to_owned(),
            report: None,
            shown_value: None,
            reply: None,
            has_trace: false,
        }
    }

    /// The record of a run in the record folder, which was written from `at` until `until`.
    pub fn of_trace(trace: &Trace, id: &str, at: Timestamp, until: Timestamp) -> Self {
        let mut report = trace.report();
        let last_call_ms = report.calls.iter().map(|call| call.end_us).max().unwrap_or(0) as f64 / 1000.0;
        // A file that a person named does not say when its run began.
        let duration_ms =
            if until > at { until.duration_since(at).as_secs_f64() * 1000.0 } else { last_call_ms };
        (report.id, report.usage.duration_ms) = (id.to_owned(), duration_ms);
        let mut record = Self::started(id, trace.header.user.as_deref(), at, trace.language(), trace.code())
            .ended(&report);
        record.has_trace = trace.is_finished();
        if !trace.is_finished() {
            record.summary.outcome = Some(super::reading::INTERRUPTED.into());
        }
        record
    }

    fn ended(mut self, report: &Report) -> Self {
        let (usage, summary) = (report.usage, &mut self.summary);
        summary.status = RunStatus::Done;
        summary.outcome =
            Some(report.error.as_ref().map_or_else(|| "ok".to_owned(), |error| error.kind.to_string()));
        summary.duration_ms = usage.duration_ms;
        summary.tokens_saved =
            usage.sandbox_bytes.saturating_sub(usage.model_bytes + self.code.len()) / BYTES_PER_TOKEN;
        summary.count_calls(report);
        self.reply = summary.background.then(|| (report.reply_text(), report.content.clone()));
        (self.report, self.shown_value) = (to_raw_value(report).ok(), report.shown_value.clone());
        self
    }
}

impl RunSummary {
    fn count_calls(&mut self, report: &Report) {
        let tools: BTreeSet<(&str, &str)> =
            report.calls.iter().map(|call| (&*call.server, &*call.tool)).collect();
        self.tools = tools
            .into_iter()
            .take(MAX_TOOLS_LISTED)
            .map(|(server, tool)| format!("{server}.{tool}"))
            .collect();
        self.call_count = report.calls.len();
    }

    pub(super) fn index_name(&self) -> String {
        let owner = self.user.as_ref().map(owner_id).unwrap_or_default();
        format!("{}-{}-{owner}", self.id, if self.background { "b" } else { "f" })
    }
}

impl Stored {
    pub fn finished(
        started: &RunRecord,
        journal: Option<&(Arc<str>, Journal)>,
        report: &Report,
        had_live_record: bool,
    ) -> Self {
        let mut record = started.clone().ended(report);
        let parts = report.trace.as_ref().map_or(&[][..], |trace| &trace.0);
        let outline: Arc<str> = if parts.is_empty() { so_far(journal).into() } else { Arc::default() };
        let kept = match parts {
            [] => vec![&outline],
            [header, earlier @ .., own]
                if earlier.iter().map(|part| part.len()).sum::<usize>() > MAX_EARLIER_BYTES =>
            {
                vec![header, own]
            }
            _ => parts.iter().collect(),
        };
        record.has_trace = !parts.is_empty() && kept.len() == parts.len();
        Self { had_live_record, ..Self::of(&record, &kept.iter().map(|part| &***part).collect::<Vec<_>>()) }
    }

    #[expect(clippy::disallowed_methods, reason = "no script sees a record")]
    pub fn unfinished(
        started: &RunRecord,
        journal: Option<&(Arc<str>, Journal)>,
        waiting: Option<Waiting>,
    ) -> Self {
        let mut record = started.clone();
        let text = so_far(journal);
        let summary = &mut record.summary;
        if let Ok(trace) = Trace::parse_unfinished(&text) {
            summary.count_calls(&trace.report());
        }
        summary.duration_ms = Timestamp::now().duration_since(summary.at).as_secs_f64() * 1000.0;
        summary.status = if waiting.is_some() { RunStatus::Waiting } else { RunStatus::Running };
        summary.waiting = waiting;
        Self::of(&record, &[&text])
    }

    fn of(record: &RunRecord, trace: &[&str]) -> Self {
        let (summary, mut whole) = (&record.summary, to_line(record));
        trace.iter().for_each(|part| whole.extend_from_slice(part.as_bytes()));
        Self {
            id: summary.id.clone(),
            is_done: summary.status == RunStatus::Done,
            had_live_record: false,
            index_name: summary.index_name(),
            summary: to_line(summary),
            whole,
        }
    }

    /// A replica that was paused may store a stale record, which must not replace the final one.
    pub fn name(&self) -> String {
        if self.is_done { self.id.clone() } else { live_name(&self.id) }
    }

    pub fn bytes(&self) -> usize {
        self.summary.len() + self.whole.len()
    }
}

fn so_far(journal: Option<&(Arc<str>, Journal)>) -> String {
    journal.and_then(|(header, journal)| Some(format!("{header}{}", journal.so_far()?))).unwrap_or_default()
}

pub(super) fn live_name(id: &str) -> String {
    format!("{id}.live")
}
