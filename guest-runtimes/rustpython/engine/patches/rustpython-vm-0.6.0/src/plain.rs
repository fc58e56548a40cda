//! Shortcuts for values whose type is exactly `int`, `float` or `str`, so that no Python code can
//! have a say. `None` always means that the full protocol must decide.

use core::any::TypeId;
use core::cmp::Ordering;

use malachite_bigint::Sign;
use num_traits::ToPrimitive;

use crate::builtins::{PyDict, PyDictRef, PyFloat, PyInt, PyList, PyStr, PyTuple, PyType};
use crate::common::hash::{self, PyHash};
use crate::common::str::StrKind;
use crate::common::wtf8::Wtf8Buf;
use crate::vm::Context;
use crate::{AsObject, Py, PyObject, PyObjectRef, PyPayload, PyResult, VirtualMachine};

/// Such an object has no finaliser, weak reference or child, and the engine's allocator is quicker
/// than RustPython's free lists.
#[inline(always)]
pub(crate) fn is_leaf<T: 'static>(class: &Py<PyType>) -> bool {
    let payload = TypeId::of::<T>();
    (payload == TypeId::of::<PyInt>()
        || payload == TypeId::of::<PyFloat>()
        || payload == TypeId::of::<PyStr>())
        && class.heaptype_ext.is_none()
}

#[inline(always)]
pub fn exactly<'a, T: PyPayload>(value: &'a PyObject, ctx: &Context) -> Option<&'a Py<T>> {
    // SAFETY: a built-in class has one payload type.
    value.class().is(T::class(ctx)).then(|| unsafe { value.downcast_unchecked_ref() })
}

#[inline(always)]
pub fn int(value: &PyObject, ctx: &Context) -> Option<i64> {
    let value = exactly::<PyInt>(value, ctx)?.as_bigint();
    let magnitude = i64::try_from(value.magnitude().to_u64()?).ok()?;
    Some(if value.sign() == Sign::Minus { -magnitude } else { magnitude })
}

#[inline(never)]
pub fn new_int(value: i64, ctx: &Context) -> PyObjectRef {
    match i32::try_from(value) {
        Ok(small) if Context::INT_CACHE_POOL_RANGE.contains(&small) => {
            ctx.cached_int(small).to_owned().into()
        }
        _ => PyInt::from(value).into_ref(ctx).into(),
    }
}

#[inline(always)]
pub fn boolean(value: &PyObject, ctx: &Context) -> Option<bool> {
    value.class().is(ctx.types.bool_type).then(|| value.is(&ctx.true_value))
}

/// A string without lone surrogates.
#[inline(always)]
pub fn text<'a>(value: &'a PyObject, ctx: &Context) -> Option<&'a str> {
    exactly::<PyStr>(value, ctx)?.to_str()
}

#[inline(always)]
pub fn ascii<'a>(value: &'a PyObject, ctx: &Context) -> Option<&'a str> {
    exactly::<PyStr>(value, ctx).filter(|text| text.kind().is_ascii())?.to_str()
}

/// A float, or an integer that a float holds exactly.
#[inline(always)]
pub fn real(value: &PyObject, ctx: &Context) -> Option<f64> {
    match exactly::<PyFloat>(value, ctx) {
        Some(float) => Some(float.to_f64()),
        None => int(value, ctx).filter(|int| int.unsigned_abs() <= 1 << 53).map(|int| int as f64),
    }
}

#[inline(always)]
pub fn order(left: &PyObject, right: &PyObject, ctx: &Context) -> Option<Ordering> {
    match int(left, ctx).zip(int(right, ctx)) {
        Some((left, right)) => Some(left.cmp(&right)),
        None => order_of_others(left, right, ctx),
    }
}

#[inline(never)]
fn order_of_others(left: &PyObject, right: &PyObject, ctx: &Context) -> Option<Ordering> {
    match exactly::<PyStr>(left, ctx) {
        Some(_) if left.is(right) => Some(Ordering::Equal),
        // UTF-8 sorts as its code points do.
        Some(left) => Some(left.as_bytes().cmp(exactly::<PyStr>(right, ctx)?.as_bytes())),
        None => real(left, ctx)?.partial_cmp(&real(right, ctx)?),
    }
}

#[inline(always)]
pub(crate) fn hash(value: &PyObject, vm: &VirtualMachine) -> Option<PyHash> {
    match exactly::<PyStr>(value, &vm.ctx) {
        Some(text) => Some(text.payload().hash(vm)),
        None => int(value, &vm.ctx).filter(|int| (0..hash::MODULUS as i64).contains(int)),
    }
}

/// Also for a tuple of such values.
#[inline(always)]
pub(crate) fn hash_of_key(key: &PyObject, vm: &VirtualMachine) -> Option<PyHash> {
    #[inline(never)]
    fn of_tuple(key: &PyObject, vm: &VirtualMachine) -> Option<PyHash> {
        let parts = exactly::<PyTuple>(key, &vm.ctx)?.as_slice();
        hash::hash_tuple(parts.iter().map(|part| self::hash(part, vm).ok_or(()))).ok()
    }
    hash(key, vm).or_else(|| of_tuple(key, vm))
}

/// Allocates once, and scans nothing.
#[inline(never)]
pub(crate) fn join<'a>(parts: impl Iterator<Item = &'a Py<PyStr>> + Clone, ctx: &Context) -> PyObjectRef {
    let mut text = Wtf8Buf::with_capacity(parts.clone().map(|part| part.byte_len()).sum());
    let mut kind = StrKind::Ascii;
    for part in parts {
        text.push_wtf8(part.as_wtf8());
        kind = kind | part.kind();
    }
    // SAFETY: the widest kind among the parts is that of the whole.
    ctx.new_str(unsafe { PyStr::new_str_unchecked(text.into_box(), kind) }).into()
}

/// An empty dict that need not grow before it has this many keys.
#[inline]
pub fn new_dict(keys: usize, ctx: &Context) -> PyDictRef {
    let dict = ctx.new_dict();
    dict._as_dict_inner().reserve_for_empty(keys);
    dict
}

/// `dict.get`, for any key.
#[inline(always)]
pub fn lookup(dict: &Py<PyDict>, key: &PyObject, vm: &VirtualMachine) -> PyResult<Option<PyObjectRef>> {
    dict._as_dict_inner().find_plain(key, vm).map_or_else(|| dict.inner_getitem_opt(key, vm), Ok)
}

/// `dict.__setitem__`, for any key.
#[inline(never)]
pub fn store(dict: &Py<PyDict>, key: &PyObject, value: PyObjectRef, vm: &VirtualMachine) -> PyResult<()> {
    dict._as_dict_inner().set_plain(key, value, vm)
}

/// Also for `None`, lists and dicts.
#[inline(always)]
pub fn truth(value: &PyObject, ctx: &Context) -> Option<bool> {
    boolean(value, ctx).or_else(|| truth_of_others(value, ctx))
}

#[inline(never)]
fn truth_of_others(value: &PyObject, ctx: &Context) -> Option<bool> {
    (value.is(&ctx.none).then_some(false))
        .or_else(|| Some(!exactly::<PyStr>(value, ctx)?.is_empty()))
        .or_else(|| Some(int(value, ctx)? != 0))
        .or_else(|| Some(!exactly::<PyList>(value, ctx)?.borrow_vec().is_empty()))
        .or_else(|| Some(!exactly::<PyDict>(value, ctx)?.is_empty()))
}
