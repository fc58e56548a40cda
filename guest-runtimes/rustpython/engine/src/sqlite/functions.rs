//! What SQLite calls for a function, an aggregate or a collation that is written in Python.
//!
//! SAFETY, of them all: SQLite passes a live context and arguments, and user data from `keep`.

use std::ffi::{c_int, c_void};
use std::ptr::NonNull;

use libsqlite3_sys as ffi;
use rustpython_vm::builtins::PyInt;
use rustpython_vm::{AsObject, PyObject, PyObjectRef, PyResult, VirtualMachine};

use super::hooks::with_callback;
use super::values::{self, Value};

type Context = *mut ffi::sqlite3_context;
type Arguments = *mut *mut ffi::sqlite3_value;

/// Makes user data of an object, which `release` lets go.
pub fn keep(object: PyObjectRef) -> *mut c_void {
    object.into_raw().as_ptr().cast()
}

pub unsafe extern "C" fn release(object: *mut c_void) {
    if let Some(object) = NonNull::new(object) {
        drop(unsafe { PyObjectRef::from_raw(object.cast()) });
    }
}

pub unsafe extern "C" fn call(context: Context, count: c_int, arguments: Arguments) {
    unsafe {
        attempt(context, "user-defined function raised exception", |function, vm| {
            let result = function.call(read(count, arguments, vm)?, vm)?;
            answer(context, &result, vm)
        });
    }
}

pub unsafe extern "C" fn step(context: Context, count: c_int, arguments: Arguments) {
    unsafe {
        let slot =
            ffi::sqlite3_aggregate_context(context, size_of::<*mut c_void>() as c_int).cast::<*mut c_void>();
        if slot.is_null() {
            return ffi::sqlite3_result_error_nomem(context);
        }
        if slot.read().is_null() {
            attempt(context, "user-defined aggregate's '__init__' method raised error", |class, vm| {
                class.call((), vm).map(|instance| slot.write(keep(instance)))
            });
        }
        call_method(context, "step", |method, vm| method.call(read(count, arguments, vm)?, vm).map(drop));
    }
}

pub unsafe extern "C" fn inverse(context: Context, count: c_int, arguments: Arguments) {
    unsafe {
        call_method(context, "inverse", |method, vm| method.call(read(count, arguments, vm)?, vm).map(drop))
    }
}

pub unsafe extern "C" fn value(context: Context) {
    unsafe {
        call_method(context, "value", |method, vm| answer(context, method.call((), vm)?.as_object(), vm))
    }
}

pub unsafe extern "C" fn finalize(context: Context) {
    unsafe {
        call_method(context, "finalize", |method, vm| answer(context, method.call((), vm)?.as_object(), vm));
        release(instance(context));
    }
}

/// A collation cannot fail, so as in CPython an exception means "equal".
pub unsafe extern "C" fn compare(
    function: *mut c_void,
    left_length: c_int,
    left: *const c_void,
    right_length: c_int,
    right: *const c_void,
) -> c_int {
    let order = |function: &PyObject, vm: &VirtualMachine| {
        let text = |start: *const c_void, length| {
            Value::Text(unsafe { values::bytes(start.cast(), length) }).to_python(vm)
        };
        let order = function.call((text(left, left_length)?, text(right, right_length)?), vm)?;
        let sign = |order: &rustpython_vm::Py<PyInt>| order.as_bigint().cmp(&0.into()) as c_int;
        Ok(order.downcast_ref().map_or(0, sign))
    };
    unsafe { with_callback(function, order) }.unwrap_or(0)
}

/// The aggregate's object. It is null before the first row.
unsafe fn instance(context: Context) -> *mut c_void {
    let slot = unsafe { ffi::sqlite3_aggregate_context(context, 0).cast::<*mut c_void>().as_ref() };
    slot.copied().unwrap_or(std::ptr::null_mut())
}

unsafe fn call_method(
    context: Context,
    name: &'static str,
    work: impl FnOnce(&PyObject, &VirtualMachine) -> PyResult<()>,
) {
    let Some(instance) = (unsafe { instance(context).cast::<PyObject>().as_ref() }) else { return };
    let run = |_: &PyObject, vm: &VirtualMachine| {
        let (outcome, fault) = match instance.get_attr(name, vm) {
            Ok(method) => (work(&method, vm), "raised error"),
            Err(missing) => (Err(missing), "not defined"),
        };
        let message = || format!("user-defined aggregate's '{name}' method {fault}");
        outcome.inspect_err(|error| unsafe { fail(context, &message(), error.as_object(), vm) })
    };
    unsafe { with_callback(ffi::sqlite3_user_data(context), run) };
}

unsafe fn attempt(
    context: Context,
    message: &str,
    work: impl FnOnce(&PyObject, &VirtualMachine) -> PyResult<()>,
) {
    let run = |callback: &PyObject, vm: &VirtualMachine| {
        work(callback, vm).inspect_err(|error| unsafe { fail(context, message, error.as_object(), vm) })
    };
    unsafe { with_callback(ffi::sqlite3_user_data(context), run) };
}

/// As in CPython, the statement fails with a fixed message, whatever the callback raised.
unsafe fn fail(context: Context, message: &str, error: &PyObject, vm: &VirtualMachine) {
    unsafe {
        if error.fast_isinstance(vm.ctx.exceptions.memory_error) {
            ffi::sqlite3_result_error_nomem(context);
        } else if error.fast_isinstance(vm.ctx.exceptions.overflow_error) {
            ffi::sqlite3_result_error_toobig(context);
        } else {
            ffi::sqlite3_result_error(context, message.as_ptr().cast(), message.len() as c_int);
        }
    }
}

unsafe fn read(count: c_int, arguments: Arguments, vm: &VirtualMachine) -> PyResult<Vec<PyObjectRef>> {
    (0..count as usize)
        .map(|index| unsafe { Value::read(arguments.add(index).read()) }.to_python(vm))
        .collect()
}

unsafe fn answer(context: Context, result: &PyObject, vm: &VirtualMachine) -> PyResult<()> {
    let copy = ffi::SQLITE_TRANSIENT();
    let store = |value: Value<'_>| unsafe {
        match value {
            Value::Null => ffi::sqlite3_result_null(context),
            Value::Integer(integer) => ffi::sqlite3_result_int64(context, integer),
            Value::Real(float) => ffi::sqlite3_result_double(context, float),
            Value::Text(text) => {
                ffi::sqlite3_result_text(context, text.as_ptr().cast(), text.len() as c_int, copy)
            }
            Value::Blob(blob) => {
                ffi::sqlite3_result_blob(context, blob.as_ptr().cast(), blob.len() as c_int, copy)
            }
        }
    };
    values::lend(result, store, vm)?.ok_or_else(|| vm.new_type_error(values::unsupported(result)))
}
