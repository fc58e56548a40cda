//! One instance, from its first script to the trap or the drop that ends it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::CancellationToken;
use wasmtime::{Store, Trap};
use wasmtime_wasi::I32Exit;

use super::bindings::{self, Outcome};
use super::calls::Ledger;
use super::checkpoints::{Checkpoints, Guard};
use super::output::{Echo, Output};
use super::state::{Run, State, random_stream};
use super::{Runtime, Sandbox, memory, memory_changes};
use crate::report::{CallRecord, ErrorKind, RunError};
use crate::script::{Limits, Source};
use crate::tool::remarks::Remarks;
use crate::util::text::clip;
use crate::util::units;
use crate::world::{Origin, RandomKey, StopPoint, World};

/// About a quarter of a millisecond. A busy guest gives other requests a turn this often.
pub(super) const FUEL_PER_TURN: u64 = 2_000_000;

/// Of an error's message, and again of its traceback.
const MAX_ERROR_BYTES: usize = 8 * 1024;

/// One script to run.
pub(crate) struct Job<'a> {
    pub runtime: &'a Arc<Runtime>,
    pub source: &'a Source,
    pub input: Option<&'a Value>,
    /// Starts the random streams afresh in an instance that has run before.
    pub reseed: Option<(u64, Option<RandomKey>)>,
    pub limits: Limits,
    /// Whether another script may follow in the same instance.
    pub keep_globals: bool,
    /// How much of each output stream to hold.
    pub keep_bytes: usize,
    pub echo: Option<Echo>,
    pub world: Box<dyn World>,
    pub stopper: Stopper,
}

/// What can stop a run from outside.
#[derive(Clone)]
pub(crate) struct Stopper {
    pub deadline: Instant,
    /// The limit that set the deadline.
    pub timeout: Duration,
    pub cancel: CancellationToken,
    /// In a replay, where and why the recorded run was stopped.
    pub recorded: Option<(StopPoint, RunError)>,
}

/// What a script did.
#[derive(Default)]
pub(crate) struct Execution {
    pub value: Option<ScriptValue>,
    pub error: Option<RunError>,
    pub output: Output,
    pub calls: Vec<CallRecord>,
    /// What it wrote to its working directory, by name.
    pub files: Vec<(String, Vec<u8>)>,
    pub moved_bytes: usize,
    pub remarks: Remarks,
    pub fuel: u64,
    pub peak_memory_bytes: usize,
    /// Set when the run was stopped from outside, at a moment that depended on real time.
    pub stopped_at: Option<StopPoint>,
}

impl Execution {
    fn not_started(error: RunError) -> Self {
        let stopped_at = Some(StopPoint { fuel: 0, checkpoints: 0 });
        Self { error: Some(error), stopped_at, ..Self::default() }
    }
}

pub(crate) struct ScriptValue {
    /// Untrusted: it need not be JSON at all.
    pub json: String,
    pub returned: bool,
}

/// An instance between two scripts of a session.
pub(crate) struct Instance {
    store: Store<State>,
    engine: bindings::Engine,
    /// Last, so that it is given back only once the store has left the pool.
    slot: OwnedSemaphorePermit,
}

impl Instance {
    /// Between two scripts of a session, for which the host also holds `journal_bytes`.
    pub fn rest(&mut self, journal_bytes: usize) {
        let state = self.store.data_mut();
        state.memory.rest(journal_bytes + state.files.tmp_bytes());
    }

    /// False if there is too little memory for it to run now, in which case it should be dropped.
    pub fn wake(&mut self) -> bool {
        self.store.data_mut().memory.share.wake()
    }

    /// Wiping is a third of a short run's work, so it is done where no reply waits for it.
    pub fn discard(self) {
        tokio::task::spawn_blocking(move || drop(self));
    }
}

