//! Runs an engine's `init`, captures the memory that it leaves, and compiles the result.
//!
//! The build script does this for the small engines, and the user's machine for CPython.

use wasmtime::component::{Component, ComponentType, Instance, Lift, Linker, Lower, WasmList};
use wasmtime::{Config, Engine, OptLevel, RegallocAlgorithm, Result, Store, format_err};
use wasmtime_wizer::{ComponentInstanceState, Wizer};

use super::memory_exports;

#[derive(ComponentType, Lower)]
#[component(record)]
pub struct SourceFile {
    pub path: String,
    pub text: String,
}

/// Compiles for a baseline processor, not this one, so that the result can be copied.
pub fn compiler(mut config: Config, target: &str) -> Result<Engine> {
    config.target(target)?.cranelift_nan_canonicalization(true);
    if target.starts_with("x86_64") {
        // SAFETY: Wasmtime has no safe way to name a feature level. It checks these features
        // against the processor before it loads the code.
        #[expect(unsafe_code, reason = "see above")]
        unsafe {
            config.cranelift_flag_enable("x86-64-v2");
        }
    }
    Engine::new(&config)
}

/// `link` gives the engine its imports, and the store that they work on.
pub async fn take<T: Send + 'static>(
    mut config: Config,
    engine_wasm: &[u8],
    prelude: Vec<SourceFile>,
    link: impl FnOnce(&Component) -> Result<(Linker<T>, Store<T>)>,
) -> Result<Vec<u8>> {
    let wizer = Wizer::new();
    let (context, instrumented) = wizer.instrument_component(engine_wasm)?;

    // This code runs once, so compiling it quickly matters more than compiling it well.
    config
        .consume_fuel(false)
        .max_wasm_stack(60 << 20)
        .async_stack_size(64 << 20)
        .cranelift_nan_canonicalization(true)
        .cranelift_opt_level(OptLevel::None)
        .cranelift_regalloc_algorithm(RegallocAlgorithm::SinglePass);
    let component = Component::new(&Engine::new(&config)?, instrumented)?;
    let (linker, mut store) = link(&component)?;
    let instance = linker.instantiate_async(&mut store, &component).await?;

    let init = instance.get_typed_func::<(Vec<SourceFile>,), (Result<(), String>,)>(&mut store, "init")?;
    init.call_async(&mut store, (prelude,))
        .await?
        .0
        .map_err(|error| format_err!("the prelude failed:\n{error}"))?;
    memory_exports::add(wizer.snapshot_component(&context, &mut Initialised { store, instance }).await?)
}

/// Lets Wizer read the instance. Its own adapter would pull most of Wasmtime's features into the build.
struct Initialised<T: 'static> {
    store: Store<T>,
    instance: Instance,
}

impl<T: Send> Initialised<T> {
    async fn call<R: Lift + 'static>(&mut self, interface: &str, function: &str) -> R {
        let Self { store, instance } = self;
        let interface = instance.get_export_index(&mut *store, None, interface);
        let function = instance.get_export_index(&mut *store, interface.as_ref(), function);
        let accessor =
            function.and_then(|function| instance.get_typed_func::<(), (R,)>(&mut *store, function).ok());
        accessor
            .expect("Wizer added this export")
            .call_async(store, ())
            .await
            .expect("Wizer's accessors do not trap")
            .0
    }
}

impl<T: Send> ComponentInstanceState for Initialised<T> {
    async fn call_func_ret_list_u8(
        &mut self,
        interface: &str,
        function: &str,
        read: impl FnOnce(&[u8]) + Send,
    ) {
        read(self.call::<WasmList<u8>>(interface, function).await.as_le_slice(&self.store));
    }

    async fn call_func_ret_s32(&mut self, interface: &str, function: &str) -> i32 {
        self.call(interface, function).await
    }

    async fn call_func_ret_s64(&mut self, interface: &str, function: &str) -> i64 {
        self.call(interface, function).await
    }

    async fn call_func_ret_f32(&mut self, interface: &str, function: &str) -> u32 {
        self.call::<f32>(interface, function).await.to_bits()
    }

    async fn call_func_ret_f64(&mut self, interface: &str, function: &str) -> u64 {
        self.call::<f64>(interface, function).await.to_bits()
    }
}
