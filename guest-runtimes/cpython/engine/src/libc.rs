//! Gives C code the run's output, time zone and locale, of which wasi-libc knows nothing.

use std::collections::BTreeSet;
use std::ffi::{CString, c_char, c_int};
use std::sync::{Mutex, OnceLock};

use pyo3::prelude::*;

use crate::bindings::wasm_exec::sandbox::output::{self, Channel};
use crate::interpreter;

/// `offset_at` of the prelude's `local_zone.py`. Until it is set, local time is UTC.
pub static OFFSET_AT: OnceLock<Py<PyAny>> = OnceLock::new();
/// A `struct tm` points at its zone's name, so each is kept.
static ZONE_NAMES: Mutex<BTreeSet<CString>> = Mutex::new(BTreeSet::new());

/// The start of `struct tm`.
#[repr(C)]
struct Time {
    calendar: [c_int; 8],
    is_dst: c_int,
    offset_seconds: c_int,
    zone: *const c_char,
}

/// The start of `struct lconv`.
#[repr(C)]
struct Conventions {
    decimal_point: *const c_char,
    thousands_sep: *const c_char,
    grouping: *const c_char,
}

unsafe extern "C" {
    fn gmtime_r(seconds: *const i64, out: *mut Time) -> *mut Time;
    fn localeconv() -> *mut Conventions;
    fn __real_write(descriptor: c_int, bytes: *const u8, length: usize) -> isize;
}

/// Replaces libc's own, for `datetime`, numpy and SQLite.
#[unsafe(no_mangle)]
unsafe extern "C" fn localtime_r(seconds: *const i64, out: *mut Time) -> *mut Time {
    // SAFETY: the caller passes a `time_t` and a `struct tm`.
    unsafe {
        let Some((offset_seconds, is_dst, name)) = offset_at(*seconds) else { return std::ptr::null_mut() };
        if gmtime_r(&(*seconds).saturating_add(offset_seconds.into()), out).is_null() {
            return std::ptr::null_mut();
        }
        ((*out).is_dst, (*out).offset_seconds, (*out).zone) = (is_dst.into(), offset_seconds, kept(name));
    }
    out
}

fn offset_at(seconds: i64) -> Option<(c_int, bool, String)> {
    let Some(function) = OFFSET_AT.get() else { return Some((0, false, "UTC".into())) };
    interpreter::call_back(|py| function.bind(py).call1((seconds,))?.extract())
}

fn kept(name: String) -> *const c_char {
    let name = CString::new(name).unwrap_or_default();
    let mut names = ZONE_NAMES.lock().expect("a panic ends the instance");
    names.insert(name.clone());
    names.get(&name).expect("it was just added").as_ptr()
}

/// Switches the `n` format between the C locale and en-US.
pub fn set_digit_grouping(is_on: bool) {
    let (separator, grouping) = if is_on { (c",", c"\x03") } else { (c"", c"") };
    // SAFETY: libc has one locale, and returns its one table. WebAssembly has no read-only memory.
    unsafe {
        let conventions = localeconv();
        ((*conventions).thousands_sep, (*conventions).grouping) = (separator.as_ptr(), grouping.as_ptr());
    }
}

/// The linker sends every `write` here. The host has no WASI stdio, so a fatal error would be lost.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_write(descriptor: c_int, bytes: *const u8, length: usize) -> isize {
    let channel = match descriptor {
        1 if length > 0 => Channel::Stdout,
        2 if length > 0 => Channel::Stderr,
        // SAFETY: the arguments are passed on as they came.
        _ => return unsafe { __real_write(descriptor, bytes, length) },
    };
    // SAFETY: the caller passes a buffer of this length.
    output::write(channel, &String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(bytes, length) }));
    length.cast_signed()
}
