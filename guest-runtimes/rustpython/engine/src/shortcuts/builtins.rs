//! Built-in functions, and the methods of lists and dicts.

use std::cmp::Ordering;

use rustpython_vm::builtins::{PyDict, PyFloat, PyList, PyRange, PyTuple, PyType};
use rustpython_vm::{AsObject, PyObject, PyObjectRef, PyPayload, PyResult, VirtualMachine, plain};

use super::{Arguments, Library, new_text};
use crate::float;

/// Up to here a float holds every integer.
const EXACT_LIMIT: u64 = 1 << f64::MANTISSA_DIGITS;

pub(super) fn install(library: Library<'_>) -> PyResult<()> {
    library.add("builtins.abs", abs)?;
    library.add("builtins.float", to_float)?;
    library.add("builtins.int", to_int)?;
    library.add("builtins.list.append", append)?;
    library.add("builtins.max", |arguments, vm| extreme(arguments, Ordering::Greater, vm))?;
    library.add("builtins.min", |arguments, vm| extreme(arguments, Ordering::Less, vm))?;
    library.add("builtins.range", range)?;
    library.add("builtins.round", round)?;
    library.add_in_full("builtins.dict.get", None, get)?;
    library.add_in_full("builtins.dict.setdefault", None, set_default)?;
    library.add_in_full("builtins.isinstance", None, is_instance)?;
    library.add_in_full("builtins.len", None, length)?;
    library.add_in_full("builtins.str", None, to_text)
}

fn abs(arguments: Arguments<'_, '_>, vm: &VirtualMachine) -> Option<PyObjectRef> {
    let [number] = *arguments else { return None };
    Some(match plain::exactly::<PyFloat>(number, &vm.ctx) {
        Some(float) => vm.new_pyobj(float.to_f64().abs()),
        None => plain::new_int(plain::int(number, &vm.ctx)?.abs(), &vm.ctx),
    })
}

fn to_float(arguments: Arguments<'_, '_>, vm: &VirtualMachine) -> Option<PyObjectRef> {
    let [value] = *arguments else { return None };
    Some(match plain::text(value, &vm.ctx) {
        Some(text) => vm.new_pyobj(text.parse::<f64>().ok().filter(|float| float.is_finite())?),
        None if value.class().is(vm.ctx.types.float_type) => value.to_owned(),
        None => vm.new_pyobj(plain::real(value, &vm.ctx)?),
    })
}

fn to_int(arguments: Arguments<'_, '_>, vm: &VirtualMachine) -> Option<PyObjectRef> {
    let [value] = *arguments else { return None };
    let whole = match plain::text(value, &vm.ctx) {
        None if value.class().is(vm.ctx.types.int_type) => return Some(value.to_owned()),
        // Leading zeros count towards the limit on digits.
        Some(text) if text.len() <= 20 => text.parse().ok()?,
        _ => truncated(plain::real(value, &vm.ctx)?)?,
    };
    Some(plain::new_int(whole, &vm.ctx))
}

fn truncated(float: f64) -> Option<i64> {
    (float.abs() <= EXACT_LIMIT as f64).then_some(float as i64)
}

fn to_text(arguments: Arguments<'_, '_>, vm: &VirtualMachine) -> Option<PyResult> {
    let [value] = *arguments else { return None };
    Some(number_as_text(value, vm).map_or_else(|| value.str(vm).map(Into::into), Ok))
}

pub(super) fn number_as_text(number: &PyObject, vm: &VirtualMachine) -> Option<PyObjectRef> {
    Some(match plain::exactly::<PyFloat>(number, &vm.ctx) {
        Some(float) => new_text(float::shortest(float.to_f64(), &mut ryu::Buffer::new())?, vm),
        None => new_text(itoa::Buffer::new().format(plain::int(number, &vm.ctx)?), vm),
    })
}

