//! Starts CPython, with its library in `/engine` and nothing taken from an environment.

use std::ffi::{CStr, c_int};
use std::mem::MaybeUninit;

use pyo3::ffi;
use pyo3::prelude::*;

use crate::natives::_engine;

/// How deep calls may nest through C, as in `lru_cache`, `json` and `pickle`. CPython's limit for
/// WASI is meant for a smaller stack than this engine has.
const WASI_C_RECURSION_LIMIT: u32 = 5_000;
const LINUX_C_RECURSION_LIMIT: u32 = 10_000;
/// `_Py_IMMORTAL_REFCNT`, where pointers have 32 bits.
const IMMORTAL_COUNT: u32 = u32::MAX >> 2;

unsafe extern "C" {
    /// Makes each extension of numpy, pandas and the rest a built-in module under its dotted name.
    fn register_extensions() -> c_int;
}

pub fn start() -> Result<(), String> {
    // SAFETY: pyo3 cannot configure an interpreter. These are the steps of CPython's manual for
    // embedding, in its order, and each `Init…Config` fills in the whole of its structure.
    unsafe {
        let mut early = MaybeUninit::uninit();
        ffi::PyPreConfig_InitIsolatedConfig(early.as_mut_ptr());
        let mut early = early.assume_init();
        early.utf8_mode = 1;
        check(ffi::Py_PreInitialize(&early))?;

        pyo3::append_to_inittab!(_engine);
        if register_extensions() != 0 {
            return Err("the extensions could not be registered".into());
        }

        let mut config = MaybeUninit::uninit();
        ffi::PyConfig_InitIsolatedConfig(config.as_mut_ptr());
        let mut config = config.assume_init();
        config.site_import = 0;
        config.write_bytecode = 0;
        (config.use_hash_seed, config.hash_seed) = (1, 0);
        check(ffi::PyConfig_SetBytesString(&raw mut config, &raw mut config.home, c"/engine".as_ptr()))?;
        let status = ffi::Py_InitializeFromConfig(&config);
        ffi::PyConfig_Clear(&mut config);
        check(status)?;
        // CPython has no setting for this limit. Each call leaves it one more level.
        for _ in WASI_C_RECURSION_LIMIT..LINUX_C_RECURSION_LIMIT {
            ffi::Py_LeaveRecursiveCall();
        }
    }
    Ok(())
}

fn check(status: ffi::PyStatus) -> Result<(), String> {
    if status.err_msg.is_null() {
        return Ok(());
    }
    // SAFETY: a status holds a static C string.
    let reason = unsafe { CStr::from_ptr(status.err_msg) }.to_string_lossy();
    Err(format!("CPython did not start from `/engine`: {reason}"))
}

/// Runs Python for C code that cannot pass an exception on. One is printed instead.
pub fn call_back<T>(work: impl FnOnce(Python) -> PyResult<T>) -> Option<T> {
    // SAFETY: SQLite runs with the GIL released, which pyo3 cannot know. The two calls are paired.
    unsafe {
        let state = ffi::PyGILState_Ensure();
        let result = Python::attach(|py| work(py).map_err(|error| error.write_unraisable(py, None)).ok());
        ffi::PyGILState_Release(state);
        result
    }
}

/// Stops counting references to an object, which then is never freed. False if that was already so.
pub fn make_immortal(object: &Bound<PyAny>) -> bool {
    // SAFETY: 3.13 has no public function for this. An object starts with its count, and this value
    // is the one that every `Py_INCREF` and `Py_DECREF` leaves alone.
    unsafe { object.as_ptr().cast::<u32>().replace(IMMORTAL_COUNT) != IMMORTAL_COUNT }
}
