//! The audit log: one JSON line for each call and each run, and one before each write leaves.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use serde_json::{Value, json};

use crate::report::Report;
use crate::script::Language;
use crate::store::appender::{Appender, Sink};
use crate::store::background::PendingApproval;
use crate::tool::{Approval, Failure, FailureKind};
use crate::util::text::escape_json_controls;
use crate::util::units::MIB;
use crate::util::{disk, owner};
use crate::world::Target;

/// While the log cannot be written, lines wait in memory. No call leaves by then, and past this
/// the lines about those that were refused are dropped.
const MAX_BACKLOG_BYTES: usize = 128 * MIB;
/// How long a reply waits for its run's lines, while another process has the log locked.
const MAX_FLUSH_WAIT: Duration = Duration::from_secs(2);

pub(super) struct Audit {
    pub with_arguments: bool,
    lines: Appender<LogFile>,
}

pub(super) struct CallLine<'a> {
    pub run_id: &'a str,
    pub user: Option<&'a str>,
    pub target: &'a Target,
    /// `allowed`, `approved`, `denied` or `reused`; `undecided` if the call failed before the policy.
    pub decision: &'static str,
    pub arguments: Option<Value>,
}

struct LogFile {
    path: PathBuf,
    backlog: Vec<u8>,
}

impl Audit {
    pub fn open(path: &Path, with_arguments: bool) -> anyhow::Result<Self> {
        let log = LogFile { path: path.to_owned(), backlog: Vec::new() };
        disk::create_private_dir(path.parent().unwrap_or(Path::new("")))
            .and_then(|()| log.open())
            .with_context(|| {
                format!("cannot open the audit log `{}` (`wasmExec.policy.audit`)", path.display())
            })?;
        Ok(Self { with_arguments, lines: Appender::new(log) })
    }

    /// The call may leave once this has succeeded.
    pub fn before_sending(&self, line: CallLine<'_>) -> BoxFuture<'static, Result<(), Failure>> {
        let is_write = !line.target.read_only;
        if is_write {
            self.push("sending", line.run_id, line.user, line.fields(json!({})));
        }
        let refusal = |error| {
            let message = format!(
                "calls are stopped, because the audit log (`wasmExec.policy.audit`) cannot be written: {error}"
            );
            Failure::new(FailureKind::Denied, message)
        };
        self.lines.flush(is_write).map_err(refusal).boxed()
    }

    /// `outcome` is `ok`, `unknown`, or the kind of failure.
    pub fn call(&self, line: CallLine<'_>, outcome: &str, duration: Duration) {
        let ending = json!({"outcome": outcome, "duration_ms": duration.as_micros() as f64 / 1000.0});
        self.push("call", line.run_id, line.user, line.fields(ending));
        drop(self.lines.flush(false));
    }

    pub fn run(&self, run_id: &str, user: Option<&str>, language: Language, report: &Report) {
        let outcome = report.error.as_ref().map_or("ok".to_owned(), |error| error.kind.to_string());
        let fields = json!({
            "language": language,
            "outcome": outcome,
            "calls": report.calls.len(),
            "fuel": report.usage.fuel,
            "duration_ms": report.usage.duration_ms,
        });
        self.push("run", run_id, user, fields);
    }

    /// `approver` is `None` for the one who runs the server.
    pub fn approval(&self, question: &PendingApproval, approver: Option<&str>, approval: Approval) {
        let decision = if approval == Approval::Refused { "denied" } else { "approved" };
        let fields =
            json!({"call": question.call, "name": question.tool, "decision": decision, "by": approver});
        self.push("approval", &question.run, question.user.as_deref(), fields);
        drop(self.lines.flush(false));
    }

    pub async fn flush(&self) {
        tokio::time::timeout(MAX_FLUSH_WAIT, self.lines.flush(false)).await.ok();
    }

    #[expect(clippy::disallowed_methods, reason = "no script sees the log")]
    fn push(&self, event: &str, run_id: &str, user: Option<&str>, fields: Value) {
        let mut line = json!({"version": 1, "time": jiff::Timestamp::now(), "event": event, "run": run_id});
        user.into_iter().for_each(|user| line["user"] = user.into());
        if self.lines.queued_bytes() < MAX_BACKLOG_BYTES {
            self.lines
                .push(format!("{}\n", escape_json_controls(&merge(line, fields).to_string())).as_bytes());
        }
    }
}

impl CallLine<'_> {
    fn fields(self, ending: Value) -> Value {
        let names =
            json!({"server": self.target.server, "tool": self.target.tool, "decision": self.decision});
        let mut fields = merge(names, ending);
        if let Some(arguments) = self.arguments {
            fields["arguments"] = arguments;
        }
        fields
    }
}

fn merge(mut first: Value, second: Value) -> Value {
    if let (Value::Object(first), Value::Object(second)) = (&mut first, second) {
        first.extend(second);
    }
    first
}

impl LogFile {
    /// Opened for each write, so that the log can be rotated.
    fn open(&self) -> io::Result<File> {
        let needs_closing_off = cfg!(windows) && !self.path.exists();
        // Windows does not lock a file that is open only for appending.
        let file = disk::private_file().read(cfg!(windows)).append(true).create(true).open(&self.path)?;
        if needs_closing_off {
            owner::make_private(&self.path)?;
        }
        Ok(file)
    }

    fn write_backlog(&mut self, durably: bool) -> io::Result<()> {
        let mut file = self.open()?;
        // Other processes may share the log. Under the lock, a write that fails part-way can be undone.
        file.lock()?;
        let before = file.metadata()?;
        // A write of nothing still tells whether the device takes writes.
        if let Err(error) = file.write(b"").and_then(|_| file.write_all(&self.backlog)) {
            file.set_len(before.len()).ok();
            return Err(error);
        }
        self.backlog = Vec::new();
        if durably && before.is_file() { file.sync_data() } else { Ok(()) }
    }
}

impl Sink for LogFile {
    fn append(&mut self, bytes: Vec<u8>, durably: bool) -> io::Result<()> {
        if self.backlog.len() < MAX_BACKLOG_BYTES {
            self.backlog.extend(bytes);
        }
        let written = self.write_backlog(durably);
        written.inspect_err(|error| {
            tracing::error!("cannot write the audit log `{}`: {error}", self.path.display())
        })
    }
}
