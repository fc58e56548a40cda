//! What a tool call gives the model.

use serde_json::Value;

use crate::report::Report;
use crate::util::text::escape_controls;
use crate::util::units::count;

/// What a tool call gives the model.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Reply {
    /// Comes before `blocks`.
    pub text: Option<String>,
    /// MCP content blocks, as a script or an upstream gave them.
    pub blocks: Vec<Value>,
    /// A directly called tool's `structuredContent`.
    pub structured: Option<Value>,
    /// Whether the call failed.
    pub is_error: bool,
    /// MCP makes this a protocol error, unlike a tool that fails.
    pub no_such_tool: bool,
    /// Set for a run of `execute_code`.
    pub report: Option<Box<Report>>,
    /// The id of the background run that it started.
    pub started: Option<String>,
}

impl Reply {
    pub(super) fn success(text: impl Into<String>) -> Self {
        Self { text: Some(text.into()), ..Self::default() }
    }

    /// A failed call, with its reason.
    pub fn error(text: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::success(text) }
    }

    pub(super) fn of_run(mut report: Report) -> Self {
        Self {
            text: Some(report.reply_text()).filter(|text| !text.is_empty()),
            blocks: std::mem::take(&mut report.content),
            is_error: !report.ok,
            report: Some(Box::new(report)),
            ..Self::default()
        }
    }

    /// What a client that gave up on this reply still needs to know, if a script ran.
    pub fn aftermath(&self) -> Option<String> {
        let report = self.report.as_ref()?;
        let (end, calls) =
            (if report.ok { "had finished" } else { "stopped" }, count(report.calls.len(), "call"));
        let note =
            format!("Note: an earlier request was cancelled. Its run {} {end} after {calls}.", report.id);
        let epilogue = report.epilogue();
        Some(escape_controls(&epilogue).lines().fold(note, |note, line| format!("{note}\n  {line}")))
    }

    /// For a reader that takes only text.
    pub fn text(&self) -> String {
        let blocks = self.blocks.iter().map(|block| {
            let text = block["text"].as_str().or(block["resource"]["text"].as_str());
            text.map_or_else(|| format!("[{}]", block["type"].as_str().unwrap_or("content")), str::to_owned)
        });
        let parts: Vec<String> = self.text.iter().cloned().chain(blocks).collect();
        match &self.structured {
            Some(structured) if parts.is_empty() => structured.to_string(),
            _ => parts.join("\n"),
        }
    }
}
