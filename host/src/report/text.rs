//! A report as text, for a model with one retry or a person at a terminal.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::report::{CallRecord, ErrorKind, InterruptedRun, KeptFile, Report, RunError, UnsettledCall};
use crate::util::text::escape_controls;
use crate::util::{json, units};

/// Of each kind of call. The counts cover the rest.
const MAX_LISTED: usize = 10;
/// Each needs an answer, and as many as this can be in flight when a run ends.
const MAX_UNSETTLED_LISTED: usize = 32;

impl Report {
    /// What `execute_code` answers: the output, then the error and what a retry needs to know.
    #[must_use]
    pub fn reply_text(&self) -> String {
        let mut parts = vec![self.stdout.clone(), self.shown_value.clone().unwrap_or_default()];
        if !self.stderr.is_empty() {
            parts.push(format!("stderr:\n{}", self.stderr));
        }
        parts.push(self.epilogue());
        parts.retain(|part| !part.is_empty());
        if parts.is_empty() && self.content.is_empty() {
            return "(The script finished and printed nothing.)".to_owned();
        }
        let parts: Vec<&str> = parts.iter().map(|part| part.strip_suffix('\n').unwrap_or(part)).collect();
        escape_controls(&parts.join("\n")).into_owned()
    }

    /// The URI under which `wasm-exec serve` offers one of this run's files as an MCP resource.
    #[must_use]
    pub fn file_uri(&self, file: &KeptFile) -> String {
        const IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
        format!("wasm-exec://runs/{}/files/{}", self.id, utf8_percent_encode(&file.name, IN_A_PATH))
    }

    /// Everything but the script's own output.
    #[must_use]
    pub fn epilogue(&self) -> String {
        let mut lines: Vec<String> = self.error.iter().map(describe).collect();
        let writes = |call: &&CallRecord| !call.read_only;
        if let Some(error) = &self.error {
            // A wrong guess at a result's shape is the commonest reason for a script to throw.
            let with_results = error.kind == ErrorKind::Exception;
            lines.extend(completed(self.calls.iter().filter(|call| call.ok), with_results));
        }
        let unknown = self.calls.iter().filter(|call| call.outcome_unknown);
        // The writes of a run that can be resumed are listed below, with their numbers.
        let is_listed = |call: &&CallRecord| match &self.error {
            Some(_) => self.resume.is_none() || call.read_only,
            None => writes(call),
        };
        let unknown: Vec<_> = unknown.filter(is_listed).collect();
        if !unknown.is_empty() {
            lines.push(format!(
                "Outcome unknown for {}, sent and not answered:",
                units::count(unknown.len(), "call")
            ));
            lines.extend(
                unknown
                    .iter()
                    .take(MAX_LISTED)
                    .map(|call| format!("  {}.{}({})", call.server, call.tool, call.arguments)),
            );
            if unknown.len() > MAX_LISTED {
                lines.push("  …".to_owned());
            }
        }
        match (&self.resume, &self.error) {
            (Some(id), _) => lines.extend(how_to_resume(id, &self.unsettled)),
            (None, Some(_)) => {
                let in_doubt = self.calls.iter().filter(|call| call.failed_in_doubt).take(MAX_LISTED);
                lines.extend(in_doubt.map(|call| {
                    format!(
                        "This call failed, but may have taken effect: {}.{}({})",
                        call.server, call.tool, call.arguments
                    )
                }));
            }
            (None, None) => {}
        }
        if !self.files.is_empty() {
            lines.push(format!("{} kept for a day:", units::count(self.files.len(), "file")));
            lines.extend(self.files.iter().take(MAX_LISTED).map(|file| {
                let place =
                    file.path.as_ref().map_or_else(|| self.file_uri(file), |path| path.display().to_string());
                format!("  {} ({}): {place}", file.name, units::show_size(file.size as usize))
            }));
            if self.files.len() > MAX_LISTED {
                lines.push("  …".to_owned());
            }
        }
        lines.extend(self.notes.iter().cloned());
        lines.join("\n")
    }
}

