//! `sum` as CPython has done it since 3.12: floats are added without piling up rounding errors.

use rustpython_vm::builtins::{PyFloat, PyInt};
use rustpython_vm::{AsObject, PyObject, PyObjectRef, PyResult, VirtualMachine};

/// Adds up small integers, then floats, then anything else, as the values require.
pub fn sum(
    mut items: impl Iterator<Item = PyResult>,
    mut total: PyObjectRef,
    vm: &VirtualMachine,
) -> PyResult {
    if let Some(mut whole) = small_integer(&total, vm) {
        total = loop {
            let Some(item) = items.next().transpose()? else {
                return Ok(vm.new_pyobj(whole));
            };
            match small_integer(&item, vm).and_then(|item| whole.checked_add(item)) {
                Some(next) => whole = next,
                None => break vm._add(&vm.new_pyobj(whole), &item)?,
            }
        };
    }
    if let Some(first) = float(&total, vm) {
        let mut real = Compensated { high: first, low: 0.0 };
        total = loop {
            let Some(item) = items.next().transpose()? else {
                return Ok(vm.new_pyobj(real.total()));
            };
            match float(&item, vm).or_else(|| Some(small_integer(&item, vm)? as f64)) {
                Some(next) => real.add(next),
                None => break vm._add(&vm.new_pyobj(real.total()), &item)?,
            }
        };
    }
    items.try_fold(total, |total, item| vm._add(&total, item?.as_object()))
}

fn small_integer(value: &PyObject, vm: &VirtualMachine) -> Option<i64> {
    let (class, types) = (value.class(), &vm.ctx.types);
    (class.is(types.int_type) || class.is(types.bool_type)).then_some(())?;
    value.downcast_ref::<PyInt>()?.as_bigint().try_into().ok()
}

fn float(value: &PyObject, vm: &VirtualMachine) -> Option<f64> {
    value.downcast_ref_if_exact::<PyFloat>(vm).map(|float| float.to_f64())
}

/// Neumaier's summation: `low` collects what each addition to `high` rounds away.
struct Compensated {
    high: f64,
    low: f64,
}

impl Compensated {
    fn add(&mut self, term: f64) {
        let rounded = self.high + term;
        let (large, small) =
            if self.high.abs() >= term.abs() { (self.high, term) } else { (term, self.high) };
        self.low += (large - rounded) + small;
        self.high = rounded;
    }

    fn total(&self) -> f64 {
        // Otherwise an infinity would become NaN, and -0.0 would lose its sign.
        if self.low != 0.0 && self.low.is_finite() { self.high + self.low } else { self.high }
    }
}
