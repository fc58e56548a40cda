//! `localeCompare` for ASCII text in the default locale, which sorting calls many times for each item.
//!
//! It uses QuickJS's C interface, because rquickjs's conversions would cost more than the comparison.

use std::cmp::Ordering;
use std::ffi::c_int;
use std::sync::LazyLock;

use icu_collator::Collator;
use icu_collator::options::{CollatorOptions, Strength};
use rquickjs::{Ctx, Error, Function, Result, Value, qjs};

use crate::convert::with_bytes;

/// Each printable character's place, from 1, which the two cases of a letter share. Other bytes have 0.
static RANKS: LazyLock<[u8; 256]> = LazyLock::new(|| {
    let mut options = CollatorOptions::default();
    options.strength = Some(Strength::Primary);
    let collator = Collator::try_new(Default::default(), options).expect("the root order is compiled in");
    let mut ranks = [0; 256];
    for byte in b' '..=b'~' {
        let earlier = (b' '..=b'~').filter(|&other| collator.compare_utf8(&[other], &[byte]).is_lt());
        ranks[usize::from(byte)] = earlier.count() as u8 + 1;
    }
    ranks
});

/// Wraps the whole method, which is called when ASCII does not settle the order.
pub(super) fn with_ascii_order<'js>(ctx: Ctx<'js>, method: Function<'js>) -> Result<Value<'js>> {
    LazyLock::force(&RANKS);
    let mut data = method.as_raw();
    // SAFETY: QuickJS takes its own reference to the method, and the new function is handed over.
    let wrapper = unsafe {
        qjs::JS_NewCFunctionData(ctx.as_raw().as_ptr(), Some(locale_compare), 1, 0, 1, &raw mut data)
    };
    if wrapper == qjs::JS_EXCEPTION {
        return Err(Error::Exception);
    }
    // SAFETY: the reference is ours.
    Ok(unsafe { Value::from_raw(ctx, wrapper) })
}

unsafe extern "C" fn locale_compare(
    context: *mut qjs::JSContext,
    this: qjs::JSValue,
    count: c_int,
    arguments: *mut qjs::JSValue,
    _: c_int,
    method: *mut qjs::JSValue,
) -> qjs::JSValue {
    // SAFETY: QuickJS passes `count` live arguments, and the method that `with_ascii_order` gave it.
    unsafe {
        let is_string = |value| qjs::JS_VALUE_GET_NORM_TAG(value) == qjs::JS_TAG_STRING;
        if count == 1 && is_string(this) && is_string(*arguments) {
            let order = with_bytes(context, this, |left| {
                with_bytes(context, *arguments, |right| compare(left, right))
            });
            match order.flatten() {
                Some(Some(order)) => return qjs::JS_MKVAL(qjs::JS_TAG_INT, order as i32),
                Some(None) => {}
                None => return qjs::JS_EXCEPTION,
            }
        }
        qjs::JS_Call(context, *method, this, count, arguments)
    }
}

/// Letters decide, and only then their case: lower before upper.
fn compare(left: &[u8], right: &[u8]) -> Option<Ordering> {
    let ranks = &*RANKS;
    let rank = |byte: u8| Some(ranks[usize::from(byte)]).filter(|&rank| rank > 0);
    let mut by_case = Ordering::Equal;
    for (&a, &b) in left.iter().zip(right) {
        match rank(a)?.cmp(&rank(b)?) {
            Ordering::Equal => by_case = by_case.then(b.cmp(&a)),
            order => return Some(order),
        }
    }
    match left.get(right.len()).or(right.get(left.len())) {
        Some(&next) => rank(next).map(|_| left.len().cmp(&right.len())),
        None => Some(by_case),
    }
}
