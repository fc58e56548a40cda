//! An SQLite connection, shared by its statements and blobs, and its errors as exceptions.

use std::cell::Cell;
use std::ffi::{CStr, c_int};
use std::ptr;

use libsqlite3_sys as ffi;
use rustpython_vm::builtins::PyBaseExceptionRef;
use rustpython_vm::{PyObjectRef, PyResult, VirtualMachine};

use super::hooks::Hooks;
use super::locks;
use super::values::lossy;

unsafe extern "C" {
    /// Unlike `sqlite3_close`, it leaves the connection valid until its last statement is finalized.
    fn sqlite3_close_v2(connection: *mut ffi::sqlite3) -> c_int;
}

#[derive(Debug)]
pub struct Handle {
    /// Null once it is closed.
    connection: Cell<*mut ffi::sqlite3>,
    pub hooks: Hooks,
    fail: PyObjectRef,
}

impl Handle {
    pub fn open(path: &CStr, fail: PyObjectRef, vm: &VirtualMachine) -> PyResult<Self> {
        locks::enable();
        let flags = ffi::SQLITE_OPEN_READWRITE | ffi::SQLITE_OPEN_CREATE | ffi::SQLITE_OPEN_URI;
        let mut connection = ptr::null_mut();
        // SAFETY: both strings end with a zero. A connection that failed to open is closed too.
        let code =
            unsafe { ffi::sqlite3_open_v2(path.as_ptr(), &mut connection, flags, locks::VFS.as_ptr()) };
        let handle = Self { connection: Cell::new(connection), hooks: Hooks::default(), fail };
        handle.check(code, vm)?;
        Ok(handle)
    }

    /// Valid until Python code next runs.
    pub fn get(&self, vm: &VirtualMachine) -> PyResult<*mut ffi::sqlite3> {
        match self.connection.get() {
            closed if closed.is_null() => Err(self.error(None, "Cannot operate on a closed database.", vm)),
            open => Ok(open),
        }
    }

    pub fn close(&self) {
        // SAFETY: the pointer is open or null, and is never used again.
        unsafe { sqlite3_close_v2(self.connection.replace(ptr::null_mut())) };
    }

    pub fn check(&self, code: c_int, vm: &VirtualMachine) -> PyResult<()> {
        if code == ffi::SQLITE_OK { Ok(()) } else { Err(self.failure(code, vm)) }
    }

    /// The exception for a call that has just returned `code`.
    pub fn failure(&self, code: c_int, vm: &VirtualMachine) -> PyBaseExceptionRef {
        let connection = match self.get(vm) {
            Ok(connection) => connection,
            Err(closed) => return closed,
        };
        // SAFETY: the connection is open, and the text is copied before the next call.
        let (code, message) = unsafe {
            match ffi::sqlite3_extended_errcode(connection) {
                extended if extended & 0xFF == code & 0xFF => {
                    (extended, lossy(ffi::sqlite3_errmsg(connection)))
                }
                // Some calls leave no record of their failure.
                _ => (code, lossy(ffi::sqlite3_errstr(code))),
            }
        };
        self.error(Some(code), &message.unwrap_or_default(), vm)
    }

    /// The code is `None` for a misuse that SQLite itself never saw.
    pub fn error(&self, code: Option<c_int>, message: &str, vm: &VirtualMachine) -> PyBaseExceptionRef {
        let made = self.fail.call((code, message), vm).and_then(|made| made.try_into_value(vm));
        made.unwrap_or_else(|error| error)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.close();
    }
}
