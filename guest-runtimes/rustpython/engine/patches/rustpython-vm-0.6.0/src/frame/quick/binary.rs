//! Arithmetic and concatenation, on operands whose types are exactly the built-in ones, and comparison.

use core::ptr;

use super::stack::Stack;
use super::{Stop, items, or_unhandled};
use crate::builtins::{PyDict, PyStr};
use crate::bytecode::{BinaryOperator as Operator, Instruction as Op, OpArg};
use crate::frame::ExecutingFrame;
use crate::types::PyComparisonOp;
use crate::vm::Context;
use crate::{AsObject, Py, PyObject, PyObjectRef, PyResult, VirtualMachine, plain};

impl ExecutingFrame<'_> {
    /// Applies an operator to the top two values, and leaves them on the stack.
    #[inline(always)]
    pub(super) unsafe fn binary(
        &self,
        arg: u32,
        next: u32,
        stack: &Stack,
        vm: &VirtualMachine,
    ) -> Result<PyObjectRef, Stop> {
        let ctx = &*vm.ctx;
        let operator = self.binary_op_from_arg(OpArg::new(arg));
        let (left, right) = unsafe { (stack.peek(1), stack.peek(0)) };
        if matches!(operator, Operator::Subscr) {
            return items::get(left, right, vm);
        }
        if let Some((left, right)) = plain::int(left, ctx).zip(plain::int(right, ctx))
            && let Some(result) = of_ints(operator, left, right)
        {
            return Ok(plain::new_int(result, ctx));
        }
        if matches!(operator, Operator::Add | Operator::InplaceAdd)
            && let Some(left) = left.downcast_ref_if_exact::<PyStr>(vm)
            && let Some(right) = right.downcast_ref_if_exact::<PyStr>(vm)
        {
            let on_stack = usize::from(unsafe { !stack.is_borrowed(1) });
            let locals = *stack;
            let target = move |index| unsafe { locals.local(index) };
            let doomed = usize::from(self.is_about_to_be_replaced(left.as_object(), next, target, vm));
            return Ok(concatenate(left, right, on_stack + doomed, ctx));
        }
        or_unhandled(of_floats(operator, left, right, ctx))
    }

    /// Whether the instruction at `next` assigns to a variable that now holds `value`.
    #[inline(never)]
    fn is_about_to_be_replaced<'v>(
        &self,
        value: &PyObject,
        next: u32,
        local: impl FnOnce(u32) -> Option<&'v PyObject>,
        vm: &VirtualMachine,
    ) -> bool {
        let unit = self.code.instructions.read_unit(next as usize);
        let arg = unit.arg.as_u32();
        let holds = |names: &Py<PyDict>| {
            let found = names._as_dict_inner().get_plain(self.code.names[arg as usize].as_object(), vm);
            found.is_some_and(|found| found.is(value))
        };
        match unit.op {
            Op::StoreFast { .. } => local(arg).is_some_and(|held| held.is(value)),
            Op::StoreFastLoadFast { .. } => local(arg >> 4).is_some_and(|held| held.is(value)),
            Op::StoreName { .. } => self.local_names(vm).is_some_and(holds),
            Op::StoreGlobal { .. } => self.builtins_dict.is_some() && holds(self.globals),
            _ => false,
        }
    }
}

#[inline(never)]
pub(super) fn holds(
    left: &PyObject,
    test: PyComparisonOp,
    right: &PyObject,
    vm: &VirtualMachine,
) -> PyResult<bool> {
    left.rich_compare(right, test, vm)?.try_to_bool(vm)
}

/// Grows `left` in place if all its owners are about to let go, so `text += piece` stays linear.
#[inline(never)]
fn concatenate(left: &Py<PyStr>, right: &Py<PyStr>, leaving_owners: usize, ctx: &Context) -> PyObjectRef {
    if left.as_object().strong_count() == leaving_owners && !ptr::eq(left, right) {
        let joined = left.to_owned();
        // SAFETY: nothing that can still read the string will do so before it gets the result.
        unsafe { (*ptr::from_ref(joined.payload()).cast_mut()).push(right) };
        return joined.into();
    }
    plain::join([left, right].into_iter(), ctx)
}

/// `None` where the result is not an `i64`, or is an error.
#[inline(always)]
fn of_ints(operator: Operator, left: i64, right: i64) -> Option<i64> {
    match operator {
        Operator::Add | Operator::InplaceAdd => left.checked_add(right),
        Operator::Subtract | Operator::InplaceSubtract => left.checked_sub(right),
        // In WebAssembly, `checked_mul` calls a 128-bit multiplication.
        Operator::Multiply | Operator::InplaceMultiply => {
            let spare_bits = left.unsigned_abs().leading_zeros() + right.unsigned_abs().leading_zeros();
            (spare_bits > i64::BITS).then(|| left * right)
        }
        Operator::Remainder | Operator::InplaceRemainder if right > 0 => Some(left.rem_euclid(right)),
        Operator::FloorDivide | Operator::InplaceFloorDivide if right > 0 => Some(left.div_euclid(right)),
        Operator::Rshift | Operator::InplaceRshift if (0..64).contains(&right) => Some(left >> right),
        Operator::And | Operator::InplaceAnd => Some(left & right),
        Operator::Or | Operator::InplaceOr => Some(left | right),
        Operator::Xor | Operator::InplaceXor => Some(left ^ right),
        _ => None,
    }
}

#[inline(never)]
fn of_floats(operator: Operator, left: &PyObject, right: &PyObject, ctx: &Context) -> Option<PyObjectRef> {
    let both_ints = left.class().is(ctx.types.int_type) && right.class().is(ctx.types.int_type);
    let (left, right) = (plain::real(left, ctx)?, plain::real(right, ctx)?);
    let result = match operator {
        Operator::TrueDivide | Operator::InplaceTrueDivide if right != 0.0 => left / right,
        _ if both_ints => return None,
        Operator::Add | Operator::InplaceAdd => left + right,
        Operator::Subtract | Operator::InplaceSubtract => left - right,
        Operator::Multiply | Operator::InplaceMultiply => left * right,
        _ => return None,
    };
    Some(ctx.new_float(result).into())
}
