//! One stored blob, read and written in place. It is closed when it is dropped.

use std::ffi::c_int;
use std::rc::Rc;

use libsqlite3_sys as ffi;
use rustpython_vm::builtins::PyBytesRef;
use rustpython_vm::{Py, PyPayload, PyResult, VirtualMachine, pyclass};

use super::handle::Handle;

#[pyclass(module = "_sqlite_engine", name = "Blob")]
#[derive(Debug, PyPayload)]
pub struct Blob {
    blob: *mut ffi::sqlite3_blob,
    handle: Rc<Handle>,
}

// SAFETY, of each call below: the blob is valid until it is dropped, even on a closed connection,
// and each buffer has the length that goes with it. SQLite checks offsets.
#[pyclass(flags(DISALLOW_INSTANTIATION))]
impl Blob {
    /// # Safety
    /// `blob` was opened on `handle`, and has no other owner.
    pub unsafe fn new(blob: *mut ffi::sqlite3_blob, handle: Rc<Handle>) -> Self {
        Self { blob, handle }
    }

    #[pymethod]
    fn size(zelf: &Py<Self>) -> c_int {
        unsafe { ffi::sqlite3_blob_bytes(zelf.blob) }
    }

    #[pymethod]
    fn read(zelf: &Py<Self>, offset: c_int, length: u32, vm: &VirtualMachine) -> PyResult<PyBytesRef> {
        let mut bytes = vec![0_u8; length as usize];
        let code =
            unsafe { ffi::sqlite3_blob_read(zelf.blob, bytes.as_mut_ptr().cast(), length as c_int, offset) };
        zelf.handle.check(code, vm)?;
        Ok(vm.ctx.new_bytes(bytes))
    }

    #[pymethod]
    fn write(zelf: &Py<Self>, offset: c_int, bytes: PyBytesRef, vm: &VirtualMachine) -> PyResult<()> {
        let bytes = bytes.as_bytes();
        let code = unsafe {
            ffi::sqlite3_blob_write(zelf.blob, bytes.as_ptr().cast(), bytes.len() as c_int, offset)
        };
        zelf.handle.check(code, vm)
    }
}

impl Drop for Blob {
    fn drop(&mut self) {
        // SAFETY: nothing else holds the blob.
        unsafe { ffi::sqlite3_blob_close(self.blob) };
    }
}
