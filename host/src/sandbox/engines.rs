//! Loads and links each engine once, into a pool of instance slots.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use wasmtime::component::{Component, HasSelf, InstancePre, Linker};
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig, Result, Store};

use super::artifacts::{self, Artifact};
use super::bindings::{self, EngineIndices};
use super::memory::MAX_TABLE_ELEMENTS;
use super::state::State;
use super::{Sandbox, tuning, wasi};
use crate::files::Archive;
use crate::report::RunError;
use crate::script::EngineKind;
use crate::util::units::MIB;

pub(super) struct Engines {
    pub slots: u32,
    pub cache: Option<PathBuf>,
    /// The small engines share it. CPython has its own, so that they do not pay for its exceptions.
    pool: OnceLock<Result<Engine, RunError>>,
    /// A test puts a rogue engine here.
    pub quickjs: Option<&'static Artifact>,
    linked: [OnceLock<Result<Arc<Linked>, RunError>>; 3],
}

pub(super) struct Linked {
    pub kind: EngineKind,
    instance: InstancePre<State>,
    exports: EngineIndices,
    /// CPython's standard library and packages.
    pub files: Option<Arc<Archive>>,
}

/// Names an engine's version, for traces and sessions.
pub(crate) fn engine_identity(kind: EngineKind) -> String {
    let identity = match kind {
        EngineKind::CPython => option_env!("cpython_IDENTITY"),
        _ => artifacts::of(kind).map(|artifact| artifact.identity),
    };
    [kind.name(), env!("CARGO_PKG_VERSION"), identity.unwrap_or_default()].join("-")
}

impl Engines {
    pub fn new(slots: u32, cache: Option<PathBuf>) -> Self {
        let quickjs = artifacts::of(EngineKind::QuickJs);
        Self { slots, cache, pool: OnceLock::new(), quickjs, linked: Default::default() }
    }

    pub fn repair(&self) -> Vec<String> {
        let Some(cache) = &self.cache else { return Vec::new() };
        let small = [self.quickjs, artifacts::of(EngineKind::RustPython)].into_iter().flatten();
        let repairs = small.filter_map(|artifact| artifact.repair(cache));
        #[cfg(feature = "cpython")]
        let repairs = repairs.chain(super::cpython::remove_damaged(cache));
        repairs.collect()
    }
}

impl Sandbox {
    /// The very first time, this unpacks the engine or even compiles it. Blocks.
    pub(super) fn linked(&self, kind: EngineKind) -> Result<Arc<Linked>, RunError> {
        let failed = |error: wasmtime::Error| match error.downcast() {
            Ok(error) => error,
            Err(error) => RunError::host(format!("cannot load the {} engine: {error:#}", kind.name())),
        };
        self.engines.linked[kind as usize]
            .get_or_init(|| self.load(kind).map(Arc::new).map_err(failed))
            .clone()
    }

    fn load(&self, kind: EngineKind) -> Result<Linked> {
        let Engines { slots, cache, pool, quickjs, .. } = &self.engines;
        let (artifact, feature) = match kind {
            EngineKind::QuickJs => (*quickjs, "javascript"),
            EngineKind::RustPython => (artifacts::of(kind), "python"),
            #[cfg(feature = "cpython")]
            EngineKind::CPython => return self.load_cpython(),
            #[cfg(not(feature = "cpython"))]
            EngineKind::CPython => (None, "cpython"),
        };
        let missing = || wasmtime::format_err!("turn on the `{feature}` feature of `wasm-exec`");
        let engine = pool.get_or_init(|| pooled_engine(tuning::config(), pool_of(*slots))).clone()?;
        Linked::new(kind, &artifact.ok_or_else(missing)?.load(&engine, cache.as_deref())?, None)
    }
}

impl Linked {
    pub fn new(kind: EngineKind, component: &Component, files: Option<Arc<Archive>>) -> Result<Self> {
        let instance = linker(component.engine())?.instantiate_pre(component)?;
        Ok(Self { kind, exports: EngineIndices::new(&instance)?, instance, files })
    }

    pub fn store(&self, state: State) -> Store<State> {
        let mut store = Store::new(self.instance.engine(), state);
        store.limiter_async(|state| &mut state.memory);
        store
    }

    pub async fn instantiate(
        &self,
        store: &mut Store<State>,
    ) -> Result<(bindings::Engine, wasmtime::component::Instance)> {
        // This is free, since it burns fuel only where the snapshot is copied and not mapped, as on Windows.
        let fuel = store.get_fuel()?;
        store.set_fuel(u64::MAX)?;
        let instance = self.instance.instantiate_async(&mut *store).await?;
        store.set_fuel(fuel)?;
        Ok((self.exports.load(store, &instance)?, instance))
    }
}

pub(super) fn linker(engine: &Engine) -> Result<Linker<State>> {
    let mut linker = Linker::new(engine);
    bindings::Engine::add_to_linker::<_, HasSelf<State>>(&mut linker, |state| state)?;
    wasi::add_to_linker(&mut linker)?;
    Ok(linker)
}

pub(super) fn pool_of(slots: u32) -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(slots)
        .total_memories(slots)
        .total_stacks(slots)
        // Besides the engine itself, a component has small modules that wire up its imports.
        .total_core_instances(slots.saturating_mul(8))
        .total_tables(slots.saturating_mul(2))
        .table_elements(MAX_TABLE_ELEMENTS)
        .max_unused_warm_slots(8)
        // Wiping a few pages by hand is quicker than having the kernel fault them in again.
        .linear_memory_keep_resident(2 * MIB)
        .table_keep_resident(MIB / 2)
        .async_stack_keep_resident(64 * 1024)
        .pagemap_scan(Enabled::Auto);
    pool
}

pub(super) fn pooled_engine(mut config: Config, pool: PoolingAllocationConfig) -> Result<Engine, RunError> {
    config
        // Deep enough that the interpreters reach their own, catchable, recursion limits first.
        .max_wasm_stack(64 * MIB)
        .async_stack_size(66 * MIB)
        // Otherwise one deep recursion would leave its whole stack resident.
        .async_stack_zeroing(true);
    let pooled = || Engine::new(config.clone().allocation_strategy(pool));
    let engine = if cfg!(windows) {
        // It can share neither snapshots nor stacks, and would commit memory for the tables of every slot.
        Engine::new(&config)
    } else if cfg!(target_arch = "aarch64") {
        // Some of its kernels give a process only 512 GiB of address space.
        pooled().or_else(|_| Engine::new(&config))
    } else {
        pooled()
    };
    engine.map_err(|error| {
        RunError::host(format!(
            "cannot reserve address space for the sandbox: {error:#}\n\
             hint: each run reserves over 4 GiB of it without using it; lift `ulimit -v`, and limit memory with `--memory`"
        ))
    })
}
