//! A second, small interpreter loop for the instructions that make up most of any program.
//!
//! RustPython's own loop is one huge function, which Cranelift cannot keep in registers, and it
//! checks for tracing and stack overflow at every step. This one holds the position and the stack
//! in locals.
//!
//! Invariant: an instruction is either done here in full, or left untouched for the general loop.

mod binary;
mod calls;
mod names;
mod stack;

use core::borrow::Borrow;
use core::ptr;
use core::sync::atomic::Ordering::Relaxed;

use self::stack::Stack;
use super::{ExecutingFrame, ExecutionResult};
use crate::builtins::function::PyCell;
use crate::builtins::list::PyListIterator;
use crate::builtins::range::PyRangeIterator;
use crate::builtins::tuple::PyTupleIterator;
use crate::builtins::{PyBaseExceptionRef, PyDict, PyList, PyStr, PyTuple};
use crate::bytecode::{CodeUnits, Instruction as Op, OpArg};
use crate::{AsObject, PyObject, PyObjectRef, PyResult, VirtualMachine, plain};

/// Why the quick loop stopped. The frame's `lasti` is then at the instruction concerned.
pub(super) enum Stop {
    Unhandled,
    Raised(PyBaseExceptionRef),
    Returned(PyObjectRef),
}

impl From<PyBaseExceptionRef> for Stop {
    fn from(exception: PyBaseExceptionRef) -> Self {
        Self::Raised(exception)
    }
}

#[inline(always)]
fn or_unhandled<T>(found: Option<T>) -> Result<T, Stop> {
    match found {
        Some(found) => Ok(found),
        None => Err(Stop::Unhandled),
    }
}

