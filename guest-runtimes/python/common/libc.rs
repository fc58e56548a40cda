//! Fits wasi-libc to a snapshot, and to a host that has no WASI stdio.

use std::ffi::{c_char, c_int};

/// libc reuses freed numbers, so an import would need this many files open at once to pass it.
const MAX_DESCRIPTORS: c_int = 4096;

unsafe extern "C" {
    static mut __wasilibc_cwd: *const c_char;
    fn close(descriptor: c_int) -> c_int;
    fn __wasilibc_reset_preopens();
    fn __wasilibc_deinitialize_environ();
}

/// Makes libc ask for the preopens and the environment again, and starts it in `/tmp`.
pub fn prepare_for_snapshot() {
    // SAFETY: libc has no safe way to do either, and `chdir` would open `/tmp` in every run, used
    // or not. There is one thread, and libc frees the old directory's name only if it allocated it.
    unsafe {
        __wasilibc_cwd = c"/tmp".as_ptr();
        __wasilibc_deinitialize_environ();
        __wasilibc_reset_preopens();
    }
}

/// Closes the files that are still open once the preopens are not, and says whether there were any.
pub fn close_leaked_files() -> bool {
    // SAFETY: `close` takes any number. Whoever holds one of these gets `EBADF`, and the caller
    // keeps no snapshot of that.
    (3..MAX_DESCRIPTORS).filter(|&descriptor| unsafe { close(descriptor) } == 0).count() > 0
}

/// Replaces libc's own, which asks WASI for a terminal while the interpreter starts.
#[unsafe(no_mangle)]
extern "C" fn isatty(_descriptor: c_int) -> c_int {
    0
}
