//! A connection's trace, progress and authorizer callbacks.

use std::cell::{Cell, RefCell};
use std::ffi::{c_char, c_int, c_uint, c_void};

use libsqlite3_sys as ffi;
use rustpython_vm::builtins::PyBaseExceptionRef;
use rustpython_vm::vm::thread::with_current_vm;
use rustpython_vm::{PyObject, PyObjectRef, PyResult, VirtualMachine};

use super::values::lossy;

thread_local! {
    /// Set by `enable_callback_tracebacks`.
    pub static SHOWS_ERRORS: Cell<bool> = const { Cell::new(false) };
}

/// Keeps alive what SQLite points to, so it must be dropped after its connection is closed.
#[derive(Debug, Default)]
pub struct Hooks {
    trace: RefCell<Option<PyObjectRef>>,
    progress: RefCell<Option<PyObjectRef>>,
    authorizer: RefCell<Option<PyObjectRef>>,
}

// SAFETY, of each method: the caller's connection is open, and the context is the object then kept.
impl Hooks {
    pub unsafe fn set_trace(&self, connection: *mut ffi::sqlite3, callback: Option<PyObjectRef>) {
        let events = if callback.is_some() { ffi::SQLITE_TRACE_STMT } else { 0 };
        unsafe { ffi::sqlite3_trace_v2(connection, events, Some(trace), context(&callback)) };
        self.trace.replace(callback);
    }

    pub unsafe fn set_progress(
        &self,
        connection: *mut ffi::sqlite3,
        callback: Option<PyObjectRef>,
        steps: c_int,
    ) {
        let steps = if callback.is_some() { steps } else { 0 };
        unsafe { ffi::sqlite3_progress_handler(connection, steps, Some(progress), context(&callback)) };
        self.progress.replace(callback);
    }

    pub unsafe fn set_authorizer(&self, connection: *mut ffi::sqlite3, callback: Option<PyObjectRef>) {
        match &callback {
            Some(_) => unsafe {
                ffi::sqlite3_set_authorizer(connection, Some(authorize), context(&callback))
            },
            None => unsafe { ffi::sqlite3_set_authorizer(connection, None, context(&None)) },
        };
        self.authorizer.replace(callback);
    }
}

fn context(callback: &Option<PyObjectRef>) -> *mut c_void {
    callback.as_deref().map_or(std::ptr::null_mut(), |object| std::ptr::from_ref(object).cast_mut().cast())
}

/// Gives `None` if `work` fails, since no exception can pass through SQLite.
///
/// # Safety
/// `context` is a live Python object.
pub unsafe fn with_callback<T>(
    context: *mut c_void,
    work: impl FnOnce(&PyObject, &VirtualMachine) -> PyResult<T>,
) -> Option<T> {
    // This reference outlasts a callback that replaces itself.
    let callback = unsafe { &*context.cast::<PyObject>() }.to_owned();
    with_current_vm(|vm| work(&callback, vm).map_err(|error| report(error, &callback, vm)).ok())
}

fn report(error: PyBaseExceptionRef, callback: &PyObject, vm: &VirtualMachine) {
    if SHOWS_ERRORS.get() {
        vm.run_unraisable(error, None, callback.to_owned());
    }
}

unsafe extern "C" fn trace(_: c_uint, context: *mut c_void, statement: *mut c_void, _: *mut c_void) -> c_int {
    // SAFETY: this event comes with its statement, and the expanded text is the caller's to free.
    unsafe {
        let expanded = ffi::sqlite3_expanded_sql(statement.cast());
        // With its values, it may be over the limit on a string's length.
        let sql = lossy(expanded).or_else(|| lossy(ffi::sqlite3_sql(statement.cast())));
        ffi::sqlite3_free(expanded.cast());
        with_callback(context, |callback, vm| callback.call((sql,), vm));
    }
    0
}

unsafe extern "C" fn progress(context: *mut c_void) -> c_int {
    // SAFETY: `Hooks` keeps the object.
    let stops = unsafe { with_callback(context, |callback, vm| callback.call((), vm)?.is_true(vm)) };
    stops.unwrap_or(true).into()
}

unsafe extern "C" fn authorize(
    context: *mut c_void,
    action: c_int,
    first: *const c_char,
    second: *const c_char,
    database: *const c_char,
    trigger: *const c_char,
) -> c_int {
    // SAFETY: `Hooks` keeps the object, and SQLite's strings end with a zero.
    let verdict = unsafe {
        let arguments = (action, lossy(first), lossy(second), lossy(database), lossy(trigger));
        with_callback(context, |callback, vm| callback.call(arguments, vm)?.try_into_value(vm))
    };
    verdict.unwrap_or(ffi::SQLITE_DENY)
}
