//! Runs an engine's `init` and captures the memory that it leaves.
//!
//! The engine sees a stopped clock and fixed random bytes, so the same inputs give the same snapshot.

use wasmtime::component::types::ComponentItem;
use wasmtime::component::{
    Component, ComponentType, Instance, Lift, Linker, Lower, ResourceType, Val, WasmList,
};
use wasmtime::{Engine, OptLevel, RegallocAlgorithm, Result, Store, bail, format_err};
use wasmtime_wizer::{ComponentInstanceState, Wizer};

#[derive(ComponentType, Lower)]
#[component(record)]
pub struct SourceFile {
    pub path: String,
    pub text: String,
}

pub fn take(engine_wasm: &[u8], prelude: Vec<SourceFile>) -> Result<Vec<u8>> {
    let wizer = Wizer::new();
    let (context, instrumented) = wizer.instrument_component(engine_wasm)?;

    // This code runs once, so compiling it quickly matters more than compiling it well.
    let mut config = crate::tuning::config();
    config
        .consume_fuel(false)
        .max_wasm_stack(6 << 20)
        .async_stack_size(7 << 20)
        .cranelift_opt_level(OptLevel::None)
        .cranelift_regalloc_algorithm(RegallocAlgorithm::SinglePass);
    let engine = Engine::new(&config)?;
    let component = Component::new(&engine, instrumented)?;
    let mut store = Store::new(&engine, ());
    let instance = sealed_linker(&component)?.instantiate(&mut store, &component)?;

    let init = instance.get_typed_func::<(Vec<SourceFile>,), (Result<(), String>,)>(&mut store, "init")?;
    init.call(&mut store, (prelude,))?.0.map_err(|error| format_err!("the prelude failed:\n{error}"))?;
    pollster::block_on(wizer.snapshot_component(&context, &mut Initialised { store, instance }))
}

fn sealed_linker(component: &Component) -> Result<Linker<()>> {
    let engine = component.engine();
    let mut linker = Linker::new(engine);
    for (interface, import) in component.component_type().imports(engine) {
        let ComponentItem::ComponentInstance(items) = import.ty else { continue };
        let mut instance = linker.instance(interface)?;
        for (name, item) in items.exports(engine) {
            let qualified = format!("{}#{name}", interface.split('@').next().unwrap_or(interface));
            match item.ty {
                ComponentItem::Resource(_) => {
                    instance.resource(name, ResourceType::host::<()>(), |_, _| Ok(()))?
                }
                ComponentItem::ComponentFunc(_) => {
                    instance.func_new(name, move |_, _, arguments, results| {
                        if let (Some(answer), [result]) = (answer(&qualified, arguments)?, results) {
                            *result = answer;
                        }
                        Ok(())
                    })?
                }
                _ => {}
            }
        }
    }
    Ok(linker)
}

fn answer(import: &str, arguments: &[Val]) -> Result<Option<Val>> {
    let function = import.rsplit('/').next().unwrap_or(import);
    let datetime =
        |nanos| Val::Record(vec![("seconds".into(), Val::U64(0)), ("nanoseconds".into(), Val::U32(nanos))]);
    Ok(Some(match (function, arguments) {
        ("output#write", [_, Val::String(text)]) => {
            eprint!("{text}");
            return Ok(None);
        }
        ("mcp#now" | "monotonic-clock#now", _) => Val::U64(0),
        ("monotonic-clock#resolution", _) => Val::U64(1000),
        ("wall-clock#now", _) => datetime(0),
        ("wall-clock#resolution", _) => datetime(1000),
        ("random#get-random-bytes" | "insecure#get-insecure-random-bytes", [Val::U64(length)]) => {
            Val::List((0..*length).map(|index| Val::U8((index * 167 + 13) as u8)).collect())
        }
        ("random#get-random-u64" | "insecure#get-insecure-random-u64", _) => Val::U64(1),
        ("insecure-seed#insecure-seed", _) => Val::Tuple(vec![Val::U64(1), Val::U64(2)]),
        ("environment#get-environment" | "environment#get-arguments" | "preopens#get-directories", _) => {
            Val::List(Vec::new())
        }
        ("environment#initial-cwd", _) => Val::Option(None),
        _ => bail!("`{import}` was called before the snapshot, where it does not exist"),
    }))
}

/// Lets Wizer read the instance. Its own adapter would pull most of Wasmtime's features into the build.
struct Initialised {
    store: Store<()>,
    instance: Instance,
}

impl Initialised {
    fn call<R: Lift + 'static>(&mut self, interface: &str, function: &str) -> R {
        let Self { store, instance } = self;
        let interface = instance.get_export_index(&mut *store, None, interface);
        let function = instance.get_export_index(&mut *store, interface.as_ref(), function);
        instance
            .get_typed_func::<(), (R,)>(&mut *store, function.expect("Wizer added this export"))
            .and_then(|accessor| accessor.call(store, ()))
            .expect("Wizer's accessors do not trap")
            .0
    }
}

impl ComponentInstanceState for Initialised {
    async fn call_func_ret_list_u8(
        &mut self,
        interface: &str,
        function: &str,
        read: impl FnOnce(&[u8]) + Send,
    ) {
        read(self.call::<WasmList<u8>>(interface, function).as_le_slice(&self.store));
    }

    async fn call_func_ret_s32(&mut self, interface: &str, function: &str) -> i32 {
        self.call(interface, function)
    }

    async fn call_func_ret_s64(&mut self, interface: &str, function: &str) -> i64 {
        self.call(interface, function)
    }

    async fn call_func_ret_f32(&mut self, interface: &str, function: &str) -> u32 {
        self.call::<f32>(interface, function).to_bits()
    }

    async fn call_func_ret_f64(&mut self, interface: &str, function: &str) -> u64 {
        self.call::<f64>(interface, function).to_bits()
    }
}
