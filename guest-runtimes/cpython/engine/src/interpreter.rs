//! Starts CPython, with its library in `/engine` and nothing taken from an environment.

use std::ffi::{CStr, c_int};
use std::mem::MaybeUninit;

use pyo3::ffi;

use crate::natives::_engine;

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
        check(status)
    }
}

fn check(status: ffi::PyStatus) -> Result<(), String> {
    if status.err_msg.is_null() {
        return Ok(());
    }
    // SAFETY: a status holds a static C string.
    let reason = unsafe { CStr::from_ptr(status.err_msg) }.to_string_lossy();
    Err(format!("CPython did not start from `/engine`: {reason}"))
}
