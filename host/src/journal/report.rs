//! The report of a recorded run, as far as its trace tells.

use super::{RecordedCall, Trace};
use crate::report::{Report, Usage};
use crate::util::json;

impl Trace {
    /// What the run reported, without running it. A trace holds neither wall time nor memory.
    pub fn report(&self) -> Report {
        let (end, calls) = (self.last().end.clone(), self.calls());
        let is_shown =
            end.returned || !end.value.is_null() && end.stdout.is_empty() && end.content.is_empty();
        let moved_bytes = |call: &RecordedCall| {
            // Structured content usually repeats the text.
            let result = call
                .result
                .iter()
                .map(|result| json::size(&result["content"]).max(json::size(&result["structuredContent"])));
            json::size(&call.arguments) + result.sum::<usize>()
        };
        let mut report = Report {
            ok: end.error.is_none(),
            shown_value: is_shown
                .then(|| end.value.as_str().map_or_else(|| end.value.to_string(), Into::into)),
            returned: end.returned,
            value: end.value,
            stdout: end.stdout,
            stderr: end.stderr,
            content: end.content,
            error: end.error,
            usage: Usage {
                fuel: end.fuel,
                sandbox_bytes: calls.iter().map(moved_bytes).sum(),
                ..Usage::default()
            },
            calls: calls.into_iter().map(|call| call.record).collect(),
            ..Report::default()
        };
        report.usage.model_bytes = report.reply_text().len();
        report
    }
}
