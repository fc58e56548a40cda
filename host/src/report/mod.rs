//! What a run did. `wasm-exec run --json` prints this.

mod json;
mod text;

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The outcome of a run, whether or not the script succeeded.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Whether the script ran to its end. If not, `error` says why.
    pub ok: bool,
    /// What the script printed.
    pub stdout: String,
    /// What the script printed as warnings and errors.
    pub stderr: String,
    /// The top-level `return`, or else the last expression. One of over 300,000 parts would take a
    /// hundred times its size to parse, so it is a string here: see [`Report::value_json`].
    pub value: Value,
    pub(crate) value_is_unparsed: bool,
    /// Whether the middle of `stdout`, `stderr` or `value` was cut to fit the output limit.
    pub truncated: bool,
    /// Why the run failed.
    pub error: Option<RunError>,
    /// Every upstream request, in the order in which the script made them.
    pub calls: Vec<CallRecord>,
    /// What the run spent.
    pub usage: Usage,
    /// The source of `Math.random` and `random`. Secrets follow from it only if the request fixed it.
    pub seed: u64,
    /// When the run's clock started, in RFC 3339.
    pub now: String,
    /// MCP content blocks, such as images, that the script emitted or returned.
    pub content: Vec<Value>,
    /// What the script left in its working directory. In a session, what this execution wrote.
    pub files: Vec<KeptFile>,
    /// Pass this to [`Request::resume`](crate::Request::resume) to retry without repeating calls.
    pub resume: Option<String>,
    /// The writes of which nobody knows whether they took effect. A resume stops at each, until it
    /// is told by [`Request::done`](crate::Request::done) or [`Request::not_done`](crate::Request::not_done).
    pub unsettled: Vec<UnsettledCall>,
    /// Things the script's author should know, such as where to find output that was cut.
    pub notes: Vec<String>,
    /// Names the run in the audit log and the record folder.
    pub id: String,
    /// The id of its first try, which is its own unless it was resumed.
    pub first_id: String,
    /// The value as a reader should see it, if at all: a `return`, or the last expression of a
    /// script that printed nothing. Blocks that went into `content` are left out.
    pub shown_value: Option<String>,
    /// Whether the value came from `return`.
    pub returned: bool,
    /// The whole trace, if the request asked to keep it and it was small enough.
    pub trace: Option<TraceText>,
}

/// A write that was sent, and that nothing proves to have taken effect or not.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct UnsettledCall {
    /// Names it in all the tries of its run.
    pub number: u32,
    /// The server's name.
    pub server: String,
    /// The tool's name.
    pub tool: String,
    /// The start of its arguments, as JSON.
    pub arguments: String,
}

/// A run whose process ended before it could reply.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct InterruptedRun {
    /// Pass this to [`Request::resume`](crate::Request::resume).
    pub id: String,
    /// How many of its writes are known to have taken effect.
    pub writes_done: usize,
    /// Those that may have.
    pub unsettled: Vec<UnsettledCall>,
}

/// A file that a script left behind. It is kept for a day, unless newer ones need the room.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct KeptFile {
    /// Its path below the script's working directory, with `/` between names.
    pub name: String,
    /// In bytes.
    pub size: u64,
    /// Where it is on the host, unless it is kept in memory. [`Executor::read_file`](crate::Executor::read_file) reads either.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<PathBuf>,
}

/// A trace as JSON Lines. The runs of a session share its earlier parts.
#[derive(Clone, Debug, Default)]
pub struct TraceText(pub(crate) Vec<Arc<str>>);

impl TraceText {
    /// The size of the part that is this run's own.
    pub fn own_bytes(&self) -> usize {
        self.0.last().map_or(0, |part| part.len())
    }
}

impl std::fmt::Display for TraceText {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.iter().try_for_each(|part| f.write_str(part))
    }
}

/// Why a run failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct RunError {
    /// The class of failure.
    pub kind: ErrorKind,
    /// The fact, and the fix where there is one.
    pub message: String,
    /// The script's own line, from 1.
    pub line: Option<u32>,
    /// The source around `line`, and the frames that led there.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub excerpt: String,
    /// What the script passed to `process.exit` or `sys.exit`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
}

impl RunError {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), line: None, excerpt: String::new(), exit_code: None }
    }

    pub(crate) fn host(cause: impl std::fmt::Display) -> Self {
        Self::new(ErrorKind::Host, format!("{cause:#}"))
    }
}

/// The classes of failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The script does not parse, or is too long to try.
    Syntax,
    /// The script threw.
    Exception,
    /// The script did not catch a failed call.
    Tool,
    /// The script exited with a code other than 0.
    Exit,
    /// The computation limit was reached.
    Fuel,
    /// The memory limit was reached.
    Memory,
    /// The script recursed too deeply.
    Stack,
    /// The wall-time limit was reached.
    Timeout,
    /// The limit on calls was reached.
    Calls,
    /// The caller gave up on the run.
    Cancelled,
    /// A replay departed from its trace.
    Divergence,
    /// The run could not be started or carried on, through no fault of the script.
    Host,
}

impl std::fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// One upstream request.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CallRecord {
    /// The server's real name, or the script's spelling if there is no such server.
    pub server: String,
    /// The tool's real name, likewise. Resources count as `resources/list` and `resources/read`.
    pub tool: String,
    /// Whether it succeeded.
    pub ok: bool,
    /// The `ToolError` kind, or `cancelled` if the script or the run did not wait for the answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<&'static str>,
    /// It was sent and never answered, so it may have taken effect.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub outcome_unknown: bool,
    /// It was answered from a resumed run's journal and not sent again.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub reused: bool,
    /// When it was made, on the script's clock.
    pub start_us: u64,
    /// When it ended, on the script's clock.
    pub end_us: u64,
    /// The start of its arguments, so that a reader can tell calls to one tool apart.
    #[serde(skip)]
    pub arguments: String,
    /// Whether `server` and `tool` name a real tool, and are not just what the script wrote.
    #[serde(skip)]
    pub was_resolved: bool,
    #[serde(skip)]
    pub(crate) read_only: bool,
    /// It is a write whose tool gave an error that does not prove that nothing happened.
    #[serde(skip)]
    pub(crate) failed_in_doubt: bool,
    /// What the script was given, as JSON if it was small, or else an empty value of the same kind, or [`PYTHON_LITERAL`].
    #[serde(skip)]
    pub(crate) result: String,
}

/// What a run spent.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Usage {
    /// Roughly, WebAssembly instructions. The same on every machine.
    pub fuel: u64,
    /// The guest's memory at its largest, the interpreter's own included.
    pub peak_memory_bytes: usize,
    /// Wall time.
    pub duration_ms: f64,
    /// Arguments and results, which a model calling the tools itself would have written and read.
    pub sandbox_bytes: usize,
    /// The reply that a model gets for this run.
    pub model_bytes: usize,
}

/// Stands for text such as `[{'id': 1}]`, which some servers give in place of JSON.
pub(crate) const PYTHON_LITERAL: &str = "python";
