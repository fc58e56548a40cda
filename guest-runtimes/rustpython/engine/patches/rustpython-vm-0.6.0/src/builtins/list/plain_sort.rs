//! Sorts by keys that are numbers, strings, or tuples of them that all have one shape.
//!
//! Comparing such keys runs no Python code and cannot fail, so every stable sort gives the same
//! result. This one compares ranks that lie side by side, rather than objects all over the heap.

use core::cmp::Ordering;

use crate::builtins::{PyStr, PyTuple};
use crate::vm::Context;
use crate::{PyObject, plain};

const SAMPLE_ROWS: usize = 32;
/// Ranks take several times the memory of the list.
const MAX_FIELDS: usize = 1 << 20;

#[derive(Clone, Copy, Default)]
struct Field<'a> {
    rank: u64,
    /// Decides between equal ranks.
    text: &'a [u8],
}

/// `None` leaves the items for Timsort, which is also quicker if they seem to be in order already.
pub(super) fn sort<T: Clone>(
    items: &mut [T],
    key: impl Fn(&T) -> &PyObject,
    reverse: bool,
    ctx: &Context,
) -> Option<()> {
    let key_at = |row: usize| key(&items[row]);
    (items.len() > SAMPLE_ROWS).then_some(())?;
    (!order(SAMPLE_ROWS, &key_at, reverse, ctx)?.is_sorted_by_key(|(_, row)| *row)).then_some(())?;
    let order = order(items.len(), &key_at, reverse, ctx)?;
    let mut sorted: Vec<T> = order.into_iter().map(|(_, row)| items[row].clone()).collect();
    items.swap_with_slice(&mut sorted);
    Some(())
}

/// The rows in their new order, each after the rank of its first field.
fn order<'a>(
    rows: usize,
    key_at: &dyn Fn(usize) -> &'a PyObject,
    reverse: bool,
    ctx: &Context,
) -> Option<Vec<(u64, usize)>> {
    let tuple_at = |row| Some(plain::exactly::<PyTuple>(key_at(row), ctx)?.as_slice());
    let shape = tuple_at(0).map(<[_]>::len);
    let width = shape.unwrap_or(1);
    (1..=MAX_FIELDS).contains(&rows.checked_mul(width)?).then_some(())?;

    let mut fields = vec![Field::default(); rows * width];
    for column in 0..width {
        let value_at = |row| match shape {
            Some(_) => tuple_at(row).filter(|tuple| tuple.len() == width).map(|tuple| &*tuple[column]),
            None => Some(key_at(row)),
        };
        rank_column(&mut fields[column..], width, value_at, ctx)?;
    }

    let direction = if reverse { u64::MAX } else { 0 };
    let mut order: Vec<_> = (0..rows).map(|row| (fields[row * width].rank ^ direction, row)).collect();
    let fields_of = |row: usize| &fields[row * width..][..width];
    order.sort_by(|&(left_rank, left), &(right_rank, right)| {
        left_rank.cmp(&right_rank).then_with(|| {
            let (left, right) = if reverse { (right, left) } else { (left, right) };
            compare(fields_of(left), fields_of(right))
        })
    });
    Some(order)
}

/// Fills in every `width`th field.
fn rank_column<'a>(
    fields: &mut [Field<'a>],
    width: usize,
    value_at: impl Fn(usize) -> Option<&'a PyObject>,
    ctx: &Context,
) -> Option<()> {
    let text_at = |row| Some(plain::exactly::<PyStr>(value_at(row)?, ctx)?.as_bytes());
    let Some(first) = text_at(0) else {
        for (row, field) in fields.iter_mut().step_by(width).enumerate() {
            field.rank = rank_of_number(value_at(row)?, ctx)?;
        }
        return Some(());
    };
    // Ids, paths and dates begin alike, which says nothing about their order.
    let mut shared = first.len();
    for (row, field) in fields.iter_mut().step_by(width).enumerate() {
        field.text = text_at(row)?;
        shared = first[..shared].iter().zip(field.text).take_while(|(left, right)| left == right).count();
    }
    for field in fields.iter_mut().step_by(width) {
        field.text = &field.text[shared..];
        let head = field.text.iter().zip((0..8).rev());
        field.rank = head.fold(0, |rank, (byte, place)| rank | u64::from(*byte) << (8 * place));
    }
    Some(())
}

fn rank_of_number(value: &PyObject, ctx: &Context) -> Option<u64> {
    let number = match plain::boolean(value, ctx) {
        Some(is_true) => f64::from(u8::from(is_true)),
        None => plain::real(value, ctx).filter(|number| !number.is_nan())?,
    };
    // The addition makes the two zeros one.
    let bits = (number + 0.0).to_bits();
    Some(if number < 0.0 { !bits } else { bits | 1 << 63 })
}

#[inline(never)]
fn compare(left: &[Field<'_>], right: &[Field<'_>]) -> Ordering {
    for (left, right) in left.iter().zip(right) {
        if left.rank != right.rank {
            return left.rank.cmp(&right.rank);
        }
        let order = if left.text.len().max(right.text.len()) <= size_of::<u64>() {
            left.text.len().cmp(&right.text.len())
        } else {
            left.text.cmp(right.text)
        };
        if order.is_ne() {
            return order;
        }
    }
    Ordering::Equal
}
