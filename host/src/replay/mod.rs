//! Running a trace again, with no config, upstream or granted folder, and judging the result.

mod changes;
mod exact;
mod files;
mod matching;

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio_util::sync::CancellationToken;

pub(crate) use self::exact::ExactReplay;
use self::matching::MatchingReplay;
use crate::broker::Access;
use crate::journal::{RecordedRun, Trace};
use crate::report::{ErrorKind, Report, RunError};
use crate::sandbox::{Instance, Job, Runtime, Sandbox, Stopper, engine_identity, is_starved, reporting};
use crate::script::{EngineKind, Language, PackageSet, RuntimeSpec, Source};
use crate::store::trace::{End, Event, Header, Script};
use crate::util::diff::diff;
use crate::util::text::clip;
use crate::util::{disk, json};
use crate::world::{StopPoint, World};

/// A script to run against a trace's answers in place of the recorded one.
pub(crate) struct ChangedScript {
    pub language: Language,
    pub name: String,
    pub code: String,
    /// `None` keeps the recorded input.
    pub input: Option<Value>,
    /// Answers its calls, which then need not be the recorded ones.
    pub tools: Option<Arc<Access>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Fidelity {
    /// Every event, every byte and the fuel.
    Exact,
    /// Calls, stdout, value and error kind.
    OtherEngine,
    /// Calls alone.
    ChangedScript,
}

/// What every script of one replay runs with.
struct Replayer<'a> {
    sandbox: &'a Arc<Sandbox>,
    runtime: Arc<Runtime>,
    header: &'a Header,
    stopper: Stopper,
    tools: Option<Arc<Access>>,
}

/// The report's error is of the kind `divergence` exactly when the replay was not faithful.
///
/// `configured` is what the script's language runs on today.
pub(crate) async fn replay(
    sandbox: &Arc<Sandbox>,
    trace: &Trace,
    changed: Option<ChangedScript>,
    configured: RuntimeSpec,
    cancel: CancellationToken,
) -> Report {
    let (last, header) = (trace.last(), &trace.header);
    let spec = runtime_for(sandbox, header.runtime(last.script.language), configured, changed.is_some());
    let runtime = match sandbox.prepare(&spec).await {
        Ok(runtime) => runtime,
        Err(error) => {
            return reporting::refusal(RunError { kind: ErrorKind::Divergence, ..error }, &header.origin);
        }
    };
    let started = Instant::now();
    // The recorded stop ends a replay, not the clock. This only catches a trace that is not what it says.
    let stopper =
        Stopper::new(last.script.limits.timeout().saturating_mul(10).max(Duration::from_mins(5)), cancel);
    let tools = changed.as_ref().and_then(|changed| changed.tools.clone());
    let replayer = Replayer { sandbox, runtime, header, stopper, tools };
    let engine = engine_identity(spec.engine);
    let is_same = header.engine == engine && header.packages == spec.packages;
    let fidelity = if is_same { Fidelity::Exact } else { Fidelity::OtherEngine };
    let earlier = &trace.runs[..trace.runs.len() - 1];
    let mut report = match (replayer.rerun_all(earlier, fidelity, None).await, changed) {
        _ if let Some(name) = &header.continues => {
            let message = format!(
                "the trace continues a session from `{name}`; read it from its file, with that one beside it"
            );
            reporting::refusal(RunError::new(ErrorKind::Divergence, message), &header.origin)
        }
        (Err(error), _) => reporting::refusal(error, &header.origin),
        (Ok(instance), None) => replayer.rerun(last, &last.script, fidelity, instance).await.0,
        (Ok(instance), Some(ChangedScript { language, name, code, input, .. })) => {
            let script = Script {
                language,
                name,
                code,
                input: input.or(last.script.input.clone()),
                seed: last.script.seed,
                key: last.script.key,
                limits: last.script.limits,
            };
            replayer.rerun(last, &script, Fidelity::ChangedScript, instance).await.0
        }
    };
    // A replay that could not be carried out has not held.
    if let Some(error) =
        report.error.as_mut().filter(|error| is_starved(error) && last.end.error.as_ref() != Some(error))
    {
        error.kind = ErrorKind::Divergence;
    }
    if header.packages != spec.packages {
        report.notes.push(other_packages_note(header.packages.as_ref(), spec.packages.as_ref()));
    }
    if header.engine != engine {
        report.notes.push(format!(
            "the trace is from another engine version ({}; this is {engine}), so only calls, stdout, value and error kind are compared",
            header.engine
        ));
    }
    reporting::close(&mut report, started);
    report
}

