//! `Decimal`, for finite numbers of ordinary size in the current context.

mod number;
mod objects;

use std::cmp::Ordering;

use rustpython_vm::shortcut::Keywords;
use rustpython_vm::{PyObjectRef, PyResult, VirtualMachine, plain};

use self::number::{Number, Rounding};
use self::objects::{Context, Decimals, MAX_SIZE};
use super::format::Spec;
use super::{Arguments, Library, new_text};

type Operation = fn(Number, Number, &Context<'_>) -> Option<Number>;
type Comparison = fn(Ordering) -> bool;
type Method = fn(&Decimals, Number, Arguments<'_, '_>, &VirtualMachine) -> Option<PyObjectRef>;

/// `__radd__` and `__rmul__` are the same functions as their twins.
const OPERATIONS: [(&str, Operation); 6] = [
    ("__add__", |own, other, context| own.add(&other, context.rounding)),
    ("__sub__", |own, other, context| own.add(&other.negated(), context.rounding)),
    ("__rsub__", |own, other, context| other.add(&own.negated(), context.rounding)),
    ("__mul__", |own, other, _| own.multiply(&other)),
    ("__truediv__", |own, other, context| own.divide(&other, context.precision)),
    ("__rtruediv__", |own, other, context| other.divide(&own, context.precision)),
];
const COMPARISONS: [(&str, Comparison); 5] = [
    ("__eq__", Ordering::is_eq),
    ("__ge__", Ordering::is_ge),
    ("__gt__", Ordering::is_gt),
    ("__le__", Ordering::is_le),
    ("__lt__", Ordering::is_lt),
];
const METHODS: [(&str, Method); 7] = [
    ("__abs__", |decimals, own, rest, vm| with_sign(decimals, own, false, rest, vm)),
    ("__bool__", |_, own, rest, vm| rest.is_empty().then(|| vm.new_pyobj(!own.is_zero()))),
    ("__float__", to_float),
    ("__format__", format),
    ("__neg__", |decimals, own, rest, vm| with_sign(decimals, own.clone(), !own.is_negative, rest, vm)),
    ("__round__", round),
    ("__str__", to_text),
];

pub(super) fn install(library: Library<'_>) -> PyResult<()> {
    let decimals: &Decimals = Box::leak(Box::new(Decimals::find(library)?));
    let path = |name| format!("decimal.Decimal.{name}");
    library.add("decimal.Decimal", |arguments, vm| {
        let [value] = *arguments else { return None };
        let number = match plain::text(value, &vm.ctx) {
            Some(text) if text.len() <= MAX_SIZE => Number::parse(text),
            _ => decimals.operand(value, vm),
        };
        Some(decimals.make(number?, vm))
    })?;
    for (name, operate) in OPERATIONS {
        library.add(&path(name), move |arguments, vm| {
            let [own, other] = *arguments else { return None };
            let (own, other, context) =
                (decimals.read(own, vm)?, decimals.operand(other, vm)?, decimals.context(vm)?);
            context.finish(operate(own, other, &context)?)
        })?;
    }
    for (name, holds) in COMPARISONS {
        library.add(&path(name), move |arguments, vm| {
            let [own, other] = *arguments else { return None };
            Some(vm.new_pyobj(holds(decimals.read(own, vm)?.compare(&decimals.operand(other, vm)?))))
        })?;
    }
    for (name, method) in METHODS {
        library.add(&path(name), move |arguments, vm| {
            let (own, rest) = arguments.split_first()?;
            method(decimals, decimals.read(own, vm)?, rest, vm)
        })?;
    }
    let keywords = Keywords { parameters: &["", "exp", "rounding"], default: library.0.ctx.none() };
    library.add_in_full(&path("quantize"), Some(keywords), |arguments, vm| {
        let ([own, model] | [own, model, _]) = *arguments else { return None };
        let rounding = match arguments.get(2).filter(|name| !vm.is_none(name)) {
            Some(name) => Some(Rounding::named(plain::text(name, &vm.ctx)?)?),
            None => None,
        };
        quantize(decimals, decimals.read(own, vm)?, decimals.operand(model, vm)?.exponent, rounding, vm)
            .map(Ok)
    })
}

/// Not for zero, whose sign depends on the rounding.
fn with_sign(
    decimals: &Decimals,
    own: Number,
    is_negative: bool,
    rest: Arguments<'_, '_>,
    vm: &VirtualMachine,
) -> Option<PyObjectRef> {
    (rest.is_empty() && !own.is_zero())
        .then(|| decimals.context(vm)?.finish(Number { is_negative, ..own }))?
}

fn quantize(
    decimals: &Decimals,
    mut own: Number,
    exponent: i64,
    rounding: Option<Rounding>,
    vm: &VirtualMachine,
) -> Option<PyObjectRef> {
    let context = decimals.context(vm)?;
    let loss = own.rescale(exponent, rounding.unwrap_or(context.rounding));
    (own.digits.len() <= context.precision).then(|| context.report(own, loss))?
}

fn round(
    decimals: &Decimals,
    own: Number,
    rest: Arguments<'_, '_>,
    vm: &VirtualMachine,
) -> Option<PyObjectRef> {
    let [places] = *rest else { return None };
    let places = plain::int(places, &vm.ctx).filter(|places| places.unsigned_abs() <= MAX_SIZE as u64)?;
    quantize(decimals, own, -places, None, vm)
}

fn to_float(_: &Decimals, own: Number, rest: Arguments<'_, '_>, vm: &VirtualMachine) -> Option<PyObjectRef> {
    let size: f64 = [&own.digits, "e", itoa::Buffer::new().format(own.exponent)].concat().parse().ok()?;
    rest.is_empty().then(|| vm.new_pyobj(if own.is_negative { -size } else { size }))
}

/// Only where no exponent is written.
fn to_text(_: &Decimals, own: Number, rest: Arguments<'_, '_>, vm: &VirtualMachine) -> Option<PyObjectRef> {
    let places = usize::try_from(-own.exponent).ok().filter(|_| rest.is_empty() && own.magnitude() > -6)?;
    Some(new_text(Spec::default().number(own.is_negative, &own.digits, places), vm))
}

fn format(
    decimals: &Decimals,
    mut own: Number,
    rest: Arguments<'_, '_>,
    vm: &VirtualMachine,
) -> Option<PyObjectRef> {
    let [spec] = *rest else { return None };
    if plain::text(spec, &vm.ctx)?.is_empty() {
        return to_text(decimals, own, &[], vm);
    }
    let spec = Spec::parse(spec, vm).filter(|spec| spec.kind == Some(b'f'))?;
    let places = spec.precision?;
    own.rescale(-(places as i64), decimals.context(vm)?.rounding);
    Some(new_text(spec.number(own.is_negative, &own.digits, places), vm))
}
