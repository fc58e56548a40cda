//! What can be done with a connection.

use std::ffi::c_int;
use std::ptr;
use std::rc::Rc;

use libsqlite3_sys as ffi;
use rustpython_vm::builtins::{PyBytesRef, PyStrRef};
use rustpython_vm::{FromArgs, Py, PyObjectRef, PyPayload, PyRef, PyResult, VirtualMachine, pyclass};

use super::blob::Blob;
use super::functions;
use super::handle::Handle;
use super::statement::Statement;
use super::values::{self, c_string};

#[pyclass(module = "_sqlite_engine", name = "Database")]
#[derive(Debug, PyPayload)]
pub struct Database(pub Rc<Handle>);

#[derive(FromArgs)]
struct BlobPlace {
    #[pyarg(named)]
    name: PyStrRef,
    #[pyarg(named)]
    table: PyStrRef,
    #[pyarg(named)]
    column: PyStrRef,
    #[pyarg(named)]
    row: i64,
    #[pyarg(named)]
    writable: bool,
}

// SAFETY, of each call below: `get` has just said that the connection is open, strings end with a
// zero, and SQLite checks numbers.
#[pyclass(flags(DISALLOW_INSTANTIATION))]
impl Database {
    #[pymethod]
    fn close(zelf: &Py<Self>) {
        zelf.0.close();
    }

    /// Prepares the first statement from byte `start` on, and says where the rest begins.
    /// There is none if only space and comments are left. `sql` ends with its only zero.
    #[pymethod]
    fn prepare(
        zelf: &Py<Self>,
        sql: PyBytesRef,
        start: usize,
        vm: &VirtualMachine,
    ) -> PyResult<(Option<Statement>, usize)> {
        let Some(sql @ [.., 0]) = sql.as_bytes().get(start..) else {
            return Err(vm.new_value_error("the text must end with a zero"));
        };
        let (mut statement, mut rest) = (ptr::null_mut(), ptr::null());
        let code = unsafe {
            ffi::sqlite3_prepare_v2(zelf.0.get(vm)?, sql.as_ptr().cast(), -1, &mut statement, &mut rest)
        };
        zelf.0.check(code, vm)?;
        let end = start + (rest.addr() - sql.as_ptr().addr());
        if statement.is_null() {
            return Ok((None, end));
        }
        Ok((Some(unsafe { Statement::new(statement, zelf.0.clone()) }), end))
    }

    #[pymethod]
    fn in_transaction(zelf: &Py<Self>, vm: &VirtualMachine) -> PyResult<bool> {
        Ok(unsafe { ffi::sqlite3_get_autocommit(zelf.0.get(vm)?) } == 0)
    }

    #[pymethod]
    fn last_row_id(zelf: &Py<Self>, vm: &VirtualMachine) -> PyResult<i64> {
        Ok(unsafe { ffi::sqlite3_last_insert_rowid(zelf.0.get(vm)?) })
    }

    #[pymethod]
    fn changes(zelf: &Py<Self>, vm: &VirtualMachine) -> PyResult<i64> {
        Ok(unsafe { ffi::sqlite3_changes64(zelf.0.get(vm)?) })
    }

    #[pymethod]
    fn total_changes(zelf: &Py<Self>, vm: &VirtualMachine) -> PyResult<i64> {
        Ok(unsafe { ffi::sqlite3_total_changes64(zelf.0.get(vm)?) })
    }

    #[pymethod]
    fn interrupt(zelf: &Py<Self>, vm: &VirtualMachine) -> PyResult<()> {
        unsafe { ffi::sqlite3_interrupt(zelf.0.get(vm)?) };
        Ok(())
    }

    /// Returns the old limit, or -1 if there is none of that category. A negative one changes nothing.
    #[pymethod]
    fn limit(zelf: &Py<Self>, category: c_int, limit: c_int, vm: &VirtualMachine) -> PyResult<c_int> {
        Ok(unsafe { ffi::sqlite3_limit(zelf.0.get(vm)?, category, limit) })
    }