/// The recorded engine and packages, as far as this machine has them. A changed script may need others.
fn runtime_for(
    sandbox: &Sandbox,
    recorded: RuntimeSpec,
    configured: RuntimeSpec,
    is_changed: bool,
) -> RuntimeSpec {
    let is_other_language = recorded.engine.registry() != configured.engine.registry();
    if is_other_language
        || (is_changed && (configured.packages.is_some() || configured.engine == EngineKind::CPython))
    {
        return configured;
    }
    match &recorded.packages {
        Some(set) if !sandbox.has_installed(set) => RuntimeSpec { packages: configured.packages, ..recorded },
        _ => recorded,
    }
}

fn other_packages_note(recorded: Option<&PackageSet>, present: Option<&PackageSet>) -> String {
    let [recorded, present] = [recorded, present].map(|set| set.map_or(&[][..], |set| &set.versions));
    let only_in = |these: &[String], those: &[String]| {
        let names: Vec<&str> =
            these.iter().filter(|name| !those.contains(name)).map(String::as_str).collect();
        if names.is_empty() { "nothing".to_owned() } else { clip(&names.join(", "), 500).into_owned() }
    };
    format!(
        "the trace was recorded with other packages (only then: {}; only now: {}), so only calls, stdout, value and error kind \
         are compared. `wasm-exec packages sync` installs those of a config's lock",
        only_in(recorded, present),
        only_in(present, recorded)
    )
}

/// Brings a session's instance back from the lines of its executions, however long that takes.
/// With `instance`, they are those that it has missed.
pub(crate) async fn restore(
    sandbox: &Arc<Sandbox>,
    header: &Header,
    language: Language,
    executions: &[Arc<str>],
    mut instance: Option<Instance>,
) -> Result<Instance, RunError> {
    // Fuel bounds it: each execution burns what it did before, or diverges.
    let stopper = Stopper::new(Duration::MAX, CancellationToken::new());
    let replayer = Replayer {
        sandbox,
        runtime: sandbox.prepare(&header.runtime(language)).await?,
        header,
        stopper,
        tools: None,
    };
    let header_line = Event::Trace(header.clone()).to_line();
    for lines in executions {
        let trace =
            disk::blocking(|| Trace::parse(&format!("{header_line}{lines}"))).map_err(RunError::host)?;
        instance = replayer.rerun_all(&trace.runs, Fidelity::Exact, instance).await?;
    }
    instance.ok_or_else(|| RunError::host("the journal ends in a trap"))
}

