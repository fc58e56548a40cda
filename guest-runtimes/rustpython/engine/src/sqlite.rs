//! `_sqlite_engine`: SQLite itself. The prelude builds the DB-API on it.
//!
//! A statement runs to its end in one call, so no Python object ever holds one.

use std::cell::RefCell;
use std::panic::AssertUnwindSafe;

use rusqlite::functions::{Aggregate, Context};
use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, Error, Statement};
use rustpython_vm::builtins::{PyBaseExceptionRef, PyBytes, PyFloat, PyInt, PyStr};
use rustpython_vm::function::ArgIterable;
use rustpython_vm::vm::thread::with_current_vm;
use rustpython_vm::{AsObject, PyObject, PyObjectRef, PyResult, VirtualMachine, pymodule};

use crate::natives::lossy;

pub(crate) use _sqlite_engine::module_def;

#[pymodule]
mod _sqlite_engine {
    use rusqlite::OpenFlags;
    use rusqlite::backup::Backup;
    use rusqlite::functions::FunctionFlags;
    use rustpython_vm::builtins::PyStrRef;
    use rustpython_vm::{Py, PyPayload, PyRef, pyclass};

    use super::*;

    #[pyfunction]
    fn version() -> &'static str {
        rusqlite::version()
    }

    #[pyfunction]
    fn is_complete(sql: PyStrRef) -> bool {
        // SAFETY: rusqlite does not wrap this function, which only reads the C string.
        std::ffi::CString::new(sql.as_bytes())
            .is_ok_and(|sql| unsafe { rusqlite::ffi::sqlite3_complete(sql.as_ptr()) } != 0)
    }

    /// `fail(code, message)` makes the exception for an SQLite error.
    #[pyfunction]
    fn open(path: PyStrRef, fail: PyObjectRef, vm: &VirtualMachine) -> PyResult<Database> {
        // One process cannot race itself, and WASI has no file locks.
        match Connection::open_with_flags_and_vfs(&*lossy(&path), OpenFlags::default(), "unix-none") {
            Ok(connection) => Ok(Database { connection: RefCell::new(connection), fail }),
            Err(error) => Err(exception(&fail, error, vm)),
        }
    }

    #[pyattr]
    #[pyclass(name = "Database")]
    #[derive(Debug, PyPayload)]
    struct Database {
        connection: RefCell<Connection>,
        fail: PyObjectRef,
    }

    #[pyclass(flags(DISALLOW_INSTANTIATION))]
    impl Database {
        /// Runs `sql` once for each list of values that `bind(parameter_names)` yields.
        /// Returns the columns as `(name, declared type)`, the rows, and the count of changed rows.
        #[pymethod]
        fn execute(
            zelf: &Py<Self>,
            sql: PyStrRef,
            bind: PyObjectRef,
            vm: &VirtualMachine,
        ) -> PyResult<(Vec<PyObjectRef>, Vec<PyObjectRef>, u64)> {
            let fail = |error| exception(&zelf.fail, error, vm);
            let connection = zelf.connection.borrow();
            let (mut rows, mut changes) = (Vec::new(), 0);
            let mut statement = match connection.prepare(&lossy(&sql)) {
                Err(Error::Empty) => return Ok((Vec::new(), rows, changes)),
                prepared => prepared.map_err(fail)?,
            };
            let names: Vec<_> = (1..=statement.parameter_count())
                .map(|index| vm.new_pyobj(statement.parameter_name(index)))
                .collect();
            let batches: ArgIterable = bind.call((vm.ctx.new_tuple(names),), vm)?.try_into_value(vm)?;
            for values in batches.iter(vm)? {
                let values = vm.extract_elements_with(values?.as_object(), |value| to_sql(&value, vm))?;
                run(&mut statement, values, &mut rows, vm).map_err(fail)?;
                changes += connection.changes();
            }
            let columns = statement.columns();
            let columns = columns.map(|column| vm.new_pyobj((column.name(), column.decl_type())));
            Ok((columns.collect(), rows, changes))
        }

        #[pymethod]
        fn execute_script(zelf: &Py<Self>, sql: PyStrRef, vm: &VirtualMachine) -> PyResult<()> {
            let done = run_script(&zelf.connection.borrow(), &lossy(&sql));
            done.map_err(|error| exception(&zelf.fail, error, vm))
        }

        #[pymethod]
        fn in_transaction(zelf: &Py<Self>) -> bool {
            !zelf.connection.borrow().is_autocommit()
        }

        #[pymethod]
        fn last_row_id(zelf: &Py<Self>) -> i64 {
            zelf.connection.borrow().last_insert_rowid()
        }

        #[pymethod]
        fn total_changes(zelf: &Py<Self>) -> u64 {
            zelf.connection.borrow().total_changes()
        }

        #[pymethod]
        fn create_function(
            zelf: &Py<Self>,
            name: PyStrRef,
            arity: i32,
            function: PyObjectRef,
            deterministic: bool,
            vm: &VirtualMachine,
        ) -> PyResult<()> {
            let mut flags = FunctionFlags::SQLITE_UTF8;
            flags.set(FunctionFlags::SQLITE_DETERMINISTIC, deterministic);
            let function = Callback::new(function);
            let call = move |context: &mut Context<'_>| {
                in_python("user-defined function raised exception", |vm| {
                    to_sql(function.get().call(arguments(context, vm), vm)?.as_object(), vm)
                })
            };
            let connection = zelf.connection.borrow();
            let done = connection.create_scalar_function(&*lossy(&name), arity, flags, call);
            done.map_err(|error| exception(&zelf.fail, error, vm))
        }

        #[pymethod]
        fn create_aggregate(
            zelf: &Py<Self>,
            name: PyStrRef,
            arity: i32,
            class: PyObjectRef,
            vm: &VirtualMachine,
        ) -> PyResult<()> {
            let (flags, class) = (FunctionFlags::SQLITE_UTF8, Callback::new(class));
            let connection = zelf.connection.borrow();
            let done = connection.create_aggregate_function(&*lossy(&name), arity, flags, class);
            done.map_err(|error| exception(&zelf.fail, error, vm))
        }

        #[pymethod]
        fn create_collation(
            zelf: &Py<Self>,
            name: PyStrRef,
            compare: PyObjectRef,
            vm: &VirtualMachine,
        ) -> PyResult<()> {
            let compare = Callback::new(compare);
            // A collation cannot fail, so as in CPython an exception means "equal".
            let order = move |left: &str, right: &str| {
                with_current_vm(|vm| compare.get().call((left, right), vm)?.try_into_value::<i64>(vm))
                    .unwrap_or(0)
                    .cmp(&0)
            };
            let done = zelf.connection.borrow().create_collation(&*lossy(&name), order);
            done.map_err(|error| exception(&zelf.fail, error, vm))
        }

        #[pymethod]
        fn copy_to(zelf: &Py<Self>, target: PyRef<Self>, vm: &VirtualMachine) -> PyResult<()> {
            let source = zelf.connection.borrow();
            let mut target = (target.connection.try_borrow_mut())
                .map_err(|_| vm.new_value_error("the target of a backup must not be in use"))?;
            let done = Backup::new(&source, &mut target).and_then(|backup| backup.step(-1));
            done.map(drop).map_err(|error| exception(&zelf.fail, error, vm))
        }
    }
}

