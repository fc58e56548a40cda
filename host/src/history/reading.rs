//! Finding runs in the history. Every method blocks.

use std::io;
use std::time::Duration;

use serde::Deserialize;
use serde_json::value::to_raw_value;

use super::History;
use super::record::live_name;
use crate::report::{Report, RunError};
use crate::store::history::{RunRecord, RunStatus, RunSummary, VERSION};
use crate::store::{Names, owner_id};

pub(super) const INTERRUPTED: &str = "interrupted";
/// Several heartbeats of the largest record.
const MAX_SILENCE: Duration = Duration::from_secs(12);
const DEFAULT_PAGE: usize = 50;
const MAX_PAGE: usize = 500;
const SCANNED_AT_ONCE: usize = 1000;

/// Which runs to list.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct RunFilter {
    /// Only those before this: the `next` of an earlier page.
    pub before: Option<String>,
    /// At most this many. The default is 50, and the most 500.
    pub limit: Option<usize>,
    /// `running`, `waiting`, `done`, `ok`, `failed`, or a kind of error.
    pub status: Option<String>,
    /// Part of the `server.tool` of a call.
    pub tool: Option<String>,
    /// Whose they are.
    pub user: Option<String>,
    /// Words that must each be in its id, headline, language, outcome, user or tools.
    pub query: Option<String>,
}

/// Some runs, newest first.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct RunPage {
    /// Those that the filter lets through.
    pub runs: Vec<RunSummary>,
    /// Where the next page begins, if there may be one.
    pub next: Option<String>,
}

impl RunFilter {
    /// How many runs a page has.
    pub fn page_size(&self) -> usize {
        self.limit.unwrap_or(DEFAULT_PAGE).clamp(1, MAX_PAGE)
    }

    /// Whether a run passes, wherever it is in the order.
    pub fn matches(&self, run: &RunSummary) -> bool {
        let has_status = |wanted: &str| match (wanted, run.outcome.as_deref()) {
            ("running", _) => run.status == RunStatus::Running,
            ("waiting", _) => run.status == RunStatus::Waiting,
            ("done", outcome) => outcome.is_some(),
            ("failed", outcome) => outcome.is_some_and(|outcome| outcome != "ok"),
            (wanted, outcome) => outcome == Some(wanted),
        };
        let has_part = |text: &str, part: &str| text.to_lowercase().contains(&part.to_lowercase());
        let has_word = |word: &str| {
            let texts = [&run.id, &run.headline].into_iter().chain(&run.user).chain(&run.tools);
            has_status(&word.to_lowercase())
                || has_part(&run.language.to_string(), word)
                || texts.into_iter().any(|text| has_part(text, word))
        };
        self.status.as_deref().is_none_or(has_status)
            && self.tool.as_ref().is_none_or(|part| run.tools.iter().any(|tool| has_part(tool, part)))
            && (self.user.is_none() || self.user == run.user)
            && self.query.iter().flat_map(|query| query.split_whitespace().take(16)).all(has_word)
    }
}

impl History {
    pub fn list(&self, filter: &RunFilter) -> io::Result<RunPage> {
        self.store_what_is_due(Duration::ZERO)?;
        let (suffix, page_size) =
            (filter.user.as_ref().map(owner_id).unwrap_or_default(), filter.page_size());
        let (mut runs, mut before, mut limit) = (Vec::new(), filter.before.clone(), page_size + 1);
        loop {
            let names = Names {
                suffix: &suffix,
                before: before.as_deref(),
                descending: true,
                limit: Some(limit),
                ..Names::default()
            };
            let listed = self.index.list(names)?;
            let last = listed.get(limit - 1).map(|item| item.name.clone());
            for (item, bytes) in self.index.read(listed)? {
                let Ok(mut run) = serde_json::from_slice::<RunSummary>(&bytes) else { continue };
                if run.status == RunStatus::Running && item.age > MAX_SILENCE {
                    run = self.find(&run.id)?.map_or(run, |(record, _)| record.summary);
                }
                if filter.matches(&run) {
                    if runs.len() == page_size {
                        return Ok(RunPage {
                            next: runs.last().map(|run: &RunSummary| run.id.clone()),
                            runs,
                        });
                    }
                    runs.push(run);
                }
            }
            if last.is_none() {
                return Ok(RunPage { runs, next: None });
            }
            (before, limit) = (last, SCANNED_AT_ONCE);
        }
    }

    /// With the text of its trace.
    pub fn get(&self, id: &str) -> io::Result<Option<(RunRecord, String)>> {
        self.store_what_is_due(Duration::ZERO)?;
        self.find(id)
    }

    pub fn is_done(&self, id: &str) -> io::Result<bool> {
        Ok(self
            .runs
            .list(Names { prefix: id, limit: Some(1), ..Names::default() })?
            .iter()
            .any(|item| item.name == id))
    }

    fn find(&self, id: &str) -> io::Result<Option<(RunRecord, String)>> {
        if !id.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return Ok(None);
        }
        let (live, done) = (live_name(id), || self.runs.get(id));
        // The final record is looked for again, since it may have replaced the live one in between.
        let Some(bytes) = done()
            .transpose()
            .or_else(|| self.runs.get(&live).transpose())
            .or_else(|| done().transpose())
            .transpose()?
        else {
            return Ok(None);
        };
        let text = String::from_utf8_lossy(&bytes);
        let (first, trace) = text.split_once('\n').unwrap_or_default();
        let Some(mut record) =
            serde_json::from_str::<RunRecord>(first).ok().filter(|record| record.version == VERSION)
        else {
            return Ok(None);
        };
        if record.summary.status == RunStatus::Running && !record.summary.background {
            let listed = self.runs.list(Names { prefix: &live, limit: Some(1), ..Names::default() })?;
            if listed.iter().any(|item| item.age > MAX_SILENCE) {
                let message = "the server stopped during this run. Its last calls may be missing here; `resume` with its id knows every write";
                let report = Report { error: Some(RunError::host(message)), ..Report::default() };
                (record.summary.status, record.summary.outcome) = (RunStatus::Done, Some(INTERRUPTED.into()));
                record.report = to_raw_value(&report).ok();
            }
        }
        Ok(Some((record, trace.to_owned())))
    }
}
