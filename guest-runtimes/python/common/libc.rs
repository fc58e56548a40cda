//! Fits wasi-libc to a snapshot, and to a host that has no WASI stdio.

use std::ffi::{c_char, c_int};

/// libc reuses freed numbers, so an import would need this many files open at once to pass it.
const MAX_DESCRIPTORS: c_int = 4096;

unsafe extern "C" {
    static mut __wasilibc_cwd: *const c_char;
    fn fstat(descriptor: c_int, status: *mut [u64; 32]) -> c_int;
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

/// Whether a file is still open once the preopens are not. A snapshot could not hold its handle.
pub fn has_open_files() -> bool {
    // SAFETY: `fstat` takes any number, and the buffer is larger than a `struct stat`. Unlike `close`,
    // it does not make libc ask for the preopens again.
    (3..MAX_DESCRIPTORS).any(|descriptor| unsafe { fstat(descriptor, &mut [0; 32]) } == 0)
}

/// Replaces libc's own, which asks WASI for a terminal while the interpreter starts.
#[unsafe(no_mangle)]
extern "C" fn isatty(_descriptor: c_int) -> c_int {
    0
}
