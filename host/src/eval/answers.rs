//! `NAME.answers.jsonl`: what live servers answered to the calls that a case's trace lacked.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wasm_exec::{Failure, FailureKind, RecordedServer, Trace};

use super::recording::{Exchange, Outcome, Written};
use crate::util::{disk, json, text};

const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Header {
    version: u64,
    /// The answers are from the servers as they were when this trace was recorded.
    trace: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Line {
    Server(RecordedServer),
    Answer(Answer),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Answer {
    server: String,
    tool: String,
    arguments: Arc<Value>,
    /// A hash of the writes that its server could have seen.
    after: String,
    #[serde(flatten)]
    outcome: StoredOutcome,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredOutcome {
    Result(Arc<Value>),
    Error { message: String, status: Option<u16> },
}

#[derive(Default)]
pub(super) struct KeptAnswers {
    /// All of the config's, or none.
    pub servers: Vec<RecordedServer>,
    outcomes: HashMap<(String, String), Vec<Outcome>>,
    /// The file so far.
    text: String,
}

impl KeptAnswers {
    /// Those of another trace are left out.
    pub fn read(path: &Path, trace: &Trace) -> anyhow::Result<Self> {
        let header = Header {
            version: VERSION,
            trace: json::fingerprint(&json!(trace.text().to_string().lines().collect::<Vec<_>>())),
        };
        let none = Self { text: format!("{}\n", json!(header)), ..Self::default() };
        if !path.exists() {
            return Ok(none);
        }
        let parsed = Self::parse(&text::read_file(path)?, &header.trace);
        let cannot_use =
            || format!("cannot use `{}`; delete it, and make it again with `--fill`", path.display());
        Ok(parsed.with_context(cannot_use)?.unwrap_or(none))
    }

    fn parse(text: &str, trace: &str) -> anyhow::Result<Option<Self>> {
        let mut lines = text.lines().filter(|line| !line.trim().is_empty());
        let header: Header = serde_json::from_str(lines.next().context("it is empty")?)?;
        ensure!(
            header.version == VERSION,
            "it has version {}, and this wasm-exec reads {VERSION}",
            header.version
        );
        let mut kept = Self { text: format!("{}\n", json!(header)), ..Self::default() };
        for line in lines {
            kept.add(json::parse(line.as_bytes())?);
        }
        Ok((header.trace == trace).then_some(kept))
    }

    pub fn add(&mut self, line: Line) {
        self.text += &format!("{}\n", json!(line));
        match line {
            Line::Server(server) => self.servers.push(server),
            Line::Answer(Answer { server, tool, arguments, after, outcome }) => {
                let outcome = match outcome {
                    StoredOutcome::Result(result) => Ok(result),
                    StoredOutcome::Error { message, status } => {
                        let mut failure = Failure::new(FailureKind::Failed, message);
                        failure.status = status;
                        Err(failure)
                    }
                };
                let key = Exchange::key_of(&server, &tool, &arguments);
                self.outcomes.entry((key, after)).or_default().push(outcome);
            }
        }
    }

    /// Each time that it was asked after just these writes.
    pub fn to(&self, call: &Exchange, written: &Written) -> &[Outcome] {
        self.outcomes.get(&(call.key(), written.to(&call.server).to_owned())).map_or(&[], Vec::as_slice)
    }

    pub fn save_with(&self, more: &[Line], path: &Path) -> anyhow::Result<()> {
        let text = more.iter().fold(self.text.clone(), |text, line| text + &format!("{}\n", json!(line)));
        disk::write_atomically(path, text.as_bytes())
            .with_context(|| format!("cannot write `{}`", path.display()))
    }
}

impl Line {
    pub fn answer(Exchange { server, tool, arguments, outcome, .. }: Exchange, written: &Written) -> Self {
        let outcome = match outcome {
            Ok(result) => StoredOutcome::Result(result),
            Err(Failure { message, status, .. }) => StoredOutcome::Error { message, status },
        };
        Self::Answer(Answer { after: written.to(&server).to_owned(), server, tool, arguments, outcome })
    }
}
