//! CPython as a component: starts the interpreter, then hands each script to the prelude.
//!
//! Invariant: nothing here knows what a script means. Behaviour lives in `python/prelude`, which can
//! change without rebuilding the engine.

#[path = "../../../python/common/mod.rs"]
mod common;
mod interpreter;
mod json;
mod libc;
mod natives;
mod planned;
mod sqlite;
mod types;

use std::sync::OnceLock;

use pyo3::call::PyCallArgs;
use pyo3::exceptions::PySystemError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use {ruff_python_ast as ast, ruff_python_parser as parser};

use bindings::wasm_exec::sandbox::output::{self, Channel};
use bindings::{ErrorKind, Guest, Outcome, Script, ScriptError, ScriptValue, SourceFile};

#[expect(clippy::too_many_arguments, reason = "the generated code flattens records")]
mod bindings {
    wit_bindgen::generate!({ path: "../../../wit", world: "engine" });
}

/// The prelude file that loads the others. It defines `boot(sources)`, which returns an object
/// with a function for each export but `init`.
const BOOT_FILE: &str = "boot.py";

static EXPORTS: OnceLock<Py<PyAny>> = OnceLock::new();

struct Engine;
bindings::export!(Engine with_types_in bindings);

impl Guest for Engine {
    fn init(prelude: Vec<SourceFile>) -> Result<(), String> {
        std::panic::set_hook(Box::new(|panic| {
            output::write(Channel::Stderr, &format!("the Python engine {panic}\n"));
        }));
        interpreter::start()?;
        sqlite::fit_to_wasi();
        let exports = Python::attach(|py| boot(prelude, py).map_err(|error| describe(&error, py)))?;
        EXPORTS.set(exports).map_err(|_| "`init` was called twice")?;
        // Drawn now, the keys of Rust's hash maps take nothing from a script's random stream.
        std::hint::black_box(std::hash::RandomState::new());
        common::libc::prepare_for_snapshot();
        if common::libc::has_open_files() {
            return Err("a file was left open, which a snapshot cannot hold".into());
        }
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
        forward("compile", (path,), |code| Ok(code.cast::<PyBytes>()?.as_bytes().to_vec())).ok()
    }

    fn imports(source: String, name: String) -> Vec<String> {
        forward("imports", (source, name), |names| names.extract()).unwrap_or_default()
    }

    fn preload(imports: Vec<String>) -> bool {
        let loaded = forward("preload", (imports,), |loaded| loaded.is_truthy());
        common::libc::prepare_for_snapshot();
        loaded == Ok(true) && !common::libc::has_open_files()
    }
}

/// Calls the prelude's function for an export. An exception comes back as its traceback.
fn forward<T>(
    export: &str,
    arguments: impl for<'py> PyCallArgs<'py>,
    read: impl FnOnce(&Bound<PyAny>) -> PyResult<T>,
) -> Result<T, String> {
    Python::attach(|py| {
        let reply = EXPORTS.get().expect("`init` comes first").bind(py).call_method1(export, arguments);
        reply.and_then(|reply| read(&reply)).map_err(|error| describe(&error, py))
    })
}

fn boot(prelude: Vec<SourceFile>, py: Python) -> PyResult<Py<PyAny>> {
    let builtins = py.import("builtins")?;
    let (globals, sources) = (PyDict::new(py), PyDict::new(py));
    for SourceFile { path, text } in prelude {
        if path == BOOT_FILE {
            let code = builtins.call_method1("compile", (text, path, "exec"))?;
            builtins.call_method1("exec", (code, &globals))?;
        } else {
            sources.set_item(path, text)?;
        }
    }
    Ok(globals.as_any().get_item("boot")?.call1((sources,))?.unbind())
}

/// Reads the prelude's `(tag, *fields)`; see `Outcome` in `_sandbox/outcome.py`.
fn outcome(reply: &Bound<PyAny>) -> PyResult<Outcome> {
    let reply: Vec<Bound<PyAny>> = reply.extract()?;
    let malformed = || PySystemError::new_err("the prelude returned a malformed outcome");
    let (tag, fields) = reply.split_first().ok_or_else(malformed)?;
    Ok(match (natives::printed(tag)?.as_str(), fields) {
        ("finished", []) => Outcome::Finished(None),
        ("finished", [json, returned]) => Outcome::Finished(Some(ScriptValue {
            json: natives::printed(json)?,
            returned: returned.is_truthy()?,
        })),
        ("exited", [code]) => Outcome::Exited(code.extract()?),
        (kind, [message, line, traceback]) => Outcome::Failed(ScriptError {
            kind: common::names::error_kind(kind),
            message: natives::printed(message)?,
            line: line.extract()?,
            traceback: natives::printed(traceback)?,
        }),
        _ => return Err(malformed()),
    })
}

fn describe(error: &PyErr, py: Python) -> String {
    let frames = error.traceback(py).and_then(|traceback| traceback.format().ok());
    let cause = error.cause(py).map(|cause| describe(&cause, py) + "\n");
    format!("{}{}{error}", cause.unwrap_or_default(), frames.unwrap_or_default())
}
