//! Dict lookups that run no Python code, and so need not let go of the dict between probes.

use super::{Dict, DictInner, GenIndexes, IndexEntry};
use crate::builtins::PyStr;
use crate::{AsObject, PyObject, PyObjectRef, PyResult, VirtualMachine, plain};

impl Dict<PyObjectRef> {
    /// `None` if the key is absent, or if only the full lookup can tell.
    #[inline(always)]
    pub(crate) fn get_plain(&self, key: &PyObject, vm: &VirtualMachine) -> Option<PyObjectRef> {
        let inner = self.read();
        Some(inner.entries.get(inner.position_of(key, vm)?)?.as_ref()?.value.clone())
    }

    /// Replaces the value under `key`, or inserts it.
    #[inline(always)]
    pub(crate) fn set_plain(&self, key: &PyObject, value: PyObjectRef, vm: &VirtualMachine) -> PyResult<()> {
        let mut inner = self.write();
        let found = inner.position_of(key, vm).and_then(|position| inner.entries.get_mut(position)?.as_mut());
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
    fn position_of(&self, key: &PyObject, vm: &VirtualMachine) -> Option<usize> {
        let hash = plain::hash(key, vm)?;
        let mut probes = GenIndexes::new(hash, self.indices.len() as i64 - 1);
        loop {
            let slot = *self.indices.get(probes.next())?;
            if slot == IndexEntry::DUMMY {
                continue;
            }
            let position = slot.index()?;
            let entry = self.entries.get(position)?.as_ref()?;
            if entry.key.is(key) {
                return Some(position);
            } else if entry.hash == hash {
                return is_equal(key, &entry.key, vm).then_some(position);
            }
        }
    }
}

/// `key` is a string or an integer.
#[inline(never)]
fn is_equal(key: &PyObject, other: &PyObject, vm: &VirtualMachine) -> bool {
    match key.downcast_ref_if_exact::<PyStr>(vm) {
        Some(key) => {
            other.downcast_ref_if_exact::<PyStr>(vm).is_some_and(|other| other.as_bytes() == key.as_bytes())
        }
        None => plain::int(key, &vm.ctx) == plain::int(other, &vm.ctx),
    }
}