    /// Returns the option's new state. A negative one changes nothing.
    #[pymethod]
    fn configure(zelf: &Py<Self>, option: c_int, state: c_int, vm: &VirtualMachine) -> PyResult<bool> {
        // Other options take other arguments.
        if !(ffi::SQLITE_DBCONFIG_ENABLE_FKEY..=ffi::SQLITE_DBCONFIG_TRUSTED_SCHEMA).contains(&option) {
            return Err(vm.new_value_error(format!("unknown config 'op': {option}")));
        }
        let mut now: c_int = 0;
        zelf.0.check(unsafe { ffi::sqlite3_db_config(zelf.0.get(vm)?, option, state, &raw mut now) }, vm)?;
        Ok(now != 0)
    }

    #[pymethod]
    fn create_function(
        zelf: &Py<Self>,
        name: PyStrRef,
        arity: c_int,
        function: PyObjectRef,
        deterministic: bool,
        vm: &VirtualMachine,
    ) -> PyResult<()> {
        let (connection, name) = (zelf.0.get(vm)?, c_string(&name, vm)?);
        let flags = ffi::SQLITE_UTF8 | if deterministic { ffi::SQLITE_DETERMINISTIC } else { 0 };
        let code = unsafe {
            ffi::sqlite3_create_function_v2(
                connection,
                name.as_ptr(),
                arity,
                flags,
                functions::keep(function),
                Some(functions::call),
                None,
                None,
                Some(functions::release),
            )
        };
        zelf.0.check(code, vm)
    }

    /// Without a class, removes it.
    #[pymethod]
    fn create_aggregate(
        zelf: &Py<Self>,
        name: PyStrRef,
        arity: c_int,
        class: Option<PyObjectRef>,
        has_window: bool,
        vm: &VirtualMachine,
    ) -> PyResult<()> {
        let (connection, name) = (zelf.0.get(vm)?, c_string(&name, vm)?);
        let (exists, has_window) = (class.is_some(), class.is_some() && has_window);
        let code = unsafe {
            ffi::sqlite3_create_window_function(
                connection,
                name.as_ptr(),
                arity,
                ffi::SQLITE_UTF8,
                class.map_or(ptr::null_mut(), functions::keep),
                if exists { Some(functions::step) } else { None },
                if exists { Some(functions::finalize) } else { None },
                if has_window { Some(functions::value) } else { None },
                if has_window { Some(functions::inverse) } else { None },
                Some(functions::release),
            )
        };
        zelf.0.check(code, vm)
    }

    /// Without a function, removes it.
    #[pymethod]
    fn create_collation(
        zelf: &Py<Self>,
        name: PyStrRef,
        function: Option<PyObjectRef>,
        vm: &VirtualMachine,
    ) -> PyResult<()> {
        let (connection, name) = (zelf.0.get(vm)?, c_string(&name, vm)?);
        let function = function.map_or(ptr::null_mut(), functions::keep);
        let code = unsafe {
            ffi::sqlite3_create_collation_v2(
                connection,
                name.as_ptr(),
                ffi::SQLITE_UTF8,
                function,
                if function.is_null() { None } else { Some(functions::compare) },
                Some(functions::release),
            )
        };
        // This call, unlike the others, does not release its user data when it fails.
        zelf.0.check(code, vm).inspect_err(|_| unsafe { functions::release(function) })
    }

    #[pymethod]
    fn set_trace(zelf: &Py<Self>, callback: Option<PyObjectRef>, vm: &VirtualMachine) -> PyResult<()> {
        unsafe { zelf.0.hooks.set_trace(zelf.0.get(vm)?, callback) };
        Ok(())
    }

    #[pymethod]
    fn set_progress(
        zelf: &Py<Self>,
        callback: Option<PyObjectRef>,
        steps: c_int,
        vm: &VirtualMachine,
    ) -> PyResult<()> {
        unsafe { zelf.0.hooks.set_progress(zelf.0.get(vm)?, callback, steps) };
        Ok(())
    }

    #[pymethod]
    fn set_authorizer(zelf: &Py<Self>, callback: Option<PyObjectRef>, vm: &VirtualMachine) -> PyResult<()> {
        unsafe { zelf.0.hooks.set_authorizer(zelf.0.get(vm)?, callback) };
        Ok(())
    }

