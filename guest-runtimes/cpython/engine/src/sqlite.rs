//! Gives SQLite locks, randomness and sleep, for which it would go to the operating system.

use std::ffi::{c_char, c_int};

use pyo3::prelude::*;

use crate::common::sqlite_locks;
use crate::interpreter;

/// The start of `sqlite3_vfs`.
#[repr(C)]
struct Vfs {
    version_to_dl_close: [usize; 14],
    randomness: unsafe extern "C" fn(*mut Vfs, c_int, *mut u8) -> c_int,
    sleep: extern "C" fn(*mut Vfs, c_int) -> c_int,
    clocks_and_last_error: [usize; 3],
    set_system_call: unsafe extern "C" fn(*mut Vfs, *const c_char, unsafe extern "C" fn()) -> c_int,
}

unsafe extern "C" {
    fn sqlite3_vfs_find(name: *const c_char) -> *mut Vfs;
    fn sqlite3_vfs_register(vfs: *mut Vfs, make_default: c_int) -> c_int;
    fn getentropy(out: *mut u8, length: usize) -> c_int;
}

pub fn fit_to_wasi() {
    // SAFETY: CPython's `sqlite3` does not expose these. The VFS is built in, and of version 3.
    unsafe {
        let vfs = sqlite3_vfs_find(c"unix".as_ptr());
        ((*vfs).set_system_call)(vfs, c"fcntl".as_ptr(), sqlite_locks::system_call());
        ((*vfs).randomness, (*vfs).sleep) = (randomness, sleep);
        sqlite3_vfs_register(vfs, 1);
    }
}

/// SQLite asks once, at its first need, for a seed of 44 bytes.
unsafe extern "C" fn randomness(_: *mut Vfs, length: c_int, out: *mut u8) -> c_int {
    // SAFETY: SQLite passes a buffer of this length.
    if unsafe { getentropy(out, length as usize) } == 0 { length } else { 0 }
}

/// SQLite waits for a lock. The prelude's `time.sleep` gives a turn to the thread that holds it.
extern "C" fn sleep(_: *mut Vfs, microseconds: c_int) -> c_int {
    let seconds = f64::from(microseconds) / 1e6;
    interpreter::call_back(|py| py.import("time")?.call_method1("sleep", (seconds,)).map(drop));
    microseconds
}
