//! Runs a script in a fresh WebAssembly instance, within its limits.
//!
//! Invariant: no MCP library's type enters this module, no Wasmtime type leaves it, and a guest
//! learns nothing that did not come from its `Origin`, its packages or through its `World`.

mod artifacts;
mod bindings;
mod budget;
mod bytecode;
mod calls;
mod checkpoints;
mod clock;
#[cfg(feature = "cpython")]
mod cpython;
mod engines;
mod instance;
mod memory;
mod memory_changes;
#[cfg(feature = "cpython")]
mod memory_exports;
mod output;
mod preload;
pub(crate) mod reporting;
mod runtime;
#[cfg(feature = "cpython")]
mod snapshot;
mod state;
mod survey;
#[cfg(test)]
mod tests;
mod tuning;
mod wasi;
mod worker;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::{OnceCell, OwnedSemaphorePermit, Semaphore};

pub(crate) use self::budget::Budget;
use self::engines::Engines;
pub(crate) use self::engines::engine_identity;
pub(crate) use self::instance::{Execution, Instance, Job, ScriptValue, Stopper};
pub(crate) use self::memory::is_starved;
pub(crate) use self::output::{Capture, Echo};
pub use self::output::{Channel, Printed};
pub use self::runtime::Progress;
pub(crate) use self::runtime::{OnProgress, Runtime};
use crate::script::RuntimeSpec;
use crate::store::Home;
use crate::store::derived::DerivedFiles;

/// The engines and the pool of instance slots. One serves a whole process.
pub(crate) struct Sandbox {
    pub budget: Arc<Budget>,
    /// Where packages are installed.
    pub home: Option<Home>,
    free_slots: Arc<Semaphore>,
    engines: Engines,
    runtimes: Mutex<HashMap<RuntimeSpec, Arc<OnceCell<Arc<Runtime>>>>>,
    derived: DerivedFiles,
    /// Held while packages are imported for a snapshot, which takes twice an instance's memory.
    preloading: tokio::sync::Mutex<()>,
    on_progress: Option<OnProgress>,
}

impl Sandbox {
    /// Costs nothing until a language is first used. Callers keep their instances within `slots`.
    pub fn new(
        slots: usize,
        budget: Arc<Budget>,
        home: Option<Home>,
        on_progress: Option<OnProgress>,
    ) -> Arc<Self> {
        let cache = home.as_ref().map(|home| home.cache.join("engines"));
        let slots = slots.try_into().unwrap_or(u32::MAX);
        Arc::new(Self {
            budget,
            home,
            free_slots: Arc::new(Semaphore::new(slots as usize)),
            derived: DerivedFiles { folder: cache.as_ref().map(|cache| cache.join("packages")) },
            engines: Engines::new(slots, cache),
            runtimes: Mutex::default(),
            preloading: Default::default(),
            on_progress,
        })
    }

    /// Compares each unpacked engine with the one in this program, and repairs those that differ. Blocks.
    pub fn repair_engines(&self) -> Vec<String> {
        self.engines.repair()
    }

    /// Waits only for a discarded instance that is still being wiped, or for work on packages.
    async fn free_slot(&self) -> OwnedSemaphorePermit {
        self.free_slots.clone().acquire_owned().await.expect("the semaphore is never closed")
    }
}
