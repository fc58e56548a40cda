//! CPython's order for a set of numbers or of tuples of them, which programs come to rely on:
//! `list({3, 1, 2})` is sorted.
//!
//! A set keeps its members in insertion order, and is rearranged only when its order is asked for.

use core::cell::Cell;

use super::{Dict, DictEntry, DictInner, IndexEntry};
use crate::PyObjectRef;
use crate::builtins::{PyFloat, PyInt, PyTuple};

/// A larger set is rearranged only once it has grown by an eighth, or a loop that adds one member
/// and takes one out would be quadratic.
const ALWAYS_ARRANGED: usize = 64;
const LINEAR_PROBES: usize = 9;
const VACANT: usize = usize::MAX;

#[derive(Clone, Default)]
pub(crate) struct SetOrder {
    /// How many entries, holes included, there were when the set was last examined.
    examined: Cell<usize>,
    /// For a set of numbers, the entry at which `pop` goes on looking.
    finger: Cell<Option<usize>>,
}

impl SetOrder {
    pub(crate) fn reset(&self) {
        self.examined.set(0);
    }
}

impl Dict<()> {
    pub(crate) fn arrange(&self, order: &SetOrder) {
        let length = self.read().entries.len();
        let change = length.abs_diff(order.examined.get());
        if change == 0 || (length > ALWAYS_ARRANGED && change < length / 8) {
            return;
        }
        if self.read().entries.iter().flatten().all(|entry| is_numeric(&entry.key)) {
            self.invalidate_keys_version();
            self.write().sort_as_cpython();
            order.finger.set(Some(0));
        } else {
            order.finger.set(None);
        }
        order.examined.set(self.read().entries.len());
    }

    pub(crate) fn pop_arranged(&self, order: &SetOrder) -> Option<PyObjectRef> {
        self.arrange(order);
        let Some(finger) = order.finger.get() else {
            return self.pop_back().map(|(key, ())| key);
        };
        let inner = &mut *self.write();
        let length = inner.entries.len();
        let position = (finger..length).chain(0..length).find(|&at| inner.entries[at].is_some())?;
        let entry = inner.entries[position].take()?;
        self.invalidate_keys_version();
        inner.used -= 1;
        inner.indices[entry.index] = IndexEntry::DUMMY;
        order.finger.set(Some(position + 1));
        Some(entry.key)
    }
}

/// Whether CPython gives it the same hash in every run, as it does not for a string.
fn is_numeric(key: &PyObjectRef) -> bool {
    match key.downcast_ref::<PyTuple>() {
        Some(tuple) => tuple.as_slice().iter().all(is_numeric),
        None => key.downcastable::<PyInt>() || key.downcastable::<PyFloat>(),
    }
}

impl DictInner<()> {
    fn sort_as_cpython(&mut self) {
        let table = cpython_table(&self.entries);
        let mut old = core::mem::replace(&mut self.entries, Vec::with_capacity(self.used));
        for position in table {
            if let Some(entry) = old.get_mut(position).and_then(Option::take) {
                self.indices[entry.index] = IndexEntry(self.entries.len() as i32);
                self.entries.push(Some(entry));
            }
        }
    }
}

/// The entries' positions, each in the slot that CPython would give it if they were added in turn.
fn cpython_table(entries: &[Option<DictEntry<()>>]) -> Vec<usize> {
    let place = |table: &mut [usize], position: usize| {
        if let Some(Some(entry)) = entries.get(position) {
            table[vacant_slot(table, entry.hash as u64)] = position;
        }
    };
    let mut table = vec![VACANT; 8];
    for position in 0..entries.len() {
        place(&mut table, position);
        // A member that has since been removed still made the table grow.
        let count = position + 1;
        if count * 5 >= (table.len() - 1) * 3 {
            let wanted = count * if count > 50_000 { 2 } else { 4 };
            for moved in core::mem::replace(&mut table, vec![VACANT; (wanted + 1).next_power_of_two()]) {
                place(&mut table, moved);
            }
        }
    }
    table
}

fn vacant_slot(table: &[usize], hash: u64) -> usize {
    let mask = table.len() - 1;
    let (mut start, mut perturb) = (hash as usize & mask, hash);
    loop {
        let last = if start + LINEAR_PROBES <= mask { start + LINEAR_PROBES } else { start };
        if let Some(slot) = (start..=last).find(|&slot| table[slot] == VACANT) {
            return slot;
        }
        perturb >>= 5;
        start = start.wrapping_mul(5).wrapping_add(1).wrapping_add(perturb as usize) & mask;
    }
}
