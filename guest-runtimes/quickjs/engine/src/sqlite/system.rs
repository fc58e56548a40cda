//! What SQLite asks of a machine, and WASI's C library would answer wrongly.

use std::ffi::{c_char, c_int};

use jiff::Timestamp;
use jiff::tz::Offset;
use rusqlite::ffi;

use crate::hooks::zone;

/// Without `/dev/urandom`, SQLite would seed `random()` with the time in seconds.
pub(super) fn adapt() {
    // SAFETY: rusqlite has no wrapper. The default VFS is built in, and is SQLite's to keep.
    unsafe { (*ffi::sqlite3_vfs_find(std::ptr::null())).xRandomness = Some(randomness) };
}

unsafe extern "C" fn randomness(_: *mut ffi::sqlite3_vfs, length: c_int, out: *mut c_char) -> c_int {
    let bytes = wasip2::random::random::get_random_bytes(length.unsigned_abs().into());
    // SAFETY: SQLite has room for the `length` bytes that it asked for.
    unsafe { out.copy_from(bytes.as_ptr().cast(), bytes.len()) };
    length
}

/// Replaces libc's own, which knows only UTC. SQLite reads only the first six fields of a `struct tm`.
#[unsafe(no_mangle)]
unsafe extern "C" fn localtime_r(seconds: *const i64, out: *mut [c_int; 6]) -> *mut [c_int; 6] {
    // SAFETY: the caller passes a `time_t`.
    let seconds = unsafe { seconds.read() };
    let offset = zone::engine_offset_at_instant(seconds.saturating_mul(1000));
    let Ok(shifted) = Timestamp::from_second(seconds.saturating_add(offset.into())) else {
        return std::ptr::null_mut();
    };
    let time = Offset::UTC.to_datetime(shifted);
    let [second, minute, hour, day, month] =
        [time.second(), time.minute(), time.hour(), time.day(), time.month() - 1].map(c_int::from);
    // SAFETY: the caller passes a `struct tm`.
    unsafe { out.write([second, minute, hour, day, month, c_int::from(time.year()) - 1900]) };
    out
}
