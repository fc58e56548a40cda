//! Reads and makes the library's own `Decimal` objects, and keeps the flags of its context.

use rustpython_vm::builtins::{PyDictRef, PyMemberDescriptor, PyTypeRef};
use rustpython_vm::{AsObject, PyObject, PyObjectRef, PyResult, VirtualMachine, plain};

use super::number::{Loss, Number, Rounding};
use crate::shortcuts::{Library, new_text};

/// Bounds digits, exponents and precision, so that nothing here comes near the limit on an `int`'s
/// digits, or takes much memory.
pub const MAX_SIZE: usize = 100;

pub struct Decimals {
    class: PyTypeRef,
    /// Where an instance has `_sign`, `_int`, `_exp` and `_is_special`.
    slots: [isize; 4],
    context_class: PyObjectRef,
    current_context: PyObjectRef,
    rounded: PyObjectRef,
    inexact: PyObjectRef,
    names: ContextNames,
}

struct ContextNames {
    precision: &'static PyObject,
    rounding: &'static PyObject,
    least_exponent: &'static PyObject,
    greatest_exponent: &'static PyObject,
    flags: &'static PyObject,
    ignored_flags: &'static PyObject,
    traps: &'static PyObject,
}

pub struct Context<'a> {
    decimals: &'a Decimals,
    state: PyDictRef,
    vm: &'a VirtualMachine,
    pub precision: usize,
    pub rounding: Rounding,
}

impl Decimals {
    pub(super) fn find(library: Library<'_>) -> PyResult<Self> {
        let Library(vm) = library;
        let slot = |name| {
            let descriptor = library.get(&format!("decimal.Decimal.{name}"))?;
            let offset = descriptor.downcast_ref::<PyMemberDescriptor>().and_then(|slot| slot.slot_offset());
            offset.ok_or_else(|| vm.new_system_error(format!("`Decimal.{name}` is not a slot")))
        };
        Ok(Self {
            class: library.get("decimal.Decimal")?.try_into_value(vm)?,
            slots: [slot("_sign")?, slot("_int")?, slot("_exp")?, slot("_is_special")?],
            context_class: library.get("decimal.Context")?,
            current_context: library.get("decimal._current_context_var.get")?,
            rounded: library.get("decimal.Rounded")?,
            inexact: library.get("decimal.Inexact")?,
            names: ContextNames {
                precision: library.key("prec"),
                rounding: library.key("rounding"),
                least_exponent: library.key("Emin"),
                greatest_exponent: library.key("Emax"),
                flags: library.key("flags"),
                ignored_flags: library.key("_ignored_flags"),
                traps: library.key("traps"),
            },
        })
    }

    pub fn read(&self, value: &PyObject, vm: &VirtualMachine) -> Option<Number> {
        value.class().is(&self.class).then_some(())?;
        let [sign, digits, exponent, _] = self.slots;
        // An infinity or a NaN has a letter for its exponent.
        let exponent = plain::int(value.get_slot(exponent)?.as_object(), &vm.ctx)?;
        let is_negative = plain::int(value.get_slot(sign)?.as_object(), &vm.ctx)? == 1;
        let digits = value.get_slot(digits)?;
        let digits = plain::ascii(&digits, &vm.ctx)?;
        let is_small = (1..=MAX_SIZE).contains(&digits.len()) && exponent.unsigned_abs() <= MAX_SIZE as u64;
        is_small.then(|| Number { is_negative, digits: digits.into(), exponent })
    }

    /// A `Decimal` or an `int`.
    pub fn operand(&self, value: &PyObject, vm: &VirtualMachine) -> Option<Number> {
        plain::int(value, &vm.ctx).map(Number::whole).or_else(|| self.read(value, vm))
    }

    pub fn make(&self, number: Number, vm: &VirtualMachine) -> PyObjectRef {
        let decimal = vm.ctx.new_base_object(self.class.clone(), None);
        let values = [
            plain::new_int(number.is_negative.into(), &vm.ctx),
            new_text(number.digits, vm),
            plain::new_int(number.exponent, &vm.ctx),
            vm.new_pyobj(false),
        ];
        for (slot, value) in self.slots.into_iter().zip(values) {
            decimal.set_slot(slot, Some(value));
        }
        decimal
    }

    /// `None` also before the library has made one.
    pub fn context<'a>(&'a self, vm: &'a VirtualMachine) -> Option<Context<'a>> {
        let context = self.current_context.call((), vm).ok()?;
        let state = context.dict().filter(|_| context.class().is(&self.context_class))?;
        let setting = |name| plain::lookup(&state, name, vm).ok().flatten();
        let number = |name| plain::int(setting(name)?.as_object(), &vm.ctx);
        let precision = usize::try_from(number(self.names.precision)?).ok().filter(|it| *it <= MAX_SIZE)?;
        let rounding = Rounding::named(plain::text(setting(self.names.rounding)?.as_object(), &vm.ctx)?)?;
        // So no result can overflow, be subnormal or be clamped.
        let reach = 10 * MAX_SIZE as i64;
        let is_wide =
            number(self.names.least_exponent)? < -reach && number(self.names.greatest_exponent)? > reach;
        is_wide.then_some(Context { decimals: self, state, vm, precision, rounding })
    }
}

impl Context<'_> {
    /// Rounds the result of an operation.
    pub fn finish(&self, mut number: Number) -> Option<PyObjectRef> {
        let loss = number.round(self.precision, self.rounding);
        self.report(number, loss)
    }

    /// `None` if the loss must do more than set flags.
    pub fn report(&self, number: Number, loss: Loss) -> Option<PyObjectRef> {
        let (Self { decimals, vm, .. }, names) = (self, &self.decimals.names);
        let signals: &[_] = match loss {
            Loss::Nothing => return Some(decimals.make(number, vm)),
            Loss::Zeros => &[&decimals.rounded],
            Loss::Value => &[&decimals.rounded, &decimals.inexact],
        };
        let setting = |name| plain::lookup(&self.state, name, vm).ok().flatten();
        let (flags, traps) = (setting(names.flags)?, setting(names.traps)?);
        let (flags, traps) = (plain::exactly(&flags, &vm.ctx)?, plain::exactly(&traps, &vm.ctx)?);
        let is_off =
            |value: Option<PyObjectRef>| value.is_some_and(|it| plain::truth(&it, &vm.ctx) == Some(false));
        let is_untrapped = |signal: &&PyObjectRef| is_off(plain::lookup(traps, signal, vm).ok().flatten());
        (is_off(setting(names.ignored_flags)) && signals.iter().all(is_untrapped)).then_some(())?;
        for signal in signals {
            plain::store(flags, signal, vm.new_pyobj(1), vm).ok()?;
        }
        Some(decimals.make(number, vm))
    }
}