    #[pymethod]
    fn open_blob(zelf: &Py<Self>, place: BlobPlace, vm: &VirtualMachine) -> PyResult<Blob> {
        let BlobPlace { name, table, column, row, writable } = place;
        let (name, table, column) = (c_string(&name, vm)?, c_string(&table, vm)?, c_string(&column, vm)?);
        let (connection, mut blob) = (zelf.0.get(vm)?, ptr::null_mut());
        let code = unsafe {
            ffi::sqlite3_blob_open(
                connection,
                name.as_ptr(),
                table.as_ptr(),
                column.as_ptr(),
                row,
                writable.into(),
                &mut blob,
            )
        };
        zelf.0.check(code, vm)?;
        Ok(unsafe { Blob::new(blob, zelf.0.clone()) })
    }

    /// `None` if there is no such database, or it cannot be read.
    #[pymethod]
    fn serialize(zelf: &Py<Self>, name: PyStrRef, vm: &VirtualMachine) -> PyResult<Option<PyBytesRef>> {
        let (connection, name, mut length) = (zelf.0.get(vm)?, c_string(&name, vm)?, 0);
        let start = unsafe { ffi::sqlite3_serialize(connection, name.as_ptr(), &mut length, 0) };
        if start.is_null() && length != 0 {
            return Ok(None);
        }
        let image = unsafe { values::bytes(start, length as c_int) }.to_vec();
        unsafe { ffi::sqlite3_free(start.cast()) };
        Ok(Some(vm.ctx.new_bytes(image)))
    }

    #[pymethod]
    fn deserialize(zelf: &Py<Self>, name: PyStrRef, image: PyBytesRef, vm: &VirtualMachine) -> PyResult<()> {
        let (connection, name, image) = (zelf.0.get(vm)?, c_string(&name, vm)?, image.as_bytes());
        // SQLite grows and frees the copy, so it must come from SQLite's allocator.
        let copy = unsafe { ffi::sqlite3_malloc64(image.len().max(1) as u64) }.cast::<u8>();
        if copy.is_null() {
            return Err(vm.new_memory_error("out of memory"));
        }
        let (length, flags) =
            (image.len() as i64, ffi::SQLITE_DESERIALIZE_FREEONCLOSE | ffi::SQLITE_DESERIALIZE_RESIZEABLE);
        let code = unsafe {
            copy.copy_from_nonoverlapping(image.as_ptr(), image.len());
            ffi::sqlite3_deserialize(connection, name.as_ptr(), copy, length, length, flags)
        };
        zelf.0.check(code, vm)
    }

    /// Copies `pages` at a time, and after each step calls `report(code, remaining, total)`.
    /// Only an exception from that ends the wait for a lock. It must not close the target.
    #[pymethod]
    fn copy_to(
        zelf: &Py<Self>,
        target: PyRef<Self>,
        name: PyStrRef,
        pages: c_int,
        report: PyObjectRef,
        vm: &VirtualMachine,
    ) -> PyResult<()> {
        let (from, to, name) = (zelf.0.get(vm)?, target.0.get(vm)?, c_string(&name, vm)?);
        let backup = unsafe { ffi::sqlite3_backup_init(to, c"main".as_ptr(), from, name.as_ptr()) };
        if backup.is_null() {
            return Err(target.0.failure(unsafe { ffi::sqlite3_errcode(to) }, vm));
        }
        let reported = loop {
            let code = unsafe { ffi::sqlite3_backup_step(backup, pages) };
            let counts =
                unsafe { (ffi::sqlite3_backup_remaining(backup), ffi::sqlite3_backup_pagecount(backup)) };
            let reported = report.call((code, counts.0, counts.1), vm);
            if reported.is_err() || ![ffi::SQLITE_OK, ffi::SQLITE_BUSY, ffi::SQLITE_LOCKED].contains(&code) {
                break reported;
            }
        };
        let code = unsafe { ffi::sqlite3_backup_finish(backup) };
        reported.and_then(|_| target.0.check(code, vm))
    }
}
