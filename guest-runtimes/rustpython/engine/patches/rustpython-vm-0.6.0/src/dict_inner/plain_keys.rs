//! Dict lookups that run no Python code, and so need not let go of the dict between probes.

use super::{Dict, DictInner, GenIndexes, HashValue, IndexEntry};
use crate::builtins::{PyStr, PyTuple};
use crate::{AsObject, PyObject, PyObjectRef, PyResult, VirtualMachine, plain};

enum Place {
    Entry(usize),
    /// The key is absent, and this slot of the index is for it.
    Free(usize, HashValue),
}

impl Dict<PyObjectRef> {
    /// `None` if the key is absent, or if only the full lookup can tell.
    #[inline(always)]
    pub(crate) fn get_plain(&self, key: &PyObject, vm: &VirtualMachine) -> Option<PyObjectRef> {
        self.find_plain(key, vm).flatten()
    }

    /// `None` if only the full lookup can tell.
    #[inline(always)]
    pub(crate) fn find_plain(&self, key: &PyObject, vm: &VirtualMachine) -> Option<Option<PyObjectRef>> {
        let inner = self.read();
        Some(match inner.place_of(key, vm)? {
            Place::Entry(position) => Some(inner.entries.get(position)?.as_ref()?.value.clone()),
            Place::Free(..) => None,
        })
    }

    /// Replaces the value under `key`, or inserts it.
    #[inline(always)]
    pub(crate) fn set_plain(&self, key: &PyObject, value: PyObjectRef, vm: &VirtualMachine) -> PyResult<()> {
        let mut inner = self.write();
        let found = match inner.place_of(key, vm) {
            Some(Place::Entry(position)) => inner.entries.get_mut(position).and_then(Option::as_mut),
            Some(Place::Free(slot, hash)) => {
                self.invalidate_keys_version();
                inner.unchecked_push(slot, hash, key.to_owned(), value, IndexEntry::FREE);
                return Ok(());
            }
            None => None,
        };
        let Some(entry) = found else {
            drop(inner);
            return self.insert(vm, key, value);
        };
        // Its finaliser may use this dict.
        let _old = core::mem::replace(&mut entry.value, value);
        drop(inner);
        Ok(())
    }
}

impl DictInner<PyObjectRef> {
    #[inline(always)]
    fn place_of(&self, key: &PyObject, vm: &VirtualMachine) -> Option<Place> {
        let hash = plain::hash_of_key(key, vm)?;
        let mut probes = GenIndexes::new(hash, self.indices.len() as i64 - 1);
        loop {
            let slot = probes.next();
            let held = *self.indices.get(slot)?;
            let Some(position) = held.index() else {
                if held == IndexEntry::DUMMY {
                    continue;
                }
                return Some(Place::Free(slot, hash));
            };
            let entry = self.entries.get(position)?.as_ref()?;
            if entry.key.is(key) {
                return Some(Place::Entry(position));
            } else if entry.hash == hash {
                return is_equal(key, &entry.key, vm).then_some(Place::Entry(position));
            }
        }
    }
}

/// `key` is a string, an integer or a tuple of those. `false` may also mean that only Python can tell.
#[inline(never)]
fn is_equal(key: &PyObject, other: &PyObject, vm: &VirtualMachine) -> bool {
    if let Some(parts) = key.downcast_ref_if_exact::<PyTuple>(vm) {
        return other.downcast_ref_if_exact::<PyTuple>(vm).is_some_and(|others| {
            let (parts, others) = (parts.as_slice(), others.as_slice());
            parts.len() == others.len()
                && parts.iter().zip(others).all(|(part, other)| is_equal(part, other, vm))
        });
    }
    match key.downcast_ref_if_exact::<PyStr>(vm) {
        Some(key) => {
            other.downcast_ref_if_exact::<PyStr>(vm).is_some_and(|other| other.as_bytes() == key.as_bytes())
        }
        None => plain::int(key, &vm.ctx) == plain::int(other, &vm.ctx),
    }
}
