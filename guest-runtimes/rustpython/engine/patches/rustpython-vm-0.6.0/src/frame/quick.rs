//! A second, small interpreter loop for the instructions that make up most of any program.
//!
//! RustPython's own loop is one huge function, which Cranelift cannot keep in registers, and it
//! checks for tracing and stack overflow at every step. This one holds the position and the stack
//! in locals.
//!
//! Invariant: an instruction is either done here in full, or left untouched for the general loop.

mod attributes;
mod binary;
mod calls;
mod items;
mod names;
mod stack;

use core::borrow::Borrow;
use core::ptr;
use core::sync::atomic::Ordering::Relaxed;

use self::stack::Stack;
use super::{ExecutingFrame, ExecutionResult};
use crate::builtins::function::PyCell;
use crate::builtins::{PyBaseExceptionRef, PyList, PyStr, PyTuple};
use crate::bytecode::oparg::COMPARE_OP_BOOL_MASK;
use crate::bytecode::{CodeUnits, Instruction as Op, Label, LoadAttr, OpArg};
use crate::protocol::PyIter;
use crate::{AsObject, PyObjectRef, PyResult, TryFromObject, VirtualMachine, plain};

/// Why the quick loop stopped. The frame's `lasti` is then at the instruction concerned.
pub(super) enum Stop {
    Unhandled,
    Raised(PyBaseExceptionRef),
    Returned(PyObjectRef),
    Yielded(PyObjectRef),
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
            Stop::Yielded(value) => Ok(ExecutionResult::Yield(value)),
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
        stack.store_in(self.localsplus);
        match stop {
            Stop::Returned(_) => {}
            // What the stack has borrowed may be gone when the frame is resumed.
            Stop::Yielded(_) => self.localsplus.promote_stack(),
            Stop::Unhandled | Stop::Raised(_) => lasti.set(at),
        }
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
                Op::YieldValue { .. } if !vm.use_tracing.get() && self.monitoring_mask == 0 => {
                    return Err(Stop::Yielded(stack.pop_owned()));
                }
                Op::ReturnGenerator => {
                    stack.push(ctx.none());
                    after
                }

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
                Op::StoreDeref { .. } => {
                    let cell = or_unhandled(stack.local(arg))?.downcast_unchecked_ref::<PyCell>();
                    cell.set(Some(stack.pop_owned()));
                    after
                }
                Op::CopyFreeVars { .. } => {
                    or_unhandled(self.copy_closure(arg, *stack))?;
                    after
                }
                Op::LoadFastAndClear { .. } => {
                    let value = stack.replace_local(arg, None);
                    stack.push_opt(value);
                    after
                }
                Op::LoadFastLoadFast { .. } => {
                    let (first, second) = or_unhandled(stack.local(arg >> 4).zip(stack.local(arg & 15)))?;
                    stack.push(first.to_owned());
                    stack.push(second.to_owned());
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
                    stack.push(match self.cached_global(is_builtin, after as usize) {
                        Some(value) => value,
                        None => or_unhandled(self.uncached_global(arg >> 1, vm))?,
                    });
                    if arg & 1 != 0 {
                        stack.push_null();
                    }
                    after + 4
                }
                Op::LoadAttrMethodNoDict => {
                    stack.push(or_unhandled(self.cached_descriptor(stack.peek(0).class(), after as usize))?);
                    stack.swap_top_with(1);
                    after + 9
                }
                Op::LoadAttrMethodWithValues | Op::LoadAttrMethodLazyDict => {
                    stack.push(or_unhandled(self.unshadowed_method(stack.peek(0), arg, after as usize, vm))?);
                    stack.swap_top_with(1);
                    after + 9
                }
                Op::LoadAttrClass
                | Op::LoadAttrModule
                | Op::LoadAttrProperty
                | Op::LoadAttrSlot
                | Op::LoadAttrWithHint => {
                    let value = self.attribute(op, stack.peek(0), arg, after as usize, vm)?;
                    stack.discard();
                    stack.push(value);
                    if LoadAttr::from_u32(arg).is_method() {
                        stack.push_null();
                    }
                    after + 9
                }
                Op::StoreAttrInstanceValue | Op::StoreAttrSlot | Op::StoreAttrWithHint => {
                    self.store_attribute(op, stack.peek(0), stack.peek(1), arg, after as usize, vm)?;
                    stack.discard_two();
                    after + 4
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
                Op::GetIter => {
                    let iterator = PyIter::try_from_object(vm, stack.pop_owned())?;
                    stack.push(iterator.into());
                    after
                }
                Op::ForIter { .. }
                | Op::ForIterGen
                | Op::ForIterList
                | Op::ForIterRange
                | Op::ForIterTuple => match items::next(stack.peek(0), vm)? {
                    Some(item) => {
                        stack.push(item);
                        after + 1
                    }
                    None => self.for_iter_jump_target(Label::from_u32(branch(true))).as_u32(),
                },

                Op::ToBool
                | Op::ToBoolBool
                | Op::ToBoolInt
                | Op::ToBoolList
                | Op::ToBoolNone
                | Op::ToBoolStr
                | Op::ToBoolAlwaysTrue => {
                    let is_true = match plain::truth(stack.peek(0), ctx) {
                        Some(is_true) => is_true,
                        None => stack.peek(0).try_to_bool(vm)?,
                    };
                    stack.discard();
                    stack.push_borrowed(boolean(is_true));
                    after + 3
                }
                Op::UnaryNot => {
                    let is_true = or_unhandled(plain::boolean(stack.peek(0), ctx))?;
                    stack.discard();
                    stack.push_borrowed(boolean(!is_true));
                    after
                }
                Op::UnaryNegative => {
                    let number = or_unhandled(plain::int(stack.peek(0), ctx))?;
                    stack.discard();
                    stack.push(plain::new_int(-number, ctx));
                    after
                }
                Op::ContainsOp { .. } | Op::ContainsOpDict | Op::ContainsOpSet => {
                    let holds = items::contains(stack.peek(0), stack.peek(1), vm)? == (arg == 0);
                    stack.discard_two();
                    stack.push_borrowed(boolean(holds));
                    after + 1
                }
                Op::IsOp { .. } => {
                    let holds = ptr::eq(stack.peek(0), stack.peek(1)) == (arg == 0);
                    stack.discard_two();
                    stack.push_borrowed(boolean(holds));
                    after
                }
                Op::CompareOp { .. } | Op::CompareOpInt | Op::CompareOpFloat | Op::CompareOpStr => {
                    let (left, right, test) =
                        (stack.peek(1), stack.peek(0), self.compare_op_from_arg(OpArg::new(arg)));
                    let holds = match plain::order(left, right, ctx) {
                        Some(order) => test.eval_ord(order),
                        None if arg & COMPARE_OP_BOOL_MASK != 0 => binary::holds(left, test, right, vm)?,
                        None => return Err(Stop::Unhandled),
                    };
                    stack.discard_two();
                    stack.push_borrowed(boolean(holds));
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
                | Op::BinaryOpSubscrListSlice
                | Op::BinaryOpSubscrStrInt
                | Op::BinaryOpSubscrTupleInt
                | Op::BinaryOpSubtractFloat
                | Op::BinaryOpSubtractInt => {
                    let result = self.binary(arg, after + 5, stack, vm)?;
                    stack.discard_two();
                    stack.push(result);
                    after + 5
                }

                Op::BinarySlice => {
                    let part = or_unhandled(items::slice(stack.peek(2), stack.peek(1), stack.peek(0), vm))?;
                    drop(stack.drain(3));
                    stack.push(part);
                    after
                }
                Op::StoreSubscr | Op::StoreSubscrDict | Op::StoreSubscrListInt => {
                    items::set(stack.peek(1), stack.peek(0), stack.peek(2), vm)?;
                    stack.discard_two();
                    stack.discard();
                    after + 1
                }
                Op::ListAppend { .. } => {
                    let item = stack.pop_owned();
                    stack.peek(arg - 1).downcast_unchecked_ref::<PyList>().append(item);
                    after
                }
                Op::MapAdd { .. } => {
                    let value = stack.pop_owned();
                    plain::store(stack.peek(arg).downcast_unchecked_ref(), stack.peek(0), value, vm)?;
                    stack.discard();
                    after
                }
                Op::BuildMap { .. } => {
                    let dict = plain::new_dict(arg as usize, ctx);
                    let mut operands = stack.drain(2 * arg);
                    while let Some((key, value)) = operands.next().zip(operands.next()) {
                        plain::store(&dict, &key, value, vm)?;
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
                Op::UnpackSequenceList => {
                    let list = stack.peek(0).downcast_ref_if_exact::<PyList>(vm);
                    let items = or_unhandled(list.filter(|list| list.borrow_vec().len() == arg as usize))?;
                    let keep_alive = stack.pop_owned();
                    items.borrow_vec().iter().rev().for_each(|item| stack.push(item.clone()));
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
                Op::FormatSimple if stack.peek(0).class().is(ctx.types.str_type) => {
                    // The compiler counts on a result that is not borrowed.
                    let text = stack.pop_owned();
                    stack.push(text);
                    after
                }
                Op::FormatWithSpec => {
                    let spec = or_unhandled(stack.peek(0).downcast_ref::<PyStr>())?;
                    let text = vm.format(stack.peek(1), spec.to_owned())?;
                    stack.discard_two();
                    stack.push(text.into());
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

                Op::CallPyExactArgs => {
                    calls::python(stack, arg, vm)?;
                    after + 3
                }
                Op::CallKwNonPy | Op::CallKwPy if calls::may_nest(vm) => {
                    calls::with_keywords(stack, arg, vm)?;
                    after + 3
                }
                Op::CallPyGeneral if !calls::may_nest(vm) => return Err(Stop::Unhandled),
                // RustPython miscounts the optional parameters of natives, and never specialises many calls.
                Op::Call { .. } if !calls::is_native(stack.peek(arg + 1), vm) => return Err(Stop::Unhandled),
                Op::Call { .. }
                | Op::CallBuiltinClass
                | Op::CallBuiltinFast
                | Op::CallBuiltinFastWithKeywords
                | Op::CallBuiltinO
                | Op::CallIsinstance
                | Op::CallLen
                | Op::CallListAppend
                | Op::CallMethodDescriptorFast
                | Op::CallMethodDescriptorFastWithKeywords
                | Op::CallMethodDescriptorNoargs
                | Op::CallMethodDescriptorO
                | Op::CallNonPyGeneral
                | Op::CallPyGeneral
                | Op::CallStr1
                | Op::CallType1 => {
                    calls::native(stack, arg, vm)?;
                    after + 3
                }
                _ => return Err(Stop::Unhandled),
            }
        })
    }
}
