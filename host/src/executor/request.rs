//! What to run, and how.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::durable::Activation;
use crate::history::Watch;
use crate::resume::Resumption;
use crate::sandbox::{Channel, Echo};
use crate::script::{Language, LimitSettings};
use crate::tool::{Caller, Nobody, TraceContext};

/// A script and its options. A request can narrow what the config allows, and never widen it.
#[derive(Clone)]
#[must_use]
pub struct Request {
    pub(crate) language: Language,
    pub(crate) code: String,
    /// The file name that errors show.
    pub(crate) name: Option<String>,
    pub(crate) input: Option<Value>,
    pub(crate) limits: LimitSettings,
    pub(crate) allowed_tools: Option<Vec<String>>,
    pub(crate) read_only: bool,
    /// Whose sessions and interrupted runs it has to do with.
    pub(crate) client: Arc<str>,
    pub(crate) seed: Option<u64>,
    pub(crate) now: Option<Timestamp>,
    pub(crate) deterministic: bool,
    pub(crate) record: Option<PathBuf>,
    pub(crate) session: Option<String>,
    pub(crate) reset: bool,
    pub(crate) resume: Resumption,
    /// Whether a later request can follow up on this one, by `resume` or `mcp.output`.
    pub(crate) follow_up: bool,
    /// Whether the report should carry the trace.
    pub(crate) keep_trace: bool,
    /// Gets the output as it is printed.
    pub(crate) echo: Option<Echo>,
    pub(crate) caller: Arc<dyn Caller>,
    /// Ends the run with a report, which dropping its future would not give.
    pub(crate) cancel: CancellationToken,
    pub(crate) trace_context: Option<TraceContext>,
    /// Set for a stretch of a background run.
    pub(crate) background: Option<(Arc<Activation>, Arc<Watch>)>,
}

impl Request {
    /// A request with a fresh seed, the present time and the config's limits.
    pub fn new(language: Language, code: impl Into<String>) -> Self {
        Self {
            language,
            code: code.into(),
            name: None,
            input: None,
            limits: LimitSettings::default(),
            allowed_tools: None,
            read_only: false,
            client: "".into(),
            seed: None,
            now: None,
            deterministic: false,
            record: None,
            session: None,
            reset: false,
            resume: Resumption::default(),
            follow_up: true,
            keep_trace: false,
            echo: None,
            caller: Arc::new(Nobody),
            cancel: CancellationToken::new(),
            trace_context: None,
            background: None,
        }
    }

    /// The script's language.
    pub fn language(&self) -> Language {
        self.language
    }

    /// The script's text.
    pub fn code(&self) -> &str {
        &self.code
    }

    /// Names the script's file in errors.
    pub fn file_name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Sets the value of `mcp.input`.
    pub fn input(self, input: Value) -> Self {
        Self { input: Some(input), ..self }
    }

    /// Lowers several limits at once, in place of any that were set before.
    pub fn limits(self, limits: LimitSettings) -> Self {
        Self { limits, ..self }
    }

    /// Lowers the wall-time limit.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.limits.timeout = Some(timeout);
        self
    }

    /// Lowers the computation limit.
    pub fn fuel(mut self, fuel: u64) -> Self {
        self.limits.fuel = Some(fuel);
        self
    }

    /// Lowers the memory limit.
    pub fn memory_bytes(mut self, bytes: usize) -> Self {
        self.limits.memory = Some(bytes);
        self
    }

    /// Lowers the limit on calls.
    pub fn max_calls(mut self, calls: usize) -> Self {
        self.limits.max_calls = Some(calls);
        self
    }

    /// Lowers the output limit.
    pub fn max_output_bytes(mut self, bytes: usize) -> Self {
        self.limits.max_output = Some(bytes);
        self
    }

    /// Allows only the tools whose `server.tool` matches one of these globs.
    pub fn allowed_tools(self, globs: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { allowed_tools: Some(globs.into_iter().map(Into::into).collect()), ..self }
    }

    /// Refuses every change, by a tool or to a granted folder.
    pub fn read_only(self) -> Self {
        Self { read_only: true, ..self }
    }

    /// Says who answers approvals and a server's questions, and hears of progress. The default is nobody.
    pub fn caller(self, caller: Arc<dyn Caller>) -> Self {
        Self { caller, ..self }
    }

    /// Names the client that is asking. Each has sessions of its own.
    pub fn client(self, name: &str) -> Self {
        Self { client: name.into(), ..self }
    }

    /// Ends the run when `token` is cancelled. Unlike dropping its future, this gives a report.
    pub fn cancel_on(self, token: CancellationToken) -> Self {
        Self { cancel: token, ..self }
    }

    /// Makes the run part of a distributed trace, which its calls carry on.
    pub fn trace_context(self, context: TraceContext) -> Self {
        Self { trace_context: Some(context), ..self }
    }

    /// Calls `write` with what the script prints, before the script goes on. An error ends the run.
    pub fn on_output(
        self,
        write: impl Fn(Channel, &str) -> std::io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self { echo: Some(Echo::Callback(Arc::new(write))), ..self }
    }

    /// Says that no request will follow up on this one, so nothing is kept for `resume` or `mcp.output`.
    pub fn no_follow_up(self) -> Self {
        Self { follow_up: false, ..self }
    }

    /// Fixes the seed, and makes all randomness follow from it, that of secrets too.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Fixes the time at which the script's clock starts.
    pub fn now(self, now: SystemTime) -> Self {
        let now = Timestamp::try_from(now.max(SystemTime::UNIX_EPOCH)).unwrap_or(Timestamp::MAX);
        Self { now: Some(now), ..self }
    }

    /// Takes real time out of the run: calls finish in order and timers fire at once.
    pub fn deterministic(self) -> Self {
        Self { deterministic: true, ..self }
    }

    /// Writes a trace that `wasm-exec replay` can run again.
    pub fn record(self, trace: impl Into<PathBuf>) -> Self {
        Self { record: Some(trace.into()), ..self }
    }

    /// Puts the trace into [`Report::trace`](crate::Report::trace).
    pub fn keep_trace(self) -> Self {
        Self { keep_trace: true, ..self }
    }

    /// Shares variables and `/tmp` with the other requests that name this session.
    pub fn session(self, name: impl Into<String>) -> Self {
        Self { session: Some(name.into()), ..self }
    }

    /// Clears the session before the script runs.
    pub fn reset(self) -> Self {
        Self { reset: true, ..self }
    }

    /// Answers the calls that succeeded in a failed run from its journal, and makes only new ones.
    pub fn resume(mut self, id: impl Into<String>) -> Self {
        self.resume.id = Some(id.into());
        self
    }

    /// Says that these calls of the resumed run, by number, have taken effect. They are skipped, and give null.
    pub fn done(mut self, calls: impl IntoIterator<Item = u32>) -> Self {
        self.resume.done.extend(calls);
        self
    }

    /// Says that these calls of the resumed run, by number, have not taken effect. Each may be sent once more.
    pub fn not_done(mut self, calls: impl IntoIterator<Item = u32>) -> Self {
        self.resume.not_done.extend(calls);
        self
    }
}

impl std::fmt::Debug for Request {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Request")
            .field("language", &self.language)
            .field("code", &self.code)
            .finish_non_exhaustive()
    }
}
