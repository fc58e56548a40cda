//! CPython's order for a set of numbers or of tuples of them, which programs come to rely on:
//! `list({3, 1, 2})` is sorted.
//!
//! A set keeps its members in insertion order, and is rearranged only when its order is asked for.

use core::cell::{Cell, RefCell};

use super::{Dict, DictEntry, DictInner, IndexEntry};
use crate::PyObjectRef;
use crate::builtins::{PyFloat, PyInt, PyTuple};
use crate::common::hash::PyHash;

/// A larger set is rearranged only once it has grown by an eighth, or a loop that adds one member
/// and takes one out would be quadratic.
const ALWAYS_ARRANGED: usize = 64;
/// A larger set is not rearranged for an operation that only reads it, and remembers no slots.
const MOST_FOLLOWED: usize = 4096;
const FEWEST_SLOTS: usize = 8;
const LINEAR_PROBES: usize = 9;
const VACANT: usize = usize::MAX;

#[derive(Clone, Default)]
pub(crate) struct SetOrder {
    /// How many entries, holes included, there were when the set was last examined.
    examined: Cell<usize>,
    /// Only a set of numbers has one.
    table: RefCell<Option<Box<Table>>>,
}

/// What CPython's hash table held when the set was last arranged.
#[derive(Clone)]
struct Table {
    size: usize,
    /// Each member's slot and hash, in order.
    members: Vec<(usize, PyHash)>,
    /// The entry at which `pop` goes on looking.
    finger: usize,
}

impl SetOrder {
    pub(crate) fn reset(&self) {
        self.examined.set(0);
        self.table.take();
    }

    pub(crate) fn of_copy(&self, length: usize) -> Self {
        let copy = Self::default();
        if self.table.borrow().is_some() {
            copy.make_room(0, length, Some(self));
        }
        copy
    }

    /// CPython sizes its table once for a whole set or dict, and copies a table of that size as it is.
    fn make_room(&self, held: usize, incoming: usize, source: Option<&Self>) {
        let mut size = self.table.borrow().as_ref().map_or(FEWEST_SLOTS, |table| table.size);
        if is_crowded(held + incoming, size) {
            size = ((held + incoming) * 2 + 1).next_power_of_two();
        } else if held > 0 {
            return;
        }
        let copied = source.filter(|_| held == 0).and_then(|source| source.table.borrow().clone());
        let table = copied.filter(|table| table.size == size).unwrap_or_else(|| Table::empty(size));
        self.table.replace(Some(table));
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
        let table = order.table.take();
        if self.read().entries.iter().flatten().all(|entry| is_numeric(&entry.key)) {
            let mut table = table.unwrap_or_else(|| Table::empty(FEWEST_SLOTS));
            self.invalidate_keys_version();
            self.write().sort_as_cpython(&mut table);
            order.table.replace(Some(table));
        }
        order.examined.set(self.read().entries.len());
    }

    /// Comes before this set's members go into another, whose order depends on theirs.
    pub(crate) fn arrange_as_source(&self, order: &SetOrder) {
        if self.len() <= MOST_FOLLOWED {
            self.arrange(order);
        }
    }

    /// Comes before all the members of a set, or the keys of a dict, are added.
    pub(crate) fn expect(
        &self,
        order: &SetOrder,
        incoming: &[(PyObjectRef, PyHash)],
        source: Option<&SetOrder>,
    ) {
        if self.len() <= MOST_FOLLOWED && incoming.first().is_some_and(|(key, _)| is_numeric(key)) {
            self.arrange(order);
            if self.len() == 0 || order.table.borrow().is_some() {
                order.make_room(self.len(), incoming.len(), source);
            }
        }
    }

    pub(crate) fn pop_arranged(&self, order: &SetOrder) -> Option<PyObjectRef> {
        self.arrange(order);
        let mut table = order.table.borrow_mut();
        let Some(table) = table.as_mut() else {
            return self.pop_back().map(|(key, ())| key);
        };
        let inner = &mut *self.write();
        let length = inner.entries.len();
        let position = (table.finger..length).chain(0..length).find(|&at| inner.entries[at].is_some())?;
        let entry = inner.entries[position].take()?;
        self.invalidate_keys_version();
        inner.used -= 1;
        inner.indices[entry.index] = IndexEntry::DUMMY;
        table.finger = position + 1;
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
    fn sort_as_cpython(&mut self, table: &mut Table) {
        let slots = table.filled_with(&self.entries);
        (table.size, table.finger) = (slots.len(), 0);
        table.members.clear();
        let mut old = core::mem::replace(&mut self.entries, Vec::with_capacity(self.used));
        for (slot, position) in slots.into_iter().enumerate() {
            if let Some(entry) = old.get_mut(position).and_then(Option::take) {
                if self.used <= MOST_FOLLOWED {
                    table.members.push((slot, entry.hash));
                }
                self.indices[entry.index] = IndexEntry(self.entries.len() as i32);
                self.entries.push(Some(entry));
            }
        }
    }
}

impl Table {
    fn empty(size: usize) -> Box<Self> {
        Box::new(Self { size, members: Vec::new(), finger: 0 })
    }

    /// The entries' positions, each in the slot that CPython would give it.
    fn filled_with(&self, entries: &[Option<DictEntry<()>>]) -> Vec<usize> {
        let place = |slots: &mut [usize], position: usize| {
            if let Some(Some(entry)) = entries.get(position) {
                slots[vacant_slot(slots, entry.hash as u64)] = position;
            }
        };
        let mut slots = vec![VACANT; self.size];
        // The members that are left come first, in their old order.
        let mut members = self.members.iter();
        for (position, entry) in entries.iter().enumerate() {
            if let Some(entry) = entry
                && let Some(&(slot, _)) = members.find(|&&(_, hash)| hash == entry.hash)
            {
                slots[slot] = position;
                continue;
            }
            place(&mut slots, position);
            // A member that has since been removed still made the table grow.
            let count = position + 1;
            if members.len() == 0 && is_crowded(count, slots.len()) {
                let wanted = count * if count > 50_000 { 2 } else { 4 };
                for moved in core::mem::replace(&mut slots, vec![VACANT; (wanted + 1).next_power_of_two()]) {
                    place(&mut slots, moved);
                }
            }
        }
        slots
    }
}

fn is_crowded(count: usize, size: usize) -> bool {
    count * 5 >= (size - 1) * 3
}

fn vacant_slot(slots: &[usize], hash: u64) -> usize {
    let mask = slots.len() - 1;
    let (mut start, mut perturb) = (hash as usize & mask, hash);
    loop {
        let last = if start + LINEAR_PROBES <= mask { start + LINEAR_PROBES } else { start };
        if let Some(slot) = (start..=last).find(|&slot| slots[slot] == VACANT) {
            return slot;
        }
        perturb >>= 5;
        start = start.wrapping_mul(5).wrapping_add(1).wrapping_add(perturb as usize) & mask;
    }
}