fn run(
    statement: &mut Statement<'_>,
    values: Vec<Value>,
    found: &mut Vec<PyObjectRef>,
    vm: &VirtualMachine,
) -> rusqlite::Result<()> {
    for (index, value) in values.into_iter().enumerate() {
        statement.raw_bind_parameter(index + 1, value)?;
    }
    let width = statement.column_count();
    let mut rows = statement.raw_query();
    while let Some(row) = rows.next()? {
        let cells = (0..width).map(|index| Ok(from_sql(row.get_ref(index)?, vm)));
        found.push(vm.ctx.new_tuple(cells.collect::<rusqlite::Result<_>>()?).into());
    }
    Ok(())
}

/// Unlike `execute_batch`, this lets a statement return rows, as `PRAGMA` often does.
fn run_script(connection: &Connection, sql: &str) -> rusqlite::Result<()> {
    use rusqlite::fallible_iterator::FallibleIterator;
    rusqlite::Batch::new(connection, sql).for_each(|mut statement| {
        let mut rows = statement.raw_query();
        while rows.next()?.is_some() {}
        Ok(())
    })
}

fn to_sql(value: &PyObject, vm: &VirtualMachine) -> PyResult<Value> {
    Ok(if let Some(text) = value.downcast_ref::<PyStr>() {
        Value::Text(lossy(text).into_owned())
    } else if let Some(integer) = value.downcast_ref::<PyInt>() {
        let too_large = |_| vm.new_overflow_error("Python int too large to convert to SQLite INTEGER");
        Value::Integer(integer.try_to_primitive(vm).map_err(too_large)?)
    } else if let Some(float) = value.downcast_ref::<PyFloat>() {
        Value::Real(float.to_f64())
    } else if let Some(bytes) = value.downcast_ref::<PyBytes>() {
        Value::Blob(bytes.as_bytes().to_vec())
    } else if vm.is_none(value) {
        Value::Null
    } else {
        return Err(vm.new_type_error(format!("SQLite cannot store a {}", value.class().name())));
    })
}

