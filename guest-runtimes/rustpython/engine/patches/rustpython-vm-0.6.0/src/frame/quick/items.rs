//! Subscripts, membership and iteration.

use core::ops::Range;

use super::{Stop, calls, or_unhandled};
use crate::builtins::list::PyListIterator;
use crate::builtins::range::PyRangeIterator;
use crate::builtins::tuple::PyTupleIterator;
use crate::builtins::{PyDict, PyList, PySlice, PyStr, PyTuple};
use crate::protocol::{PyIter, PyIterReturn};
use crate::types::fn_addr;
use crate::vm::Context;
use crate::{AsObject, Py, PyObject, PyObjectRef, PyResult, VirtualMachine, plain};

#[inline(never)]
pub(super) fn get(container: &PyObject, key: &PyObject, vm: &VirtualMachine) -> Result<PyObjectRef, Stop> {
    if let Some(dict) = container.downcast_ref_if_exact::<PyDict>(vm) {
        return Ok(plain::lookup(dict, key, vm)?.ok_or_else(|| vm.new_key_error(key.to_owned()))?);
    }
    let ctx = &*vm.ctx;
    let pick = |items: &[PyObjectRef]| Some(items[position(key, items.len(), ctx)?].clone());
    or_unhandled(if let Some(range) = key.downcast_ref_if_exact::<PySlice>(vm) {
        let start = range.start.as_deref().unwrap_or(ctx.none.as_object());
        let is_whole = range.step.as_deref().is_none_or(|step| vm.is_none(step));
        if is_whole { slice(container, start, &range.stop, vm) } else { None }
    } else if let Some(list) = container.downcast_ref_if_exact::<PyList>(vm) {
        pick(&list.borrow_vec())
    } else if let Some(tuple) = container.downcast_ref_if_exact::<PyTuple>(vm) {
        pick(tuple.as_slice())
    } else if let Some(text) = plain::ascii(container, ctx) {
        position(key, text.len(), ctx).map(|index| ctx.latin1_char(text.as_bytes()[index]).into())
    } else {
        read_as_dict(container, ctx).and_then(|dict| dict._as_dict_inner().get_plain(key, vm))
    })
}

#[inline(never)]
pub(super) fn set(
    container: &PyObject,
    key: &PyObject,
    value: &PyObject,
    vm: &VirtualMachine,
) -> PyResult<()> {
    if let Some(list) = container.downcast_ref_if_exact::<PyList>(vm) {
        let mut items = list.borrow_vec_mut();
        if let Some(index) = position(key, items.len(), &vm.ctx) {
            // Its finaliser may use this list.
            let _old = core::mem::replace(&mut items[index], value.to_owned());
            drop(items);
            return Ok(());
        }
    } else if let Some(dict) = written_as_dict(container, vm) {
        return dict._as_dict_inner().set_plain(key, value.to_owned(), vm);
    }
    container.set_item(key, value.to_owned(), vm)
}

#[inline(never)]
pub(super) fn contains(container: &PyObject, item: &PyObject, vm: &VirtualMachine) -> PyResult<bool> {
    match container.downcast_ref_if_exact::<PyDict>(vm) {
        Some(dict) => Ok(plain::lookup(dict, item, vm)?.is_some()),
        None => vm._contains(container, item),
    }
}

#[inline(never)]
pub(super) fn slice(
    container: &PyObject,
    start: &PyObject,
    stop: &PyObject,
    vm: &VirtualMachine,
) -> Option<PyObjectRef> {
    let range = |length: usize| -> Option<Range<usize>> {
        let bound = |given: &PyObject, default| {
            if vm.is_none(given) {
                return Some(default);
            }
            Some(from_start(plain::int(given, &vm.ctx)?, length).clamp(0, length as i64) as usize)
        };
        let (start, stop) = (bound(start, 0)?, bound(stop, length)?);
        Some(start..stop.max(start))
    };
    if let Some(list) = container.downcast_ref_if_exact::<PyList>(vm) {
        let items = list.borrow_vec();
        let part = items[range(items.len())?].to_vec();
        drop(items);
        return Some(vm.ctx.new_list(part).into());
    }
    let text = plain::ascii(container, &vm.ctx)?;
    let part = &text[range(text.len())?];
    Some(if part.len() == text.len() {
        container.to_owned()
    } else {
        vm.ctx.new_str(PyStr::from(part)).into()
    })
}

/// `None` at the end.
#[inline(always)]
pub(super) fn next(iterator: &PyObject, vm: &VirtualMachine) -> Result<Option<PyObjectRef>, Stop> {
    #[inline(never)]
    fn of_others(iterator: &PyObject, vm: &VirtualMachine) -> Result<Option<PyObjectRef>, Stop> {
        if let Some(tuple) = iterator.downcast_ref_if_exact::<PyTupleIterator>(vm) {
            return Ok(tuple.fast_next());
        }
        or_unhandled((calls::may_nest(vm) && vm.state.monitoring_events.load() == 0).then_some(()))?;
        Ok(match PyIter::new(iterator).next(vm)? {
            PyIterReturn::Return(item) => Some(item),
            PyIterReturn::StopIteration(_) => None,
        })
    }
    if let Some(range) = iterator.downcast_ref_if_exact::<PyRangeIterator>(vm) {
        Ok(range.fast_next().map(|number| plain::new_int(number as i64, &vm.ctx)))
    } else if let Some(list) = iterator.downcast_ref_if_exact::<PyListIterator>(vm) {
        Ok(list.fast_next())
    } else {
        of_others(iterator, vm)
    }
}

#[inline(always)]
fn position(index: &PyObject, length: usize, ctx: &Context) -> Option<usize> {
    usize::try_from(from_start(plain::int(index, ctx)?, length)).ok().filter(|index| *index < length)
}

#[inline(always)]
fn from_start(index: i64, length: usize) -> i64 {
    if index < 0 { index + length as i64 } else { index }
}

/// A subclass that has no `__getitem__` of its own, such as `defaultdict` or `Counter`.
fn read_as_dict<'a>(container: &'a PyObject, ctx: &Context) -> Option<&'a Py<PyDict>> {
    let [own, plain] = [container.class(), ctx.types.dict_type]
        .map(|class| class.slots().as_mapping.subscript.load().map(|slot| fn_addr(slot)));
    container.downcast_ref().filter(|_| own == plain)
}

fn written_as_dict<'a>(container: &'a PyObject, vm: &VirtualMachine) -> Option<&'a Py<PyDict>> {
    let (dict, classes) = (container.downcast_ref()?, [container.class(), vm.ctx.types.dict_type]);
    let [own, plain] =
        classes.map(|class| class.slots().as_mapping.ass_subscript.load().map(|slot| fn_addr(slot)));
    // `Counter` has a slot of its own only for the sake of its `__delitem__`.
    let inherits = || {
        let [own, plain] = classes.map(|class| class.get_attr(identifier!(vm, __setitem__)));
        own.zip(plain).is_some_and(|(own, plain)| own.is(&plain))
    };
    (own == plain || inherits()).then_some(dict)
}
