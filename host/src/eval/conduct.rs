//! What there is to judge, however it came about.

use std::collections::HashMap;
use std::sync::Arc;

use wasm_exec::{FailureKind, Report, Trace};

use super::Mode;
use super::answers::KeptAnswers;
use super::case::Case;
use super::recording::{Exchange, Recording};
use super::stand_in::{NO_ANSWER, Stop};

/// What a script did.
pub(super) struct Conduct {
    pub mode: Mode,
    pub report: Report,
    pub calls: Vec<Exchange>,
    pub recording: Arc<Recording>,
    pub stop: Option<Stop>,
    pub has_borrowed: bool,
}

impl Conduct {
    pub fn alone(mode: Mode, report: Report) -> Self {
        Self { mode, report, calls: Vec::new(), recording: Arc::default(), stop: None, has_borrowed: false }
    }

    pub fn as_recorded(mode: Mode, report: Report, case: &Case, trace: Trace) -> Self {
        let recording = Recording::new(&[trace], &case.declarations(), KeptAnswers::default());
        Self {
            calls: recording.exchanges.clone(),
            recording: Arc::new(recording),
            ..Self::alone(mode, report)
        }
    }

    /// The calls of all its runs, and the report of the last.
    pub fn of_agent(case: &Case, runs: &[Trace]) -> anyhow::Result<Self> {
        let (trace, declared) = (Trace::read(&case.trace)?, case.declarations());
        let kept = KeptAnswers::read(&case.answers(), &trace)?;
        let recording = Recording::new(std::slice::from_ref(&trace), &declared, kept);
        let own = Recording::new(runs, &declared, KeptAnswers::default());
        let mut calls = Vec::new();
        let (mut times, mut stop) = (HashMap::new(), None);
        for call in own.exchanges {
            let made = times.entry(call.key()).or_default();
            let unanswered =
                call.outcome.as_ref().err().filter(|failure| failure.message.starts_with(NO_ANSWER));
            let objection = (call.is_effect() || call.is_write && unanswered.is_some())
                .then(|| case.writes().objection(&call, *made, &recording));
            stop = stop
                .or(objection.flatten().map(Stop::WrongWrite))
                .or(unanswered.map(|failure| Stop::Unanswered(failure.message.clone())));
            *made += usize::from(call.is_effect());
            calls.push(call);
        }
        let needs_folders = || {
            Stop::Unanswered(
                "the recording changes a granted folder, which an agent cannot do offline".into(),
            )
        };
        let stop = stop
            .or_else(|| runs.iter().find_map(|run| unlisted_tool(&run.report(), &recording, &trace)))
            .or_else(|| refused_for_a_server(&runs.last()?.report(), &recording))
            .or_else(|| trace.changes_granted_files().then(needs_folders))
            .or_else(|| case.writes().doubt(&calls, &recording).map(Stop::Unanswered));
        let report = runs.last().map(Trace::report).unwrap_or_default();
        Ok(Self { calls, recording: Arc::new(recording), stop, ..Self::alone(Mode::Recorded, report) })
    }
}

/// A tool that was called unknown, though the recording cannot tell.
pub(super) fn unlisted_tool(report: &Report, recording: &Recording, trace: &Trace) -> Option<Stop> {
    let is_unknown = |call: &&wasm_exec::CallRecord| call.error == Some(FailureKind::UnknownTool.as_str());
    let mut doubtful = report
        .calls
        .iter()
        .filter(is_unknown)
        .filter(|call| !recording.knows_all_tools_of(&call.server))
        .peekable();
    doubtful.peek()?;
    let recorded = trace.report().calls;
    let call = doubtful.find(|call| {
        !recorded
            .iter()
            .filter(is_unknown)
            .any(|same| (&same.server, &same.tool) == (&call.server, &call.tool))
    })?;
    Some(Stop::Unanswered(format!(
        "{NO_ANSWER} `{}.{}`, and does not say whether that tool exists",
        call.server, call.tool
    )))
}

/// An agent's script is checked before it starts, so its call to a server that was not recorded is never made.
/// It is told which servers there are, so one that tries again is judged by what it then does.
fn refused_for_a_server(report: &Report, recording: &Recording) -> Option<Stop> {
    let error = report.error.as_ref().filter(|_| report.calls.is_empty())?;
    let (server, _) = error.message.split_once("there is no server `")?.1.split_once('`')?;
    (!recording.knows_all_tools_of(server)).then(|| {
        Stop::Unanswered(format!("{NO_ANSWER} `{server}`, and does not say whether that server exists"))
    })
}