impl Sandbox {
    /// Runs a script in `instance`, or in a fresh one. Gives the instance back unless it trapped.
    pub async fn run(
        self: &Arc<Self>,
        origin: &Origin,
        instance: Option<Instance>,
        job: Job<'_>,
    ) -> (Execution, Option<Instance>) {
        let Job { runtime, source, limits, stopper, .. } = job;
        let run = Run {
            world: job.world,
            limits,
            ledger: Ledger::default(),
            output: Output::new(job.keep_bytes, limits.max_output_bytes, job.echo),
            checkpoints: Checkpoints::new(stopper.guard()),
        };
        let mut preloaded = None;
        // Declared first, `slot` outlives the store.
        let (slot, mut store, mut engine) = match instance {
            Some(Instance { mut store, engine, slot }) => {
                let state = store.data_mut();
                state.memory.limit_bytes = limits.memory_bytes;
                state.files.tmp_was_full = false;
                state.run = run;
                state.clock.set(state.run.world.begin(state.clock.now()));
                if let Some((seed, key)) = job.reseed {
                    state.random = random_stream(seed, key);
                }
                (slot, store, Some(engine))
            }
            None => {
                let starting = async {
                    preloaded = self.preloaded(runtime, source, origin).await?;
                    Ok(self.free_slot().await)
                };
                let started = tokio::select! {
                    biased;
                    started = starting => started,
                    stop = stopper.stopped_waiting("for its packages or a free instance") => Err(stop),
                };
                let slot = match started {
                    Ok(slot) => slot,
                    Err(error) => return (Execution::not_started(error), None),
                };
                let state = State::new(origin, runtime.library.clone(), run, self.budget.share());
                (slot, runtime.linked.store(state), None)
            }
        };
        let script = bindings::Script {
            source: source.text.clone(),
            name: source.name.clone(),
            input: job.input.filter(|input| !input.is_null()).map(Value::to_string),
            seed: if engine.is_none() { Some(origin.seed) } else { job.reseed.map(|(seed, _)| seed) },
            keep_globals: job.keep_globals,
        };
        let fuel = stopper.recorded.as_ref().map_or(limits.fuel, |(point, _)| point.fuel);

        let guest = async {
            // No honest call passes more than the guest has. Aliased strings could.
            store.set_hostcall_fuel(limits.memory_bytes);
            store.fuel_async_yield_interval(Some(FUEL_PER_TURN))?;
            store.set_fuel(fuel)?;
            let engine = match &mut engine {
                Some(engine) => engine,
                fresh => {
                    let (engine, instance) = runtime.linked.instantiate(&mut store).await?;
                    if let Some(changes) = preloaded {
                        memory_changes::restore(changes, &mut store, instance).await?;
                    }
                    fresh.insert(engine)
                }
            };
            engine.call_run(&mut store, &script).await
        };
        // Dropping the guest's future unwinds it from the fuel yield or host call where it paused.
        let outcome = tokio::select! {
            biased;
            outcome = guest => outcome,
            stop = stopper.stopped() => Err(stop.into()),
        };

        let survived = outcome.is_ok();
        // A run that ended while its instance was being made has burnt nothing.
        let fuel = fuel.saturating_sub(store.get_fuel().unwrap_or(0));
        let state = store.data_mut();
        let (value, mut error) = match outcome {
            Ok(Outcome::Finished(value)) => {
                (value.map(|value| ScriptValue { json: value.json, returned: value.returned }), None)
            }
            Ok(Outcome::Exited(code)) => (None, exit_error(code)),
            Ok(Outcome::Failed(error)) => (None, Some(script_error(error, source))),
            Err(trap) => (None, trap_error(&trap, state, &stopper)),
        };
        if let Some(error) =
            error.as_mut().filter(|error| error.kind == ErrorKind::Exception && state.files.tmp_was_full)
        {
            let limit = units::show_size(limits.max_tmp_bytes);
            error.message +=
                &format!("\nhint: no space left in /tmp, which holds {limit} (`wasmExec.limits.maxTmp`)");
        }
        if let Some(error) =
            error.as_mut().filter(|error| error.kind == ErrorKind::Timeout && state.memory.share.is_waiting())
        {
            memory::waited_too_long(error);
        }
        let stopped_at = match error.as_ref().map(|error| error.kind) {
            Some(ErrorKind::Timeout | ErrorKind::Cancelled | ErrorKind::Host) => {
                Some(StopPoint { fuel, checkpoints: state.run.checkpoints.passed() })
            }
            _ => None,
        };
        let closing_error = close_world(state).err();
        let execution = Execution {
            value,
            error: combine(error, closing_error),
            output: std::mem::take(&mut state.run.output),
            calls: std::mem::take(&mut state.run.ledger.records),
            files: state.files.take_changed(job.keep_globals),
            remarks: std::mem::take(&mut state.run.ledger.remarks),
            moved_bytes: state.run.ledger.moved_bytes,
            fuel,
            peak_memory_bytes: state.memory.used_bytes,
            stopped_at,
        };
        match engine {
            Some(engine) if survived => (execution, Some(Instance { store, engine, slot })),
            _ => (execution, None),
        }
    }
}

/// Settles the calls that the script left behind, so that the report says what became of each.
fn close_world(state: &mut State) -> Result<(), RunError> {
    while let Some(id) = state.run.ledger.first_outstanding() {
        state.abandon(id);
    }
    state.run.world.finish()
}

