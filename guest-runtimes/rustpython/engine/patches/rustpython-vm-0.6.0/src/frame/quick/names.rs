//! Variables that live in dicts. A script is a module, so that is where most of its own are.

use super::{Stop, or_unhandled};
use crate::builtins::{PyDict, PyStr};
use crate::frame::ExecutingFrame;
use crate::{AsObject, Py, PyObjectRef, PyResult, VirtualMachine};

impl<'a> ExecutingFrame<'a> {
    #[inline(always)]
    pub(super) fn local_names(&self, vm: &VirtualMachine) -> Option<&'a Py<PyDict>> {
        self.locals.get()?.obj().downcast_ref_if_exact(vm)
    }

    #[inline(always)]
    pub(super) fn load_name(&self, index: u32, vm: &VirtualMachine) -> Result<PyObjectRef, Stop> {
        let (names, name) = (or_unhandled(self.local_names(vm))?, self.code.names[index as usize]);
        match names._as_dict_inner().get_plain(name.as_object(), vm) {
            Some(value) => Ok(value),
            None => Ok(self.load_outer_name(names, name, vm)?),
        }
    }

    /// The general loop makes and drops a `KeyError` for every use of a built-in.
    #[inline(never)]
    fn load_outer_name(&self, names: &Py<PyDict>, name: &Py<PyStr>, vm: &VirtualMachine) -> PyResult {
        if !names.is(self.globals)
            && let Some(value) = names.inner_getitem_opt(name, vm)?
        {
            return Ok(value);
        }
        self.load_global_or_builtin(name, vm)
    }

    /// Reads the inline cache that `specialize_load_global` wrote.
    #[inline(always)]
    pub(super) fn cached_global(&self, is_builtin: bool, cache: usize) -> Option<PyObjectRef> {
        let entry = |offset| self.code.instructions.read_cache_u16(cache + offset);
        let (globals_version, index) = (Some(entry(1)).filter(|version| *version != 0)?, entry(3));
        if !is_builtin {
            return self.globals.get_item_by_index_and_keys_version(globals_version, index);
        }
        (self.globals.keys_version() == u32::from(globals_version)).then_some(())?;
        self.builtins_dict?.get_item_by_index_and_keys_version(entry(2), index)
    }
}
