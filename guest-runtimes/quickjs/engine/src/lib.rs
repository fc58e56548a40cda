//! QuickJS as a sandbox engine.
//!
//! The event loop and every API that a script sees are JavaScript, in `../prelude`. This crate
//! loads that prelude and lends it the functions declared in `../native.d.ts`.

#![expect(clippy::too_many_arguments, reason = "wit-bindgen flattens the record that `run` takes")]

mod convert;
mod hooks;
mod intl;
mod json;
mod natives;
mod packages;
mod prelude;
mod script;
mod sqlite;

use std::cell::OnceCell;

use rquickjs::{CatchResultExt, Context, Ctx, Function, Object, Persistent, Runtime, Value};

use crate::convert::Text;
use crate::wasm_exec::sandbox::output;

wit_bindgen::generate!({ path: "../../../wit", world: "engine" });

/// Well inside the 8 MiB stack, so that a native called from the deepest frame still has room.
const MAX_STACK_BYTES: usize = 3 << 20;

/// Reference counting frees most garbage at once. The cycle collector writes to every object, which
/// would copy the whole snapshot, so it waits until the heap has grown by this much.
const FIRST_COLLECTION_BYTES: usize = 22 << 20;

struct Engine {
    context: Context,
    /// The exports of the prelude's `main.js`.
    main: Persistent<Object<'static>>,
}

thread_local! {
    static ENGINE: OnceCell<Engine> = const { OnceCell::new() };
}

struct QuickJs;
export!(QuickJs);

impl Guest for QuickJs {
    fn init(files: Vec<SourceFile>) -> Result<(), String> {
        std::panic::set_hook(Box::new(|panic| {
            output::write(output::Channel::Stderr, &format!("{panic}\n"));
        }));
        let engine = start(files)?;
        ENGINE.with(|slot| slot.set(engine).map_err(|_| "`init` was called twice"))?;
        // A first hash map would otherwise draw its keys from the script's random stream.
        let _ = std::hash::RandomState::new();
        natives::forget_preopens();
        Ok(())
    }

    fn run(script: Script) -> Outcome {
        if let Some(seed) = script.seed {
            natives::seed_math_random(seed);
        }
        with_prelude(|main| run_script(main, script)).unwrap_or_else(|message| {
            Outcome::Failed(ScriptError {
                kind: ErrorKind::Exception,
                message,
                line: None,
                traceback: String::new(),
            })
        })
    }

    fn compile(path: String) -> Option<Vec<u8>> {
        with_prelude(|main| packages::compile_ahead(main.ctx(), &path)).ok().flatten()
    }

    fn imports(source: String, _name: String) -> Vec<String> {
        let imports = script::leading_imports(&source);
        with_prelude(|main| main.get::<_, Function>("packageImports")?.call((imports,))).unwrap_or_default()
    }

    fn preload(imports: Vec<String>) -> bool {
        let loaded = with_prelude(|main| main.get::<_, Function>("preload")?.call((imports,)));
        if loaded != Ok(true) || natives::has_drawn_math_random() || natives::has_open_files() {
            return false;
        }
        natives::forget_preopens();
        with_engine(|engine| postpone_collection(engine.context.runtime()));
        true
    }
}

fn with_engine<T>(action: impl FnOnce(&Engine) -> T) -> T {
    ENGINE.with(|slot| action(slot.get().expect("the snapshot is taken after `init`")))
}

fn with_prelude<T>(action: impl FnOnce(&Object<'_>) -> rquickjs::Result<T>) -> Result<T, String> {
    with_engine(|engine| {
        engine.context.with(|ctx| {
            let result = engine.main.clone().restore(&ctx).and_then(|main| action(&main));
            result.catch(&ctx).map_err(|error| error.to_string())
        })
    })
}

fn start(files: Vec<SourceFile>) -> Result<Engine, String> {
    let runtime = Runtime::new().map_err(|error| error.to_string())?;
    runtime.set_max_stack_size(MAX_STACK_BYTES);
    runtime.set_loader(prelude::RelativePaths, prelude::Sources(files));
    let context = Context::full(&runtime).map_err(|error| error.to_string())?;
    let (main, track_rejection) =
        context.with(|ctx| load(&ctx).catch(&ctx).map_err(|error| error.to_string()))?;
    runtime.set_host_promise_rejection_tracker(Some(Box::new(move |ctx, promise, reason, handled| {
        let tracked = track_rejection
            .clone()
            .restore(&ctx)
            .and_then(|track| track.call::<_, ()>((promise, reason, handled)));
        if tracked.is_err() {
            // QuickJS has no way to hear of it here.
            ctx.catch();
        }
    })));
    postpone_collection(&runtime);
    Ok(Engine { context, main })
}

fn postpone_collection(runtime: &Runtime) {
    runtime.run_gc();
    runtime.set_gc_threshold(runtime.memory_usage().malloc_size as usize + FIRST_COLLECTION_BYTES);
}

fn load(ctx: &Ctx<'_>) -> rquickjs::Result<(Persistent<Object<'static>>, Persistent<Function<'static>>)> {
    let native = Object::new(ctx.clone())?;
    natives::install(&native)?;
    intl::install(&native)?;
    json::install(&native)?;
    packages::install(&native)?;
    script::install(&native)?;
    sqlite::install(&native)?;
    ctx.globals().set("native", native)?;
    let main: Object = rquickjs::Module::import(ctx, "main.js")?.finish()?;
    let track_rejection: Function = main.get("trackRejection")?;
    Ok((Persistent::save(ctx, main), Persistent::save(ctx, track_rejection)))
}

fn run_script(main: &Object<'_>, script: Script) -> rquickjs::Result<Outcome> {
    let run: Function = main.get("run")?;
    let outcome: Object = run.call((script.source, script.name, script.input, script.keep_globals))?;
    if let Some(code) = outcome.get("exitCode")? {
        return Ok(Outcome::Exited(code));
    }
    if let Some(error) = outcome.get::<_, Option<Object>>("error")? {
        return Ok(Outcome::Failed(ScriptError {
            kind: match error.get::<_, String>("kind")?.as_str() {
                "syntax" => ErrorKind::Syntax,
                "tool" => ErrorKind::Tool,
                "stack" => ErrorKind::Stack,
                "memory" => ErrorKind::Memory,
                _ => ErrorKind::Exception,
            },
            message: error.get::<_, Text>("message")?.to_string(),
            line: error.get("line")?,
            traceback: error.get::<_, Text>("traceback")?.to_string(),
        }));
    }
    let returned = outcome.get::<_, Value>("returned")?.as_bool() == Some(true);
    let json: Option<Text> = outcome.get("json")?;
    Ok(Outcome::Finished(json.map(|json| ScriptValue { json: json.to_string(), returned })))
}
