//! An instance that works on packages for the host. It belongs to no run, and can reach nothing.

use std::sync::Arc;

use async_trait::async_trait;
use chacha20::cipher::StreamCipherSeek;
use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::OwnedSemaphorePermit;
use wasmtime::{Result, Store};

use super::budget::Share;
use super::calls::Ledger;
use super::checkpoints::Checkpoints;
use super::instance::FUEL_PER_TURN;
use super::output::Output;
use super::runtime::Library;
use super::state::{Run, State};
use super::{Runtime, Sandbox, bindings};
use crate::report::{ErrorKind, RunError};
use crate::script::Limits;
use crate::world::{
    Answer, Call, CallId, FileHandle, FileOp, FileResult, Micros, Mount, Origin, Question, Reply, Until,
    Wake, World,
};

pub(super) struct Worker {
    pub store: Store<State>,
    pub engine: bindings::Engine,
    pub instance: wasmtime::component::Instance,
    /// Last, so that it is given back only once the store has left the pool.
    _slot: OwnedSemaphorePermit,
}

/// What a worker shares with the runs that it works for. To look into one of the folders ends it.
#[derive(Clone, Default)]
pub(super) struct Surroundings {
    pub timezone: Option<String>,
    pub mounts: Vec<Mount>,
}

impl Sandbox {
    pub(super) async fn worker(&self, runtime: &Runtime, around: Surroundings) -> Result<Worker> {
        let slot = self.free_slot().await;
        let mut store = runtime.linked.store(state(runtime.library.clone(), around, self.budget.share()));
        store.fuel_async_yield_interval(Some(FUEL_PER_TURN))?;
        store.set_fuel(store.data().run.limits.fuel)?;
        let (engine, instance) = runtime.linked.instantiate(&mut store).await?;
        Ok(Worker { store, engine, instance, _slot: slot })
    }
}

/// Its limits are the defaults, so that what it makes is the same under every config.
pub(super) fn state(library: Arc<Library>, around: Surroundings, share: Share) -> State {
    let run = Run {
        world: Box::new(Nowhere),
        limits: Limits::default(),
        ledger: Ledger::default(),
        output: Output::new(1, 1, None),
        checkpoints: Checkpoints::new(Box::new(|_| None)),
    };
    let Surroundings { timezone, mounts } = around;
    let origin = Origin { seed: 0, key: None, now: Timestamp::UNIX_EPOCH, timezone, mounts };
    State::new(&origin, library, run, share)
}

impl Worker {
    /// What it has done that a run would have done differently, or that its memory does not hold.
    pub fn impurity(&mut self) -> Option<&'static str> {
        let state = self.store.data_mut();
        let Output { stdout, stderr, blocks, .. } = &state.run.output;
        let has_printed = stdout.total_bytes + stderr.total_bytes + blocks.len() > 0;
        let signs = [
            (state.clock.now() > 0, "read the clock"),
            (state.random.current_pos::<u64>() > 0, "drew random bytes"),
            (has_printed, "printed"),
            (state.files.tmp_bytes() > 0, "made a file"),
            (!state.table.is_empty(), "left a handle open"),
        ];
        signs.into_iter().find(|(is_there, _)| *is_there).map(|(_, what)| what)
    }
}

/// A guest's own failure would happen every time, and so is an answer. The host's is not.
pub(super) fn answer_of<T>(outcome: Result<T>) -> Result<Option<T>, RunError> {
    match outcome {
        Ok(answer) => Ok(Some(answer)),
        Err(trap) => match trap.downcast_ref::<RunError>() {
            Some(error) if error.kind == ErrorKind::Host => Err(error.clone()),
            _ => {
                tracing::debug!("work on packages ended early: {trap:#}");
                Ok(None)
            }
        },
    }
}

struct Nowhere;

fn out_of_reach<T>() -> Result<T, RunError> {
    Err(RunError::new(ErrorKind::Exception, "no script is running"))
}

#[async_trait]
impl World for Nowhere {
    fn read_clock(&mut self, now: Micros) -> Micros {
        now
    }

    async fn start(&mut self, _: CallId, _: Call) -> Result<(), RunError> {
        out_of_reach()
    }

    async fn wait(&mut self, _: Micros, _: Until) -> Result<Wake, RunError> {
        out_of_reach()
    }

    fn abandon(&mut self, _: CallId) -> Option<Answer> {
        None
    }

    async fn ask(&mut self, _: Question, _: Value) -> Result<Reply, RunError> {
        out_of_reach()
    }

    fn file(&mut self, _: &FileOp, _: Option<&FileHandle>) -> Result<FileResult, RunError> {
        out_of_reach()
    }
}