fn round(arguments: Arguments<'_, '_>, vm: &VirtualMachine) -> Option<PyObjectRef> {
    let float = plain::exactly::<PyFloat>(arguments.first()?, &vm.ctx)?.to_f64();
    match *arguments {
        [_] => Some(plain::new_int(truncated(float.round_ties_even())?, &vm.ctx)),
        [_, places] => {
            let places = plain::int(places, &vm.ctx)?.try_into().ok()?;
            let scaled = float::scaled(float, places).filter(|scaled| *scaled <= EXACT_LIMIT)?;
            // Both are exact, so their quotient is the nearest float.
            Some(vm.new_pyobj((scaled as f64 / 10_u64.pow(places) as f64).copysign(float)))
        }
        _ => None,
    }
}

fn extreme(arguments: Arguments<'_, '_>, wanted: Ordering, vm: &VirtualMachine) -> Option<PyObjectRef> {
    let [first, second] = *arguments else { return None };
    Some(if plain::order(second, first, &vm.ctx)? == wanted { second } else { first }.to_owned())
}

fn range(arguments: Arguments<'_, '_>, vm: &VirtualMachine) -> Option<PyObjectRef> {
    let bound = |given: &PyObject| plain::exactly(given, &vm.ctx).map(ToOwned::to_owned);
    let (start, stop) = match *arguments {
        [stop] => (vm.ctx.new_int(0), bound(stop)?),
        [start, stop] => (bound(start)?, bound(stop)?),
        _ => return None,
    };
    Some(PyRange { start, stop, step: vm.ctx.new_int(1) }.into_ref(&vm.ctx).into())
}

fn length(arguments: Arguments<'_, '_>, vm: &VirtualMachine) -> Option<PyResult> {
    let [sized] = *arguments else { return None };
    let length = match (plain::exactly::<PyList>(sized, &vm.ctx), plain::ascii(sized, &vm.ctx)) {
        (Some(list), _) => Ok(list.borrow_vec().len()),
        (_, Some(text)) => Ok(text.len()),
        _ => sized.length(vm),
    };
    Some(length.map(|length| plain::new_int(length as i64, &vm.ctx)))
}

fn is_instance(arguments: Arguments<'_, '_>, vm: &VirtualMachine) -> Option<PyResult> {
    let [value, classes] = *arguments else { return None };
    let (own, types) = (value.class(), &vm.ctx.types);
    // Others may claim another class in `__class__`, as a metaclass may claim other instances.
    let is_plain =
        [types.str_type, types.int_type, types.dict_type, types.list_type, types.float_type, types.none_type]
            .iter()
            .any(|class| own.is(*class));
    let test = |class: &PyObject| {
        let is_subclass = own.fast_issubclass(plain::exactly::<PyType>(class, &vm.ctx)?);
        (is_subclass || is_plain).then_some(is_subclass)
    };
    let known = match plain::exactly::<PyTuple>(classes, &vm.ctx) {
        Some(classes) => {
            let mut answers = classes.as_slice().iter().map(|class| test(class));
            answers.find(|answer| *answer != Some(false)).unwrap_or(Some(false))
        }
        None => test(classes),
    };
    Some(known.map_or_else(|| value.is_instance(classes, vm), Ok).map(|holds| vm.new_pyobj(holds)))
}

fn append(arguments: Arguments<'_, '_>, vm: &VirtualMachine) -> Option<PyObjectRef> {
    let [list, item] = *arguments else { return None };
    plain::exactly::<PyList>(list, &vm.ctx)?.borrow_vec_mut().push(item.to_owned());
    Some(vm.ctx.none())
}

fn get(arguments: Arguments<'_, '_>, vm: &VirtualMachine) -> Option<PyResult> {
    let (dict, key, default) = match *arguments {
        [dict, key] => (dict, key, vm.ctx.none.as_object()),
        [dict, key, default] => (dict, key, default),
        _ => return None,
    };
    let found = plain::lookup(plain::exactly::<PyDict>(dict, &vm.ctx)?, key, vm);
    Some(found.map(|found| found.unwrap_or_else(|| default.to_owned())))
}

/// Only where the key is there already.
fn set_default(arguments: Arguments<'_, '_>, vm: &VirtualMachine) -> Option<PyResult> {
    let [dict, key, _] = *arguments else { return None };
    (plain::text(key, &vm.ctx).is_some() || plain::int(key, &vm.ctx).is_some()).then_some(())?;
    plain::lookup(plain::exactly::<PyDict>(dict, &vm.ctx)?, key, vm).transpose()
}
