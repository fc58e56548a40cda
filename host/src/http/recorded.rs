//! The runs in the record folder, which other servers may be writing to. Every function blocks.

use std::collections::HashMap;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::SystemTime;

use jiff::{Timestamp, civil, tz};
use wasm_exec::{Executor, RunFilter, RunRecord, RunStatus, RunSummary, Trace};

use crate::util::sync::lock;

/// A larger trace is left out: showing it would hold it all in memory.
const MAX_TRACE_BYTES: u64 = 64 << 20;
const MAX_REMEMBERED: usize = 50_000;

#[derive(Default)]
pub(super) struct Recorded {
    /// Each version of a file is read once. `None` for one that is not a trace.
    seen: Mutex<HashMap<Version, Option<RunSummary>>>,
}

/// A file's path, when it was last written, and its length.
type Version = (PathBuf, SystemTime, u64);

/// A file whose name is `START-ID`, or any other.
struct Named {
    id: String,
    started: Timestamp,
    path: PathBuf,
}

/// A run's id starts with its time, unless an earlier release or a person named its trace.
pub(super) fn place_in_order(id: &str, at: Timestamp) -> String {
    let time =
        id.get(..11).filter(|_| id.len() == 20).and_then(|digits| i64::from_str_radix(digits, 16).ok());
    if time.is_some() { id.to_owned() } else { format!("{:011x}{id}", at.as_millisecond()) }
}

impl Recorded {
    /// One more than a page, if there are so many.
    pub fn list(&self, executor: &Executor, filter: &RunFilter) -> Vec<RunSummary> {
        let mut files: Vec<_> =
            files(executor).map(|file| (place_in_order(&file.id, file.started), file)).collect();
        files.retain(|(place, _)| filter.before.as_ref().is_none_or(|before| place < before));
        files.sort_by(|(one, _), (other, _)| other.cmp(one));
        let runs = files.iter().filter_map(|(_, file)| self.summary(file));
        runs.filter(|run| executor.may_see(run.user.as_deref()) && filter.matches(run))
            .filter(|run| !is_only_paused(executor, run))
            .take(filter.page_size() + 1)
            .collect()
    }

    /// Only a run that is listed can be loaded, so a name from a request never becomes a path.
    pub fn load(&self, executor: &Executor, id: &str) -> Option<(RunRecord, String)> {
        let file = files(executor).find(|file| file.id == id)?;
        let (record, text) =
            read(&file).filter(|(record, _)| executor.may_see(record.summary.user.as_deref()))?;
        Some((record, Trace::read(&file.path).map_or(text, |whole| whole.text().to_string())))
    }

    fn summary(&self, file: &Named) -> Option<RunSummary> {
        let found = file.path.metadata().ok()?;
        let version = (file.path.clone(), found.modified().ok()?, found.len());
        if let Some(known) = lock(&self.seen).get(&version) {
            return known.clone();
        }
        let summary = read(file).map(|(record, _)| record.summary);
        let mut seen = lock(&self.seen);
        if seen.len() >= MAX_REMEMBERED {
            seen.clear();
        }
        if summary.as_ref().is_none_or(|run| run.status == RunStatus::Done) {
            seen.insert(version, summary.clone());
        }
        summary
    }
}

/// A background run that waits leaves a trace like that of one that was killed. The history knows which.
fn is_only_paused(executor: &Executor, run: &RunSummary) -> bool {
    let known = || tokio::runtime::Handle::current().block_on(executor.run_record(&run.id));
    run.outcome.as_deref() == Some("interrupted") && known().is_ok_and(|known| known.is_some())
}

fn files(executor: &Executor) -> impl Iterator<Item = Named> {
    executor.record_folder().into_iter().flat_map(std::fs::read_dir).flatten().flatten().filter_map(|entry| {
        let path = entry.path();
        let stem = path.file_stem()?.to_str()?;
        let named = stem.split_once("Z-").and_then(|(start, id)| {
            Some((tz::Offset::UTC.to_timestamp(start.parse::<civil::DateTime>().ok()?).ok()?, id))
        });
        let (started, id) =
            named.or_else(|| Some((entry.metadata().ok()?.modified().ok()?.try_into().ok()?, stem)))?;
        Some(Named { id: id.to_owned(), started, path })
    })
}

/// A trace does not hold wall time. That is taken from its file.
fn read(file: &Named) -> Option<(RunRecord, String)> {
    let found =
        file.path.metadata().ok().filter(|found| found.is_file() && found.len() <= MAX_TRACE_BYTES)?;
    // Its writer has it locked. Asked first, since a run that ends meanwhile has its whole trace.
    let is_being_written = File::open(&file.path).ok()?.try_lock_shared().is_err();
    let text = String::from_utf8_lossy(&std::fs::read(&file.path).ok()?).into_owned();
    let trace = Trace::parse(&text).or_else(|_| Trace::parse_unfinished(&text)).ok()?;
    let mut record =
        RunRecord::of_trace(&trace, &file.id, file.started, found.modified().ok()?.try_into().ok()?);
    if is_being_written && !trace.is_finished() {
        (record.summary.status, record.summary.outcome, record.report) = (RunStatus::Running, None, None);
    }
    Some((record, text))
}
