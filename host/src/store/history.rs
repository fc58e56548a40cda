//! The record of a run, for those who look at it later. It is a cache.
//!
//! `Area::RunIndex` has a [`RunSummary`] for each run. `Area::Runs` has a line of [`RunRecord`] and
//! then the trace, under the run's id once it is over, and until then under `ID.live`.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::script::Language;

pub(crate) const VERSION: u32 = 1;

/// A run as it is listed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunSummary {
    /// Later runs have greater ids.
    pub id: String,
    /// Whose it is, on a server that has users.
    pub user: Option<String>,
    /// When it was asked for.
    pub at: Timestamp,
    /// Its script's language.
    pub language: Language,
    /// How far it has got.
    pub status: RunStatus,
    /// Once it is done: `ok`, the kind of error, or `interrupted` if its server stopped.
    pub outcome: Option<String>,
    /// What it waits for.
    pub waiting: Option<Waiting>,
    /// Whether it was asked for with `background`.
    pub background: bool,
    /// Its script's first line of substance.
    pub headline: String,
    /// Wall time so far.
    pub duration_ms: f64,
    /// The calls that it has made.
    pub call_count: usize,
    /// Each `server.tool` that it has called.
    pub tools: Vec<String>,
    /// An estimate: what stayed in the sandbox, less the script and its reply.
    pub tokens_saved: usize,
}

/// How far a run has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RunStatus {
    /// It is under way, or in the queue.
    Running,
    /// It sleeps or waits for a person, and holds no instance.
    Waiting,
    /// It is over, well or badly.
    Done,
}

/// What a background run waits for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Waiting {
    /// The `server.tool` whose call needs approval, if any.
    pub approval: Option<String>,
    /// When it wakes by itself: the end of its sleep, or its deadline.
    pub until: Timestamp,
}

/// All that is kept of a run but its trace.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunRecord {
    pub(crate) version: u32,
    /// As it is listed.
    pub summary: RunSummary,
    /// Its script.
    pub code: String,
    /// Once it is done, its [`Report`](crate::Report) as JSON.
    pub report: Option<Box<RawValue>>,
    /// Its value as a reader should see it.
    pub shown_value: Option<String>,
    /// For a background run that is done, the text and the blocks of its reply to a model.
    pub reply: Option<(String, Vec<Value>)>,
    /// Whether the trace beside it can be replayed. One that cannot still shows the calls.
    pub has_trace: bool,
}
