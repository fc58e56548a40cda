//! Calls. The stack holds the callable, `self` or nothing, the arguments, and any keywords' names.

use super::stack::{Drain, Stack};
use super::{Stop, or_unhandled};
use crate::builtins::PyTuple;
use crate::builtins::descriptor::PyMethodDescriptor;
use crate::builtins::function::PyFunction;
use crate::function::{Callee, FuncArgs};
use crate::{AsObject, PyObject, PyObjectRef, PyResult, VirtualMachine, shortcut};

/// Deeper calls go through RustPython's trampoline, which takes no native stack.
const MAX_NESTED_CALLS: usize = 200;

#[inline(always)]
pub(super) fn may_nest(vm: &VirtualMachine) -> bool {
    vm.current_recursion_depth() < MAX_NESTED_CALLS && !vm.use_tracing.get()
}

#[inline(always)]
pub(super) fn is_native(callable: &PyObject, vm: &VirtualMachine) -> bool {
    let (class, types) = (callable.class(), &vm.ctx.types);
    class.is(types.method_descriptor_type) || class.is(types.builtin_function_or_method_type)
}

/// Calls a Python function that takes exactly these arguments.
#[inline(always)]
pub(super) unsafe fn python(stack: &mut Stack, written: u32, vm: &VirtualMachine) -> Result<(), Stop> {
    unsafe {
        let count = written + u32::from(stack.peek_opt(written).is_some());
        let function = stack.peek(written + 1).downcast_ref_if_exact::<PyFunction>(vm).filter(|function| {
            function.can_specialize_call(count) && !function.is_generator_like() && may_nest(vm)
        });
        let result = or_unhandled(function)?.invoke_prepared_exact_args(stack.drain(count), vm)?;
        finish(stack, count > written, result);
    }
    Ok(())
}

/// Calls anything, and is quickest for a method of a built-in type.
#[inline(always)]
pub(super) unsafe fn native(stack: &mut Stack, written: u32, vm: &VirtualMachine) -> Result<(), Stop> {
    #[inline(never)]
    fn call(callable: &PyObject, args: Drain<'_>, vm: &VirtualMachine) -> PyResult {
        if let Some(result) = shortcut::call(callable, args.peek(), &[], vm) {
            return result;
        }
        let args: Vec<_> = args.collect();
        match (callable.downcast_ref_if_exact::<PyMethodDescriptor>(vm), args.first()) {
            (Some(descriptor), Some(owner)) if owner.class().is(descriptor.common.typ) => {
                let callee = Callee::named(descriptor.method.name).with_instance_arg(true);
                (descriptor.method.func)(vm, FuncArgs { args, kwargs: Default::default() }, callee)
            }
            _ => {
                let count = args.len();
                callable.vectorcall(args, count, None, vm)
            }
        }
    }
    unsafe {
        let count = written + u32::from(stack.peek_opt(written).is_some());
        let result = call(stack.peek(written + 1), stack.drain(count), vm)?;
        finish(stack, count > written, result);
    }
    Ok(())
}

#[inline(always)]
pub(super) unsafe fn with_keywords(stack: &mut Stack, written: u32, vm: &VirtualMachine) -> Result<(), Stop> {
    #[inline(never)]
    fn call(callable: &PyObject, args: Drain<'_>, names: &[PyObjectRef], vm: &VirtualMachine) -> PyResult {
        if let Some(result) = shortcut::call(callable, args.peek(), names, vm) {
            return result;
        }
        let positional = args.len() - names.len();
        callable.vectorcall(args.collect(), positional, Some(names), vm)
    }
    unsafe {
        let names = stack.pop_owned();
        let names = names.downcast_unchecked_ref::<PyTuple>().as_slice();
        let count = written + u32::from(stack.peek_opt(written).is_some());
        let result = call(stack.peek(written + 1), stack.drain(count), names, vm)?;
        finish(stack, count > written, result);
    }
    Ok(())
}

#[inline(always)]
unsafe fn finish(stack: &mut Stack, had_self: bool, result: PyObjectRef) {
    unsafe {
        if !had_self {
            stack.discard();
        }
        stack.discard();
        stack.push(result);
    }
}
