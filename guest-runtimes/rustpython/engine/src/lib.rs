//! RustPython as a component: starts the interpreter, then hands each script to the prelude.
//!
//! Invariant: nothing here knows what a script means. Behaviour lives in `python/prelude`, which can
//! change without rebuilding the engine.

mod allocator;
#[path = "../../../python/common/mod.rs"]
mod common;
mod float;
mod json;
mod local_time;
mod memcmp;
mod natives;
mod planned;
mod shortcuts;
mod sqlite;
mod sum;

use std::cell::OnceCell;

use rustpython_vm::builtins::{PyBaseExceptionRef, PyBytesRef, PyStrRef, PyTupleRef};
use rustpython_vm::compiler::{Mode, ast, parser};
use rustpython_vm::convert::ToPyObject;
use rustpython_vm::function::IntoFuncArgs;
use rustpython_vm::{Interpreter, PyObjectRef, PyResult, Settings, TryFromObject, VirtualMachine};

use bindings::wasm_exec::sandbox::output::{self, Channel};
use bindings::{ErrorKind, Guest, Outcome, Script, ScriptError, ScriptValue, SourceFile};

#[expect(clippy::too_many_arguments, reason = "the generated code flattens records")]
mod bindings {
    wit_bindgen::generate!({ path: "../../../wit", world: "engine" });
}

/// The prelude file that loads the others. It defines `boot(sources)`, which returns an object
/// with a function for each export but `init`.
const BOOT_FILE: &str = "boot.py";

struct Runtime {
    interpreter: Interpreter,
    exports: PyObjectRef,
}

thread_local! {
    static RUNTIME: OnceCell<Runtime> = const { OnceCell::new() };
}

struct Engine;
bindings::export!(Engine with_types_in bindings);

impl Guest for Engine {
    fn init(prelude: Vec<SourceFile>) -> Result<(), String> {
        std::panic::set_hook(Box::new(|panic| {
            output::write(Channel::Stderr, &format!("the Python engine {panic}\n"));
        }));
        let interpreter = interpreter();
        let exports = interpreter.enter(|vm| boot(prelude, vm).map_err(|error| describe(&error, vm)))?;
        RUNTIME.with(|runtime| {
            runtime.set(Runtime { interpreter, exports }).map_err(|_| "`init` was called twice")
        })?;
        // Drawn now, the keys of Rust's hash maps take nothing from a script's random stream.
        std::hint::black_box(std::hash::RandomState::new());
        prepare_for_snapshot();
        Ok(())
    }

    fn run(script: Script) -> Outcome {
        let Script { source, name, input, seed, keep_globals } = script;
        forward("run", (source, name, input, seed, keep_globals), outcome).unwrap_or_else(|message| {
            let (kind, traceback) = (ErrorKind::Exception, String::new());
            Outcome::Failed(ScriptError { kind, message, line: None, traceback })
        })
    }

    fn compile(path: String) -> Option<Vec<u8>> {
        let code = forward("compile", (path,), |code, vm| code.try_into_value::<PyBytesRef>(vm));
        code.ok().map(|code| code.as_bytes().to_vec())
    }

    fn imports(source: String, name: String) -> Vec<String> {
        let imports =
            forward("imports", (source, name), |names, vm| names.try_into_value::<Vec<PyStrRef>>(vm));
        imports.unwrap_or_default().iter().map(|name| natives::lossy(name).into_owned()).collect()
    }

    fn preload(imports: Vec<String>) -> bool {
        let loaded = forward("preload", (List(imports),), |loaded, vm| loaded.try_into_value(vm));
        prepare_for_snapshot();
        loaded == Ok(true) && !common::libc::has_open_files()
    }
}

struct List(Vec<String>);

impl ToPyObject for List {
    fn to_pyobject(self, vm: &VirtualMachine) -> PyObjectRef {
        vm.ctx.new_list(self.0.into_iter().map(|item| vm.new_pyobj(item)).collect()).into()
    }
}