/// A script that fails early leaves a replay's answers unused, and its reader needs to know both.
fn combine(error: Option<RunError>, closing: Option<RunError>) -> Option<RunError> {
    match (error, closing) {
        (Some(error), Some(closing)) if !matches!(error.kind, ErrorKind::Divergence | ErrorKind::Host) => {
            let message = format!("{}\nThe script ended with: {}", closing.message, error.message);
            Some(RunError { kind: closing.kind, message, ..error })
        }
        (error, closing) => error.or(closing),
    }
}

impl Stopper {
    pub fn new(timeout: Duration, cancel: CancellationToken) -> Self {
        Self { deadline: Instant::now() + timeout.min(units::LONGEST), timeout, cancel, recorded: None }
    }

    /// Resolves when the run has to stop.
    pub async fn stopped(&self) -> RunError {
        tokio::select! {
            () = self.cancel.cancelled() => cancelled(),
            () = tokio::time::sleep_until(self.deadline.into()) => self.timed_out(),
        }
    }

    /// The same for a run whose script has not started, and so is not to blame.
    pub async fn stopped_waiting(&self, what_for: &str) -> RunError {
        let mut stop = self.stopped().await;
        if stop.kind == ErrorKind::Timeout {
            let limit = units::show_duration(self.timeout);
            stop.message = format!(
                "nothing was run: the request spent its time limit of {limit} waiting {what_for}; send it again, or raise `timeout`"
            );
        }
        stop
    }

    fn guard(&self) -> Guard {
        let stopper = self.clone();
        Box::new(move |passed| match &stopper.recorded {
            Some((point, reason)) if passed >= point.checkpoints => Some(reason.clone()),
            _ if stopper.cancel.is_cancelled() => Some(cancelled()),
            _ => (Instant::now() >= stopper.deadline).then(|| stopper.timed_out()),
        })
    }

    fn timed_out(&self) -> RunError {
        let message = format!(
            "the run went past its time limit of {}; do less in one run, or raise `timeout` (`--timeout`, `wasmExec.limits.timeout`)",
            units::show_duration(self.timeout)
        );
        RunError::new(ErrorKind::Timeout, message)
    }
}

fn cancelled() -> RunError {
    RunError::new(ErrorKind::Cancelled, "the run was cancelled")
}

fn exit_error(code: i32) -> Option<RunError> {
    let error = RunError::new(ErrorKind::Exit, format!("the script exited with code {code}"));
    (code != 0).then_some(RunError { exit_code: Some(code), ..error })
}

fn script_error(error: bindings::ScriptError, source: &Source) -> RunError {
    let kind = match error.kind {
        bindings::ErrorKind::Syntax => ErrorKind::Syntax,
        bindings::ErrorKind::Exception => ErrorKind::Exception,
        bindings::ErrorKind::Tool => ErrorKind::Tool,
        bindings::ErrorKind::Stack => ErrorKind::Stack,
        bindings::ErrorKind::Memory => ErrorKind::Memory,
    };
    let excerpt = error.line.map(|line| source.excerpt(line)).unwrap_or_default();
    RunError {
        line: error.line,
        excerpt: format!("{excerpt}{}", clip(&error.traceback, MAX_ERROR_BYTES)).trim_end().to_owned(),
        ..RunError::new(kind, clip(&error.message, MAX_ERROR_BYTES))
    }
}

fn trap_error(trap: &wasmtime::Error, state: &State, stopper: &Stopper) -> Option<RunError> {
    if let Some(stop) = trap.downcast_ref::<RunError>() {
        return Some(stop.clone());
    }
    if let Some(I32Exit(code)) = trap.downcast_ref() {
        return exit_error(*code);
    }
    Some(match (trap.downcast_ref(), &stopper.recorded) {
        (Some(Trap::OutOfFuel), Some((_, reason))) => reason.clone(),
        (Some(Trap::OutOfFuel), None) => {
            let message = format!(
                "the script burnt all of its {} fuel; look for an endless loop, or raise `--fuel` (`wasmExec.limits.fuel`)",
                state.run.limits.fuel
            );
            RunError::new(ErrorKind::Fuel, message)
        }
        // The interpreter's own stack lies at the bottom of its memory, and overflows out of bounds.
        (Some(Trap::StackOverflow | Trap::MemoryOutOfBounds), _) => RunError::new(
            ErrorKind::Stack,
            "the interpreter ran out of stack; look for endless recursion or very deeply nested data",
        ),
        _ => RunError::new(ErrorKind::Exception, format!("the interpreter stopped: {}", trap.root_cause())),
    })
}