impl ExecutingFrame<'_> {
    #[inline(always)]
    pub(super) fn run(&mut self, vm: &VirtualMachine) -> PyResult<ExecutionResult> {
        match self.run_quick(vm) {
            Stop::Unhandled => self.run_general(None, vm),
            Stop::Raised(exception) => self.run_general(Some(exception), vm),
            Stop::Returned(value) => Ok(ExecutionResult::Return(value)),
        }
    }

    #[inline(never)]
    pub(super) fn run_quick(&mut self, vm: &VirtualMachine) -> Stop {
        if vm.use_tracing.get() {
            return Stop::Unhandled;
        }
        let (units, lasti) = (self.code.instructions.units_ptr(), self.lasti);
        let mut stack = Stack::of(self.localsplus);
        let mut at = lasti.get();
        let stop = loop {
            // A callee or a finaliser may ask which line this frame is at.
            lasti.set(at + 1);
            // SAFETY: as in the general loop, the compiler keeps every jump inside the code, the
            // stack within its size, and operands of the kinds that each instruction expects.
            let next = unsafe {
                let unit = CodeUnits::read_unit_from(units, at as usize);
                self.step(unit.op, unit.arg.as_u32(), at + 1, &mut stack, vm)
            };
            match next {
                Ok(next) => at = next,
                Err(stop) => break stop,
            }
        };
        if !matches!(stop, Stop::Returned(_)) {
            lasti.set(at);
        }
        stack.store_in(self.localsplus);
        stop
    }

    /// Does one instruction, whose inline caches start at `after`. Gives the next one's position.
    #[inline(always)]
    unsafe fn step(
        &mut self,
        op: Op,
        arg: u32,
        after: u32,
        stack: &mut Stack,
        vm: &VirtualMachine,
    ) -> Result<u32, Stop> {
        let ctx = &*vm.ctx;
        let boolean = |value| if value { ctx.true_value.as_object() } else { ctx.false_value.as_object() };
        let branch = |taken| after + 1 + if taken { arg } else { 0 };
        // The number added to `after` is the instruction's count of cache entries.
        Ok(unsafe {
            match op {
                Op::Nop | Op::NotTaken => after,
                Op::Resume { .. } | Op::ResumeCheck => {
                    let monitored = vm.state.instrumentation_version.load(Relaxed);
                    let is_ready = self.code.quickened.load(Relaxed)
                        && self.code.instrumentation_version.load(Relaxed) == monitored;
                    or_unhandled(is_ready.then_some(()))?;
                    self.call_traced = true;
                    after
                }
                Op::ReturnValue if !vm.use_tracing.get() => return Err(Stop::Returned(stack.pop_owned())),

                Op::LoadSmallInt { .. } => {
                    stack.push_borrowed(ctx.cached_int(arg as i32).as_object());
                    after
                }
                Op::LoadConst { .. } | Op::LoadConstMortal | Op::LoadConstImmortal => {
                    stack.push_borrowed(self.code.constants[arg.into()].borrow());
                    after
                }
                Op::PushNull => {
                    stack.push_null();
                    after
                }
                Op::PopTop | Op::PopIter => {
                    stack.discard();
                    after
                }
                Op::Copy { .. } => {
                    stack.push(or_unhandled(stack.peek_opt(arg - 1))?.to_owned());
                    after
                }
                Op::Swap { .. } => {
                    stack.swap_top_with(arg - 1);
                    after
                }

                Op::LoadFastBorrow { .. } => {
                    stack.push_borrowed(or_unhandled(stack.local(arg))?);
                    after
                }
                Op::LoadFastBorrowLoadFastBorrow { .. } => {
                    let (first, second) = or_unhandled(stack.local(arg >> 4).zip(stack.local(arg & 15)))?;
                    stack.push_borrowed(first);
                    stack.push_borrowed(second);
                    after
                }
                Op::LoadFast { .. } | Op::LoadFastCheck { .. } => {
                    stack.push(or_unhandled(stack.local(arg))?.to_owned());
                    after
                }
                Op::LoadDeref { .. } => {
                    let cell = or_unhandled(stack.local(arg))?.downcast_unchecked_ref::<PyCell>();
                    stack.push(or_unhandled(cell.get())?);
                    after
                }
                Op::StoreFast { .. } => {
                    stack.pop_into_local(arg);
                    after
                }
                Op::StoreFastStoreFast { .. } => {
                    stack.pop_into_local(arg >> 4);
                    stack.pop_into_local(arg & 15);
                    after
                }
                Op::StoreFastLoadFast { .. } => {
                    stack.pop_into_local(arg >> 4);
                    match stack.local(arg & 15) {
                        Some(value) => stack.push(value.to_owned()),
                        None => stack.push_null(),
                    }
                    after
                }

                Op::LoadName { .. } => {
                    stack.push(self.load_name(arg, vm)?);
                    after
                }
                Op::StoreName { .. } => {
                    let names = or_unhandled(self.local_names(vm))?;
                    names._as_dict_inner().set_plain(
                        self.code.names[arg as usize].as_object(),
                        stack.pop_owned(),
                        vm,
                    )?;
                    after
                }
                Op::LoadGlobalModule | Op::LoadGlobalBuiltin => {
                    let is_builtin = matches!(op, Op::LoadGlobalBuiltin);
                    stack.push(or_unhandled(self.cached_global(is_builtin, after as usize))?);
                    if arg & 1 != 0 {
                        stack.push_null();
                    }
                    after + 4
                }
                Op::LoadAttrMethodNoDict => {
                    let version = stack.peek(0).class().tp_version_tag().load(Relaxed);
                    // A stale cache points at a method that may have been freed.
                    let cached = self.code.instructions.read_cache_u32(after as usize + 1);
                    or_unhandled((version != 0 && version == cached).then_some(()))?;
                    stack.push(or_unhandled(self.try_read_cached_descriptor(after as usize, version))?);
                    stack.swap_top_with(1);
                    after + 9
                }

                Op::JumpForward { .. } => after + arg,
                Op::JumpBackward { .. } | Op::JumpBackwardNoJit if !vm.use_tracing.get() => after + 1 - arg,
                Op::PopJumpIfFalse { .. } | Op::PopJumpIfTrue { .. } => {
                    let is_true = or_unhandled(plain::truth(stack.peek(0), ctx))?;
                    stack.discard();
                    branch(is_true == matches!(op, Op::PopJumpIfTrue { .. }))
                }
                Op::PopJumpIfNone { .. } | Op::PopJumpIfNotNone { .. } => {
                    let is_none = vm.is_none(stack.peek(0));
                    stack.discard();
                    branch(is_none == matches!(op, Op::PopJumpIfNone { .. }))
                }
                Op::ForIterRange | Op::ForIterList | Op::ForIterTuple => {
                    stack.push(or_unhandled(next_item(stack.peek(0), vm))?);
                    after + 1
                }

                Op::ToBool
                | Op::ToBoolBool
                | Op::ToBoolInt
                | Op::ToBoolList
                | Op::ToBoolNone
                | Op::ToBoolStr => {
                    let is_true = or_unhandled(plain::truth(stack.peek(0), ctx))?;
                    stack.discard();
                    stack.push_borrowed(boolean(is_true));
                    after + 3
                }
                Op::IsOp { .. } => {
                    let holds = ptr::eq(stack.peek(0), stack.peek(1)) == (arg == 0);
                    stack.discard_two();
                    stack.push_borrowed(boolean(holds));
                    after
                }
                Op::CompareOp { .. } | Op::CompareOpInt | Op::CompareOpFloat | Op::CompareOpStr => {
                    let order = or_unhandled(plain::order(stack.peek(1), stack.peek(0), ctx))?;
                    stack.discard_two();
                    stack.push_borrowed(boolean(self.compare_op_from_arg(OpArg::new(arg)).eval_ord(order)));
                    after + 1
                }
                Op::BinaryOp { .. }
                | Op::BinaryOpAddFloat
                | Op::BinaryOpAddInt
                | Op::BinaryOpAddUnicode
                | Op::BinaryOpExtend
                | Op::BinaryOpInplaceAddUnicode
                | Op::BinaryOpMultiplyFloat
                | Op::BinaryOpMultiplyInt
                | Op::BinaryOpSubscrDict
                | Op::BinaryOpSubscrListInt
                | Op::BinaryOpSubscrTupleInt
                | Op::BinaryOpSubtractFloat
                | Op::BinaryOpSubtractInt => {
                    let result = self.binary(arg, after + 5, stack, vm)?;
                    stack.discard_two();
                    stack.push(result);
                    after + 5
                }

                Op::StoreSubscrDict => {
                    let dict = or_unhandled(stack.peek(1).downcast_ref_if_exact::<PyDict>(vm))?;
                    dict._as_dict_inner().set_plain(stack.peek(0), stack.peek(2).to_owned(), vm)?;
                    stack.discard_two();
                    stack.discard();
                    after + 1
                }
                Op::ListAppend { .. } => {
                    let item = stack.pop_owned();
                    stack.peek(arg - 1).downcast_unchecked_ref::<PyList>().append(item);
                    after
                }
                Op::BuildMap { .. } => {
                    let dict = ctx.new_dict();
                    dict._as_dict_inner().reserve_for_empty(arg as usize);
                    let mut operands = stack.drain(2 * arg);
                    while let Some((key, value)) = operands.next().zip(operands.next()) {
                        dict.inner_setitem(&*key, value, vm)?;
                    }
                    drop(operands);
                    stack.push(dict.into());
                    after
                }
                Op::UnpackSequenceTwoTuple | Op::UnpackSequenceTuple => {
                    let tuple = stack.peek(0).downcast_ref_if_exact::<PyTuple>(vm);
                    let items = or_unhandled(tuple.filter(|tuple| tuple.as_slice().len() == arg as usize))?;
                    let keep_alive = stack.pop_owned();
                    items.as_slice().iter().rev().for_each(|item| stack.push(item.clone()));
                    drop(keep_alive);
                    after + 1
                }
                Op::BuildTuple { .. } => {
                    let tuple = ctx.new_tuple(stack.drain(arg).collect());
                    stack.push(tuple.into());
                    after
                }
                Op::BuildList { .. } => {
                    let list = ctx.new_list(stack.drain(arg).collect());
                    stack.push(list.into());
                    after
                }
                Op::FormatSimple => {
                    let text = vm.format(&stack.pop_owned(), ctx.empty_str.to_owned())?;
                    stack.push(text.into());
                    after
                }
                Op::BuildString { .. } => {
                    let parts = *stack;
                    let part = move |depth| parts.peek(depth).downcast_unchecked_ref::<PyStr>();
                    let text = plain::join((0..arg).rev().map(part), ctx);
                    drop(stack.drain(arg));
                    stack.push(text);
                    after
                }

                Op::CallPyExactArgs if !vm.use_tracing.get() => {
                    calls::python(stack, arg, vm)?;
                    after + 3
                }
                Op::CallBuiltinClass
                | Op::CallBuiltinFast
                | Op::CallBuiltinFastWithKeywords
                | Op::CallBuiltinO
                | Op::CallMethodDescriptorFast
                | Op::CallMethodDescriptorFastWithKeywords
                | Op::CallMethodDescriptorNoargs
                | Op::CallMethodDescriptorO
                | Op::CallNonPyGeneral => {
                    calls::native(stack, arg, vm)?;
                    after + 3
                }
                _ => return Err(Stop::Unhandled),
            }
        })
    }
}

/// An exhausted iterator stays so, and the general loop can ask it again.
#[inline(always)]
fn next_item(iterator: &PyObject, vm: &VirtualMachine) -> Option<PyObjectRef> {
    if let Some(range) = iterator.downcast_ref_if_exact::<PyRangeIterator>(vm) {
        Some(plain::new_int(range.fast_next()? as i64, &vm.ctx))
    } else if let Some(list) = iterator.downcast_ref_if_exact::<PyListIterator>(vm) {
        list.fast_next()
    } else {
        iterator.downcast_ref_if_exact::<PyTupleIterator>(vm)?.fast_next()
    }
}