impl Replayer<'_> {
    async fn rerun_all(
        &self,
        runs: &[RecordedRun],
        fidelity: Fidelity,
        mut instance: Option<Instance>,
    ) -> Result<Option<Instance>, RunError> {
        for run in runs {
            let report;
            (report, instance) = self.rerun(run, &run.script, fidelity, instance).await;
            if let Some(error) =
                report.error.filter(|error| error.kind == ErrorKind::Divergence || instance.is_none())
            {
                return Err(error);
            }
        }
        Ok(instance)
    }

    async fn rerun(
        &self,
        run: &RecordedRun,
        script: &Script,
        fidelity: Fidelity,
        instance: Option<Instance>,
    ) -> (Report, Option<Instance>) {
        let Self { sandbox, runtime, header, stopper, tools } = self;
        let limits = script.limits;
        let source =
            match Source::new(script.language, Some(&script.name), &script.code, limits.max_script_bytes) {
                Ok(source) => source,
                Err(error) => return (reporting::refusal(error, &header.origin), None),
            };
        let (world, recorded): (Box<dyn World>, _) = match (fidelity, run.end.stop()) {
            (Fidelity::Exact, stop) => (Box::new(ExactReplay::new(run)), stop),
            // Another engine reaches the same place on somewhat more or less fuel.
            (Fidelity::OtherEngine, Some((point, reason))) => {
                let fuel = point.fuel.saturating_mul(2).saturating_add(10_000_000).min(limits.fuel);
                (
                    Box::new(MatchingReplay::new(run, None)),
                    Some((StopPoint { fuel, checkpoints: u64::MAX }, reason)),
                )
            }
            (Fidelity::OtherEngine, None) => (Box::new(MatchingReplay::new(run, None)), None),
            (Fidelity::ChangedScript, _) => (Box::new(MatchingReplay::new(run, tools.clone())), None),
        };
        let job = Job {
            runtime,
            source: &source,
            input: script.input.as_ref(),
            reseed: script.seed.map(|seed| (seed, script.key)),
            limits,
            keep_globals: header.session,
            keep_bytes: limits.max_output_bytes,
            echo: None,
            world,
            stopper: Stopper { recorded, ..stopper.clone() },
        };
        let (execution, instance) = sandbox.run(&header.origin, instance, job).await;
        let mut report = reporting::report(execution, &header.origin, &limits, script.language, None);
        report.seed = script.seed.unwrap_or(report.seed);
        let has_verdict = report.error.as_ref().is_some_and(|error| {
            error.kind == ErrorKind::Divergence || is_starved(error) && run.end.error.as_ref() != Some(error)
        });
        if !has_verdict && let Some(difference) = difference(&run.end, &End::of(&report, None), fidelity) {
            report.ok = false;
            report.error = Some(RunError::new(ErrorKind::Divergence, difference));
        }
        (report, instance)
    }
}

fn difference(recorded: &End, replayed: &End, fidelity: Fidelity) -> Option<String> {
    let kind = |end: &End| end.error.as_ref().map_or("none".to_owned(), |error| error.kind.to_string());
    let error =
        |end: &End| end.error.as_ref().map_or("none".to_owned(), |error| format!("{}: {error}", error.kind));
    let value = |end: &End| format!("{:#}", end.value);
    let both = |show: &dyn Fn(&End) -> String| (show(recorded), show(replayed));
    let mut parts = match fidelity {
        Fidelity::ChangedScript => return None,
        Fidelity::OtherEngine => vec![("the error kind", both(&kind))],
        Fidelity::Exact => vec![("the error", both(&error))],
    };
    // How much a script prints before a limit stops it depends on the engine's speed.
    let hit_a_limit =
        recorded.stopped_at.is_some() || matches!(kind(recorded).as_str(), "fuel" | "memory" | "stack");
    let one_goes_on =
        recorded.stdout.starts_with(&replayed.stdout) || replayed.stdout.starts_with(&recorded.stdout);
    if fidelity == Fidelity::Exact || !(hit_a_limit && one_goes_on) {
        parts.push(("stdout", both(&|end| end.stdout.clone())));
    }
    // A value of very many parts is kept as text, which version 1 of the format did not do.
    let is_same_unparsed = |text: &str| {
        reporting::is_too_heavy(text)
            && json::parse::<Value>(text.as_bytes()).is_ok_and(|value| value == recorded.value)
    };
    if recorded.value.is_string() || !replayed.value.as_str().is_some_and(is_same_unparsed) {
        parts.push(("the value", both(&value)));
    }
    if fidelity == Fidelity::Exact {
        parts.push(("stderr", both(&|end| end.stderr.clone())));
        parts.push(("the fuel", both(&|end| end.fuel.to_string())));
    }
    let (part, (expected, actual)) = parts.into_iter().find(|(_, (expected, actual))| expected != actual)?;
    Some(format!("{part} differs from the trace (- recorded, + replayed):\n{}", diff(&expected, &actual)))
}