impl std::fmt::Display for InterruptedRun {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let writes = units::count(self.writes_done, "write");
        write!(f, "Note: the server stopped during an earlier run, {}, after {writes}.", self.id)?;
        how_to_resume(&self.id, &self.unsettled)
            .iter()
            .try_for_each(|line| write!(f, "\n  {}", escape_controls(line)))
    }
}

fn how_to_resume(id: &str, unsettled: &[UnsettledCall]) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(first) = unsettled.first() {
        lines.push(format!(
            "Outcome unknown for {}, which may have taken effect:",
            units::count(unsettled.len(), "call")
        ));
        for UnsettledCall { number, server, tool, arguments } in unsettled.iter().take(MAX_UNSETTLED_LISTED) {
            lines.push(format!("  {number}: {server}.{tool}({arguments})"));
        }
        if unsettled.len() > MAX_UNSETTLED_LISTED {
            lines.push("  …".to_owned());
        }
        let number = first.number;
        lines.push(format!("Check each, keep it in the script, and resume with `done: [{number}]` if it took effect or `notDone: [{number}]` if not."));
    }
    lines.push(format!(
        "To retry without repeating these calls, send the corrected script with resume: \"{id}\""
    ));
    lines
}

fn describe(error: &RunError) -> String {
    let place = error.line.map(|line| format!(" at line {line}")).unwrap_or_default();
    format!("error ({}){place}: {}\n{}", error.kind, error.message, error.excerpt).trim_end().to_owned()
}

/// One line for each tool, with the last call to it, since a loop's place is what a retry needs.
fn completed<'a>(calls: impl Iterator<Item = &'a CallRecord>, with_results: bool) -> Vec<String> {
    let mut tools: Vec<(&CallRecord, usize)> = Vec::new();
    for call in calls {
        match tools.iter_mut().find(|(other, _)| (&other.server, &other.tool) == (&call.server, &call.tool)) {
            Some((last, count)) => (*last, *count) = (call, *count + 1),
            None => tools.push((call, 1)),
        }
    }
    if tools.is_empty() {
        return Vec::new();
    }
    tools.sort_by_key(|(call, _)| call.read_only);
    let total = tools.iter().map(|(_, count)| count).sum();
    let listed = tools.iter().take(MAX_LISTED).map(|(call, count)| {
        let result = with_results.then(|| sketch(&call.result)).flatten();
        let result = result.map(|result| format!(" → {result}")).unwrap_or_default();
        match count {
            1 => format!("  {}.{}({}){result}", call.server, call.tool, call.arguments),
            _ => {
                format!("  {}.{} × {count}, the last with {}{result}", call.server, call.tool, call.arguments)
            }
        }
    });
    let more = (tools.len() > MAX_LISTED).then(|| "  …".to_owned());
    [format!("{} completed before that:", units::count(total, "call"))]
        .into_iter()
        .chain(listed)
        .chain(more)
        .collect()
}

fn sketch(result: &str) -> Option<String> {
    Some(match json::parse(result.as_bytes()).ok()? {
        Value::String(kind) if kind == super::PYTHON_LITERAL => {
            "a string that holds a Python literal, not JSON; read it in Python, with `ast.literal_eval`"
                .to_owned()
        }
        Value::String(_) => "a plain string".to_owned(),
        Value::Array(_) => "an array, already parsed".to_owned(),
        Value::Object(fields) if fields.is_empty() => "an object, already parsed".to_owned(),
        Value::Object(fields) => {
            format!(
                "an object, already parsed, with {}",
                fields.keys().cloned().collect::<Vec<_>>().join(", ")
            )
        }
        Value::Null => "null".to_owned(),
        Value::Bool(_) | Value::Number(_) => return None,
    })
}