fn from_sql(value: ValueRef<'_>, vm: &VirtualMachine) -> PyObjectRef {
    match value {
        ValueRef::Null => vm.ctx.none(),
        ValueRef::Integer(integer) => vm.new_pyobj(integer),
        ValueRef::Real(float) => vm.new_pyobj(float),
        ValueRef::Text(text) => vm.new_pyobj(String::from_utf8_lossy(text).into_owned()),
        ValueRef::Blob(bytes) => vm.ctx.new_bytes(bytes.to_vec()).into(),
    }
}

/// The code is `None` for a misuse that SQLite itself never saw.
fn exception(fail: &PyObject, error: Error, vm: &VirtualMachine) -> PyBaseExceptionRef {
    let (code, message) = match error {
        Error::SqliteFailure(error, Some(message)) | Error::SqlInputError { error, msg: message, .. } => {
            (Some(error.extended_code), message)
        }
        Error::MultipleStatement => (None, "You can only execute one statement at a time.".into()),
        other => (other.sqlite_error().map(|error| error.extended_code), other.to_string()),
    };
    let made = fail.call((code.map(i32::from), message), vm).and_then(|made| made.try_into_value(vm));
    made.unwrap_or_else(|error| error)
}

/// A Python object that SQLite keeps.
struct Callback(AssertUnwindSafe<PyObjectRef>);

// SAFETY: rusqlite asks for `Send`, and this target has no other thread to send to.
unsafe impl Send for Callback {}

impl Callback {
    fn new(object: PyObjectRef) -> Self {
        Self(AssertUnwindSafe(object))
    }

    fn get(&self) -> &PyObject {
        &self.0
    }
}

impl Aggregate<Callback, Value> for Callback {
    fn init(&self, _: &mut Context<'_>) -> rusqlite::Result<Callback> {
        in_python("user-defined aggregate's '__init__' method raised error", |vm| {
            self.get().call((), vm).map(Callback::new)
        })
    }

    fn step(&self, context: &mut Context<'_>, state: &mut Callback) -> rusqlite::Result<()> {
        in_python("user-defined aggregate's 'step' method raised error", |vm| {
            vm.call_method(state.get(), "step", arguments(context, vm)).map(drop)
        })
    }

    fn finalize(&self, _: &mut Context<'_>, state: Option<Callback>) -> rusqlite::Result<Value> {
        let Some(state) = state else { return Ok(Value::Null) };
        in_python("user-defined aggregate's 'finalize' method raised error", |vm| {
            to_sql(vm.call_method(state.get(), "finalize", ())?.as_object(), vm)
        })
    }
}

fn arguments(context: &Context<'_>, vm: &VirtualMachine) -> Vec<PyObjectRef> {
    (0..context.len()).map(|index| from_sql(context.get_raw(index), vm)).collect()
}

/// As in CPython, the statement fails with a fixed message, whatever the callback raised.
fn in_python<T>(message: &str, call: impl FnOnce(&VirtualMachine) -> PyResult<T>) -> rusqlite::Result<T> {
    with_current_vm(call).map_err(|_| Error::UserFunctionError(message.into()))
}
