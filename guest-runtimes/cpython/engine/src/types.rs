//! Changes built-in types, which Python itself refuses to do.

use std::sync::Mutex;

use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::PyType;

/// The types whose calls are intercepted, each with the function that gets them.
static INTERCEPTED: Mutex<Vec<(Py<PyType>, Py<PyAny>)>> = Mutex::new(Vec::new());

/// Like `setattr`. On a built-in type it does not change what an operator does.
pub fn set_attribute(class: &Bound<PyType>, name: &str, value: &Bound<PyAny>) -> PyResult<()> {
    let raw = class.as_type_ptr();
    // SAFETY: `raw` is a live type. `PyType_GetDict` gives a new reference, and `PyType_Modified`
    // drops what the interpreter has cached of that dict.
    unsafe {
        if ffi::PyType_HasFeature(raw, ffi::Py_TPFLAGS_IMMUTABLETYPE) == 0 {
            return class.setattr(name, value);
        }
        let members = Bound::from_owned_ptr_or_err(class.py(), PyType_GetDict(raw))?;
        ffi::PyType_Modified(raw);
        members.set_item(name, value)
    }
}

/// Has `class(…)` call `function`, from C too. Subclasses and `type.__call__(class, …)` are as before.
pub fn intercept_calls(class: Bound<PyType>, function: Py<PyAny>) {
    // SAFETY: the slot is one that a type may leave empty or fill, and is not inherited.
    unsafe { (*class.as_type_ptr()).tp_vectorcall = Some(call_interceptor) };
    INTERCEPTED.lock().expect("a panic ends the instance").push((class.unbind(), function));
}

unsafe extern "C" fn call_interceptor(
    class: *mut PyObject,
    arguments: *const *mut PyObject,
    count: usize,
    names: *mut PyObject,
) -> *mut PyObject {
    let intercepted = INTERCEPTED.lock().expect("a panic ends the instance");
    let found = intercepted.iter().rfind(|(each, _)| each.as_ptr() == class);
    let function = found.expect("only listed types have this slot").1.as_ptr();
    drop(intercepted);
    // SAFETY: the arguments are passed on as they came, and the list keeps the function alive.
    unsafe { ffi::PyObject_Vectorcall(function, arguments, count, names) }
}

unsafe extern "C" {
    fn PyType_GetDict(class: *mut ffi::PyTypeObject) -> *mut PyObject;
}
