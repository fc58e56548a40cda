//! Lets SQLite lock its files, so that two connections of one script exclude each other.
//!
//! Its `unix` VFS keeps track of a process's own connections itself. It needs `fcntl`, whose locks
//! WASI lacks, only to learn about other processes.

use std::ffi::{c_int, c_short};

/// SQLite defines these itself on WASI. Which `F_GETLK` it takes depends on libc's headers.
const F_GETLK: [c_int; 2] = [5, 12];
const F_UNLCK: c_short = 2;

type Fcntl = unsafe extern "C" fn(c_int, c_int, *const *mut c_short) -> c_int;

/// What `xSetSystemCall` takes for `fcntl`.
pub fn system_call() -> unsafe extern "C" fn() {
    // SAFETY: SQLite casts the pointer back to the type of `fcntl` before it calls it.
    unsafe { std::mem::transmute::<Fcntl, unsafe extern "C" fn()>(fcntl) }
}

/// Grants every lock. In WebAssembly, variadic arguments arrive behind one pointer.
unsafe extern "C" fn fcntl(_descriptor: c_int, command: c_int, rest: *const *mut c_short) -> c_int {
    if F_GETLK.contains(&command) {
        // SAFETY: this command's argument is a `struct flock`, whose first field is the lock's type.
        unsafe { rest.read().write(F_UNLCK) };
    }
    0
}