/// Calls the prelude's function for an export. An exception comes back as its traceback.
fn forward<T>(
    export: &str,
    arguments: impl IntoFuncArgs,
    read: impl FnOnce(PyObjectRef, &VirtualMachine) -> PyResult<T>,
) -> Result<T, String> {
    RUNTIME.with(|runtime| {
        let Runtime { interpreter, exports } = runtime.get().expect("`init` comes first");
        interpreter.enter(|vm| {
            let reply = vm.call_method(exports, export, arguments);
            reply.and_then(|reply| read(reply, vm)).map_err(|error| describe(&error, vm))
        })
    })
}

fn prepare_for_snapshot() {
    common::libc::prepare_for_snapshot();
    allocator::prepare_for_snapshot();
}

fn interpreter() -> Interpreter {
    let mut settings = Settings::default();
    settings.hash_seed = Some(0);
    settings.ignore_environment = true;
    settings.import_site = false;
    settings.install_signal_handlers = false;
    settings.utf8_mode = 1;
    settings.write_bytecode = false;
    let builder = Interpreter::builder(settings);
    // `init_stdlib` would do this too, and also embed a path of the machine that built it.
    let mut modules = rustpython_stdlib::stdlib_module_defs(&builder.ctx);
    modules.extend([natives::module_def(&builder.ctx), sqlite::module_def(&builder.ctx)]);
    builder
        .add_native_modules(&modules)
        .add_frozen_modules(rustpython::pylib::FROZEN_STDLIB)
        // `fetch-python.sh` fills this folder.
        .add_frozen_modules(rustpython_vm::py_freeze!(dir = "../target/python"))
        .build()
}

fn boot(prelude: Vec<SourceFile>, vm: &VirtualMachine) -> PyResult {
    let scope = vm.new_scope_with_builtins();
    let sources = vm.ctx.new_dict();
    for SourceFile { path, text } in prelude {
        if path == BOOT_FILE {
            let code = vm
                .compile(&text, Mode::Exec, BOOT_FILE)
                .map_err(|error| error.into_pyexception(vm, Some(&text)))?;
            vm.run_code_obj(code, scope.clone())?;
        } else {
            sources.set_item(path.as_str(), vm.new_pyobj(text), vm)?;
        }
    }
    scope.globals.get_item("boot", vm)?.call((sources,), vm)
}

/// Reads the prelude's `(tag, *fields)`; see `Outcome` in `_sandbox/outcome.py`.
fn outcome(reply: PyObjectRef, vm: &VirtualMachine) -> PyResult<Outcome> {
    let reply = PyTupleRef::try_from_object(vm, reply)?;
    let text = |field: &PyObjectRef| PyResult::Ok(natives::lossy(field.str(vm)?.as_ref()).into_owned());
    let malformed = || vm.new_system_error("the prelude returned a malformed outcome");
    let (tag, fields) = reply.as_slice().split_first().ok_or_else(malformed)?;
    Ok(match (text(tag)?.as_str(), fields) {
        ("finished", []) => Outcome::Finished(None),
        ("finished", [json, returned]) => Outcome::Finished(Some(ScriptValue {
            json: text(json)?,
            returned: returned.clone().try_into_value(vm)?,
        })),
        ("exited", [code]) => Outcome::Exited(code.clone().try_into_value(vm)?),
        (kind, [message, line, traceback]) => Outcome::Failed(ScriptError {
            kind: common::names::error_kind(kind),
            message: text(message)?,
            line: line.clone().try_into_value(vm)?,
            traceback: text(traceback)?,
        }),
        _ => return Err(malformed()),
    })
}

fn describe(error: &PyBaseExceptionRef, vm: &VirtualMachine) -> String {
    let mut text = String::new();
    // Writing to a `String` cannot fail.
    let _ = vm.write_exception(&mut text, error);
    text
}
