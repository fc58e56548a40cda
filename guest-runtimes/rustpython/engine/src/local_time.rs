//! The C library's local time.

use std::ffi::c_int;

use rustpython_vm::vm::thread::with_current_vm;

/// Replaces libc's own, which knows only UTC, so that SQLite's `localtime` is Python's.
///
/// It fills in the first six fields of a `struct tm`, which are all that SQLite reads.
#[unsafe(no_mangle)]
unsafe extern "C" fn localtime_r(seconds: *const i64, out: *mut [c_int; 6]) -> *mut [c_int; 6] {
    // SAFETY: the caller passes a `time_t`.
    let seconds = unsafe { seconds.read() };
    let fields = with_current_vm(|vm| {
        let time = vm.call_method(&*vm.import("time", 0)?, "localtime", (seconds,))?;
        vm.extract_elements_with(&time, |field| field.try_into_value::<c_int>(vm))
    });
    let Ok([year, month, day, hour, minute, second, ..]) = fields.as_deref() else {
        return std::ptr::null_mut();
    };
    // SAFETY: the caller passes a `struct tm`.
    unsafe { out.write([*second, *minute, *hour, *day, month - 1, year - 1900]) };
    out
}
