//! Values on their way into and out of SQLite.

use std::ffi::{CStr, CString, c_char, c_int};

use libsqlite3_sys as ffi;
use rustpython_vm::builtins::{PyBytes, PyFloat, PyInt, PyStr};
use rustpython_vm::protocol::PyBuffer;
use rustpython_vm::{Py, PyObject, PyResult, TryFromBorrowedObject, VirtualMachine};

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Null,
    Integer(i64),
    Real(f64),
    /// SQLite does not check that it is UTF-8.
    Text(&'a [u8]),
    Blob(&'a [u8]),
}

impl Value<'_> {
    /// # Safety
    /// `value` is an argument or a column, and stays as it is while the result is in use.
    pub unsafe fn read(value: *mut ffi::sqlite3_value) -> Self {
        unsafe {
            match ffi::sqlite3_value_type(value) {
                ffi::SQLITE_INTEGER => Self::Integer(ffi::sqlite3_value_int64(value)),
                ffi::SQLITE_FLOAT => Self::Real(ffi::sqlite3_value_double(value)),
                ffi::SQLITE_TEXT => {
                    Self::Text(bytes(ffi::sqlite3_value_text(value), ffi::sqlite3_value_bytes(value)))
                }
                ffi::SQLITE_BLOB => {
                    Self::Blob(bytes(ffi::sqlite3_value_blob(value).cast(), ffi::sqlite3_value_bytes(value)))
                }
                _ => Self::Null,
            }
        }
    }

    /// Fails on text that is not UTF-8.
    pub fn to_python(self, vm: &VirtualMachine) -> PyResult {
        Ok(match self {
            Self::Null => vm.ctx.none(),
            Self::Integer(integer) => vm.new_pyobj(integer),
            Self::Real(float) => vm.new_pyobj(float),
            Self::Text(text) => {
                vm.new_pyobj(str::from_utf8(text).map_err(|error| vm.new_value_error(error.to_string()))?)
            }
            Self::Blob(bytes) => vm.ctx.new_bytes(bytes.to_vec()).into(),
        })
    }
}

/// Lends an object to `store` as SQLite would keep it. Gives `None` for a type that it cannot keep.
pub fn lend<T>(
    object: &PyObject,
    store: impl FnOnce(Value<'_>) -> T,
    vm: &VirtualMachine,
) -> PyResult<Option<T>> {
    Ok(Some(if let Some(text) = object.downcast_ref::<PyStr>() {
        store(Value::Text(text.try_as_utf8(vm)?.as_str().as_bytes()))
    } else if let Some(integer) = object.downcast_ref::<PyInt>() {
        let too_large = |_| vm.new_overflow_error("Python int too large to convert to SQLite INTEGER");
        store(Value::Integer(integer.try_to_primitive(vm).map_err(too_large)?))
    } else if let Some(float) = object.downcast_ref::<PyFloat>() {
        store(Value::Real(float.to_f64()))
    } else if let Some(bytes) = object.downcast_ref::<PyBytes>() {
        store(Value::Blob(bytes.as_bytes()))
    } else if vm.is_none(object) {
        store(Value::Null)
    } else if let Ok(buffer) = PyBuffer::try_from_borrowed_object(vm, object) {
        let scattered = || vm.new_buffer_error("memoryview: underlying buffer is not C-contiguous");
        store(Value::Blob(&buffer.as_contiguous().ok_or_else(scattered)?))
    } else {
        return Ok(None);
    }))
}

pub fn unsupported(object: &PyObject) -> String {
    format!("type '{}' is not supported", object.class().name())
}

pub fn c_string(text: &Py<PyStr>, vm: &VirtualMachine) -> PyResult<CString> {
    CString::new(text.try_as_utf8(vm)?.as_str()).map_err(|_| vm.new_value_error("embedded null character"))
}

/// # Safety
/// `text` is null, or ends with a zero.
pub unsafe fn lossy(text: *const c_char) -> Option<String> {
    if text.is_null() {
        return None;
    }
    Some(unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}

/// # Safety
/// `start` is null, which is how SQLite gives an empty blob, or has `length` bytes.
pub unsafe fn bytes<'a>(start: *const u8, length: c_int) -> &'a [u8] {
    if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start, length as usize) } }
}
