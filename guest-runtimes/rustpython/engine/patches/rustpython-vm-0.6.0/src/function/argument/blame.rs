//! Says which argument of a built-in function has the wrong type, as CPython does.

use super::{Callee, short_name};
use crate::VirtualMachine;
use crate::builtins::{PyBaseExceptionRef, PyStr};

/// Leaves any other error as it is. The position counts from 1.
#[cold]
pub(super) fn name_argument(
    error: PyBaseExceptionRef,
    callee: Callee,
    position: Option<usize>,
    vm: &VirtualMachine,
) -> PyBaseExceptionRef {
    let (Some(name), Some((expected, found))) = (callee.name, mismatch(&error)) else {
        return error;
    };
    let position = position.map(|position| format!(" {position}")).unwrap_or_default();
    let found = if found == "NoneType" { "None" } else { &found };
    vm.new_type_error(format!("{}() argument{position} must be {expected}, not {found}", short_name(name)))
}

fn mismatch(error: &PyBaseExceptionRef) -> Option<(String, String)> {
    // An error with a traceback came from Python code that the conversion ran.
    if error.__traceback__().is_some() {
        return None;
    }
    let message = error.get_arg(0)?;
    let types = message.downcast_ref::<PyStr>()?.to_str()?.strip_prefix("Expected type '")?;
    let (expected, found) = types.strip_suffix("' found.")?.split_once("' but '")?;
    Some((expected.to_owned(), found.to_owned()))
}
