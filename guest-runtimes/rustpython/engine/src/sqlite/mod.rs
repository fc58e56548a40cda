//! `_sqlite_engine`: SQLite's C interface as Python objects. The prelude builds the DB-API on it.
//!
//! A statement lives in a Python cursor and calls back into Python, which may use or close its
//! connection at any moment. The borrows of a safe wrapper cannot say that, hence the raw calls.

mod blob;
mod database;
mod functions;
mod handle;
mod hooks;
mod locks;
mod statement;
mod values;

use rustpython_vm::pymodule;

pub(crate) use _sqlite_engine::module_def;

#[pymodule]
mod _sqlite_engine {
    use std::ffi::c_int;
    use std::rc::Rc;

    use libsqlite3_sys as ffi;
    use rustpython_vm::builtins::{PyBytesRef, PyStrRef, PyTypeRef};
    use rustpython_vm::class::PyClassImpl;
    use rustpython_vm::{PyObjectRef, PyResult, VirtualMachine};

    use super::blob::Blob;
    use super::database::Database;
    use super::handle::Handle;
    use super::statement::Statement;
    use super::values::{c_string, lossy};

    #[pyattr(name = "Database")]
    fn database(_: &VirtualMachine) -> PyTypeRef {
        Database::make_static_type()
    }

    #[pyattr(name = "Statement")]
    fn statement(_: &VirtualMachine) -> PyTypeRef {
        Statement::make_static_type()
    }

    #[pyattr(name = "Blob")]
    fn blob(_: &VirtualMachine) -> PyTypeRef {
        Blob::make_static_type()
    }

    #[pyfunction]
    fn version() -> Option<String> {
        // SAFETY: it returns a static C string.
        unsafe { lossy(ffi::sqlite3_libversion()) }
    }

    #[pyfunction]
    fn is_complete(sql: PyStrRef, vm: &VirtualMachine) -> PyResult<bool> {
        let sql = c_string(&sql, vm)?;
        // SAFETY: it only reads the C string.
        Ok(unsafe { ffi::sqlite3_complete(sql.as_ptr()) } != 0)
    }

    #[pyfunction]
    fn show_callback_errors(show: c_int) {
        super::hooks::SHOWS_ERRORS.set(show != 0);
    }

    /// `fail(code, message)` makes the exception for an SQLite error.
    #[pyfunction]
    fn open(path: PyBytesRef, fail: PyObjectRef, vm: &VirtualMachine) -> PyResult<Database> {
        let path = std::ffi::CString::new(path.as_bytes());
        let path = path.map_err(|_| vm.new_value_error("embedded null byte"))?;
        Ok(Database(Rc::new(Handle::open(&path, fail, vm)?)))
    }
}
