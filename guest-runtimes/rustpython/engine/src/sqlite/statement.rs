//! A prepared statement, which finds its rows one at a time.

use std::ffi::c_int;
use std::rc::Rc;

use libsqlite3_sys as ffi;
use rustpython_vm::builtins::{PyList, PyTuple, PyTupleRef};
use rustpython_vm::{AsObject, Py, PyObject, PyObjectRef, PyPayload, PyResult, VirtualMachine, pyclass};

use super::handle::Handle;
use super::values::{self, Value, lossy};

#[pyclass(module = "sqlite3", name = "Statement")]
#[derive(Debug, PyPayload)]
pub struct Statement {
    statement: *mut ffi::sqlite3_stmt,
    handle: Rc<Handle>,
}

// SAFETY, of each call below: the statement is valid until it is dropped, even on a closed
// connection, and SQLite checks the numbers of parameters and columns.
#[pyclass(flags(DISALLOW_INSTANTIATION))]
impl Statement {
    /// # Safety
    /// `statement` was prepared on `handle`, and has no other owner.
    pub unsafe fn new(statement: *mut ffi::sqlite3_stmt, handle: Rc<Handle>) -> Self {
        Self { statement, handle }
    }

    #[pymethod]
    fn parameter_names(zelf: &Py<Self>, vm: &VirtualMachine) -> PyTupleRef {
        let name =
            |index| vm.new_pyobj(unsafe { lossy(ffi::sqlite3_bind_parameter_name(zelf.statement, index)) });
        let count = unsafe { ffi::sqlite3_bind_parameter_count(zelf.statement) };
        vm.ctx.new_tuple((1..=count).map(name).collect())
    }

    /// Each column's name and declared type.
    #[pymethod]
    fn columns(zelf: &Py<Self>, vm: &VirtualMachine) -> Vec<PyObjectRef> {
        let column = |index| unsafe {
            let name = lossy(ffi::sqlite3_column_name(zelf.statement, index));
            vm.new_pyobj((name, lossy(ffi::sqlite3_column_decltype(zelf.statement, index))))
        };
        (0..unsafe { ffi::sqlite3_column_count(zelf.statement) }).map(column).collect()
    }

    #[pymethod]
    fn is_read_only(zelf: &Py<Self>) -> bool {
        unsafe { ffi::sqlite3_stmt_readonly(zelf.statement) != 0 }
    }

    /// Binds the parameter at `position`, from 1. False if SQLite cannot keep a value of that type.
    #[pymethod]
    fn bind(zelf: &Py<Self>, position: c_int, value: PyObjectRef, vm: &VirtualMachine) -> PyResult<bool> {
        zelf.bind_one(position, &value, vm)
    }

    /// The short way for a tuple or list of as many plain values as there are `?` marks.
    /// False if it is anything else.
    #[pymethod]
    fn bind_plain(zelf: &Py<Self>, values: PyObjectRef, vm: &VirtualMachine) -> PyResult<bool> {
        let types = &vm.ctx.types;
        let plain = [types.str_type, types.int_type, types.float_type, types.none_type];
        let bind_all = |values: &[PyObjectRef]| {
            let count = unsafe { ffi::sqlite3_bind_parameter_count(zelf.statement) };
            let is_plain = |value: &PyObjectRef| plain.iter().any(|kind| value.class().is(*kind));
            let is_named =
                |position| !unsafe { ffi::sqlite3_bind_parameter_name(zelf.statement, position) }.is_null();
            if values.len() != count as usize || !values.iter().all(is_plain) || (1..=count).any(is_named) {
                return Ok(false);
            }
            for (position, value) in (1..).zip(values) {
                zelf.bind_one(position, value, vm)?;
            }
            Ok(true)
        };
        if let Some(tuple) = values.downcast_ref_if_exact::<PyTuple>(vm) {
            bind_all(tuple.as_slice())
        } else if let Some(list) = values.downcast_ref_if_exact::<PyList>(vm) {
            bind_all(&list.borrow_vec())
        } else {
            Ok(false)
        }
    }

    /// Whether there is a row. After its last row or an error, the statement can run again.
    #[pymethod]
    fn step(zelf: &Py<Self>, vm: &VirtualMachine) -> PyResult<bool> {
        zelf.handle.get(vm)?;
        let outcome = match unsafe { ffi::sqlite3_step(zelf.statement) } {
            ffi::SQLITE_ROW => return Ok(true),
            ffi::SQLITE_DONE => Ok(false),
            code => Err(zelf.handle.failure(code, vm)),
        };
        unsafe { ffi::sqlite3_reset(zelf.statement) };
        outcome
    }

    #[pymethod]
    fn reset(zelf: &Py<Self>) {
        unsafe { ffi::sqlite3_reset(zelf.statement) };
    }

    /// The present row. `None` if it has text that is not UTF-8.
    #[pymethod]
    fn row(zelf: &Py<Self>, vm: &VirtualMachine) -> Option<PyTupleRef> {
        let cells = (0..unsafe { ffi::sqlite3_data_count(zelf.statement) })
            .map(|index| zelf.value(index).to_python(vm));
        Some(vm.ctx.new_tuple(cells.collect::<PyResult<_>>().ok()?))
    }

    /// A column of the present row, with text left as bytes, and whether it is text.
    #[pymethod]
    fn cell(zelf: &Py<Self>, index: c_int, vm: &VirtualMachine) -> PyResult<(PyObjectRef, bool)> {
        match zelf.value(index) {
            Value::Text(text) => Ok((Value::Blob(text).to_python(vm)?, true)),
            other => Ok((other.to_python(vm)?, false)),
        }
    }

    /// A column of any type as SQLite writes it. `None` for NULL and for an empty blob.
    #[pymethod]
    fn cell_bytes(zelf: &Py<Self>, index: c_int, vm: &VirtualMachine) -> PyResult {
        let start = unsafe { ffi::sqlite3_column_blob(zelf.statement, index) };
        let bytes = unsafe { values::bytes(start.cast(), ffi::sqlite3_column_bytes(zelf.statement, index)) };
        if start.is_null() { Value::Null } else { Value::Blob(bytes) }.to_python(vm)
    }

    fn value(&self, index: c_int) -> Value<'_> {
        unsafe { Value::read(ffi::sqlite3_column_value(self.statement, index)) }
    }

    fn bind_one(&self, position: c_int, value: &PyObject, vm: &VirtualMachine) -> PyResult<bool> {
        let (statement, copy) = (self.statement, ffi::SQLITE_TRANSIENT());
        let bind = |value: Value<'_>| unsafe {
            match value {
                Value::Null => ffi::sqlite3_bind_null(statement, position),
                Value::Integer(integer) => ffi::sqlite3_bind_int64(statement, position, integer),
                Value::Real(float) => ffi::sqlite3_bind_double(statement, position, float),
                Value::Text(text) => ffi::sqlite3_bind_text(
                    statement,
                    position,
                    text.as_ptr().cast(),
                    text.len() as c_int,
                    copy,
                ),
                Value::Blob(blob) => ffi::sqlite3_bind_blob(
                    statement,
                    position,
                    blob.as_ptr().cast(),
                    blob.len() as c_int,
                    copy,
                ),
            }
        };
        match values::lend(value, bind, vm)? {
            Some(code) => self.handle.check(code, vm).map(|()| true),
            None => Ok(false),
        }
    }
}

impl Drop for Statement {
    fn drop(&mut self) {
        // SAFETY: nothing else holds the statement.
        unsafe { ffi::sqlite3_finalize(self.statement) };
    }
}
