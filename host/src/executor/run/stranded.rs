//! A background run that ended before it had got back to where it was. What it did is in its journal alone.

use super::Run;
use crate::durable::Activation;
use crate::journal::Trace;
use crate::report::{Report, RunError, TraceText};
use crate::store::trace::{End, Event};

impl Run<'_> {
    /// Leaves the report of any other run as it is.
    pub(super) fn account_for_the_past(&mut self, stretch: &Activation, report: &mut Report) {
        let events = stretch.take_unreplayed();
        if events.is_empty() {
            return;
        }
        let cause = report.error.take().map_or("it ended too early".to_owned(), |error| error.to_string());
        let error = RunError::host(format!(
            "the run cannot be brought back, perhaps because wasm-exec, its packages or its limits have changed. \
             The calls that it had made stand. This time {cause}"
        ));
        *report = Report { error: Some(error), seed: report.seed, usage: report.usage, ..Report::default() };
        self.attempt.insert(self.first_try()).adopt(&events, stretch.vault());

        let (script, end) =
            (Event::Script(stretch.submission.script.clone()), Event::End(End::of(report, None)));
        let lines: String = [&script].into_iter().chain(&events).chain([&end]).map(Event::to_line).collect();
        let text = TraceText(vec![self.header_line(), lines.into()]);
        report.calls = Trace::parse(&text.to_string()).map(|trace| trace.report().calls).unwrap_or_default();
        report.trace = Some(text);
    }
}
