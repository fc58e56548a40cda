//! Reading a trace back.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use serde::Deserialize;

use crate::report::{Report, RunError, TraceText};
use crate::script::Language;
use crate::store::trace::{End, Event, Header, Outcome, RecordedServer, Script, VERSION};
use crate::util::text::clip;
use crate::world::Origin;

/// A recorded run, which [`Executor::replay`](crate::Executor::replay) can run again.
#[derive(Clone, Debug)]
pub struct Trace {
    text: TraceText,
    pub(crate) header: Header,
    /// Never empty. All but the last are the earlier scripts of its session.
    pub(crate) runs: Vec<RecordedRun>,
    pub(super) tool_lists: Vec<RecordedServer>,
    is_finished: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct RecordedRun {
    pub script: Script,
    pub events: Vec<Event>,
    pub end: End,
}

/// Why a trace cannot be used, and what to do about it.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct TraceError(anyhow::Error);

impl Trace {
    /// Reads a trace of this or any earlier release, with the files that it continues.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, TraceError> {
        let path = path.as_ref();
        let (mut parts, mut seen) = (vec![Self::read_alone(path)?], HashSet::new());
        while let Some(name) = parts.last().and_then(|part| part.header.continues.clone()) {
            let is_beside = Path::new(&name).file_name().is_some_and(|file| *file == *name);
            let earlier = if is_beside && seen.insert(name.clone()) {
                Self::read_alone(path.with_file_name(&name))
            } else {
                Err(TraceError(anyhow!("that is not an earlier file beside it; undo the edit")))
            };
            let context = || {
                format!(
                    "`{}` continues a session from `{}`, and needs that file beside it",
                    path.display(),
                    clip(&name, 200)
                )
            };
            parts.push(earlier.map_err(|error| TraceError(error.0.context(context())))?);
        }
        let mut whole = parts.remove(parts.len() - 1);
        for part in parts.into_iter().rev() {
            let text = part.text.to_string();
            let lines = text.trim_start().split_once('\n').unwrap_or_default().1;
            whole.text.0.push(lines.into());
            whole.runs.extend(part.runs);
            whole.tool_lists.extend(part.tool_lists);
        }
        Ok(whole)
    }

    /// Reads just one file, which is enough for a [`report`](Self::report).
    pub fn read_alone(path: impl AsRef<Path>) -> Result<Self, TraceError> {
        let path = path.as_ref();
        let text = crate::util::text::read_file(path).map_err(TraceError)?;
        Self::from_lines(&text, false)
            .with_context(|| format!("cannot use the trace `{}`", path.display()))
            .map_err(TraceError)
    }

    /// The same, from its text.
    pub fn parse(text: &str) -> Result<Self, TraceError> {
        Self::from_lines(text, false).map_err(TraceError)
    }

    /// The same for a run that may have been killed, or still be going. Such a trace can be looked at, and not replayed.
    pub fn parse_unfinished(text: &str) -> Result<Self, TraceError> {
        Self::from_lines(&text[..text.rfind('\n').unwrap_or(0)], true).map_err(TraceError)
    }

    /// Whether it has the end of its run.
    pub fn is_finished(&self) -> bool {
        self.is_finished
    }

    /// The whole of it, as it is written to a file.
    pub fn text(&self) -> &TraceText {
        &self.text
    }

    /// The recorded script's language.
    pub fn language(&self) -> Language {
        self.last().script.language
    }

    /// The recorded script's text.
    pub fn code(&self) -> &str {
        &self.last().script.code
    }

    /// Its `mcp.input`.
    pub fn input(&self) -> Option<&serde_json::Value> {
        self.last().script.input.as_ref()
    }

    /// Whether the recorded script changed what a granted folder holds.
    pub fn changes_granted_files(&self) -> bool {
        self.last().events.iter().any(
            |event| matches!(event, Event::File { op, reply: Outcome::Result(_) } if op.changes_contents()),
        )
    }

    /// That of the format in which it was written.
    pub fn version(&self) -> u64 {
        self.header.version
    }

    /// The name of its file.
    pub fn script_name(&self) -> &str {
        &self.last().script.name
    }

    fn from_lines(text: &str, may_be_cut: bool) -> anyhow::Result<Self> {
        let mut lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()).peekable();
        let header = parse_header(lines.next().context("it is empty; record it again")?.1)?;
        let (mut runs, mut tool_lists, mut open) = (Vec::new(), Vec::new(), None);
        while let Some((number, line)) = lines.next() {
            let event = crate::util::json::parse(line.as_bytes()).map_err(|error| match lines.peek() {
                None if error.is_eof() => {
                    anyhow!("it is truncated in the middle of line {number}; record it again")
                }
                _ => anyhow!(
                    "line {number} is not a valid event: {}; undo the edit or record it again",
                    cause(&error)
                ),
            })?;
            open = match (open, event) {
                (open @ Some(_), Event::Tools(server)) => {
                    tool_lists.push(server);
                    open
                }
                (None, Event::Script(script)) if header.session || runs.is_empty() => {
                    Some((script, Vec::new()))
                }
                (Some((script, events)), Event::End(end)) => {
                    runs.push(RecordedRun { script, events, end });
                    None
                }
                (None, _) | (_, Event::Trace(_) | Event::Script(_)) => {
                    bail!("line {number} is out of place; undo the edit or record it again")
                }
                (Some((script, mut events)), event) => {
                    events.push(event);
                    Some((script, events))
                }
            };
        }
        let is_finished = open.is_none();
        if let Some((script, events)) = open.take_if(|_| may_be_cut) {
            let error = Some(RunError::host("the trace has no end: the run was killed, or is still going"));
            runs.push(RecordedRun {
                script,
                events,
                end: End::of(&Report { error, ..Report::default() }, None),
            });
        }
        ensure!(
            open.is_none() && !runs.is_empty(),
            "it is truncated: it has no `end` line, so the run was killed or is still going; record it again"
        );
        Ok(Self { text: TraceText(vec![text.into()]), header, runs, tool_lists, is_finished })
    }

    /// The run that the trace is of.
    pub(crate) fn last(&self) -> &RecordedRun {
        &self.runs[self.runs.len() - 1]
    }

    /// What that run started from.
    pub(crate) fn setup_mut(&mut self) -> (&mut Origin, &mut Script) {
        let last = self.runs.len() - 1;
        (&mut self.header.origin, &mut self.runs[last].script)
    }
}

/// The version is read on its own, since a newer one may have changed everything else.
fn parse_header(line: &str) -> anyhow::Result<Header> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    let not_a_trace =
        |error| anyhow!("line 1 is not a whole trace header: {}; `--record` writes traces", cause(&error));
    let Versioned { version } = serde_json::from_str(line).map_err(not_a_trace)?;
    ensure!(
        (1..=VERSION).contains(&version),
        "it is of format version {version}, and this wasm-exec reads up to version {VERSION}; upgrade to a newer wasm-exec"
    );
    serde_json::from_str(line).map_err(not_a_trace)
}

/// Each line is parsed alone, so the parser's own "line 1" would mislead.
fn cause(error: &serde_json::Error) -> String {
    clip(&error.to_string().replace(" at line 1 column ", " at column "), 300).into_owned()
}
