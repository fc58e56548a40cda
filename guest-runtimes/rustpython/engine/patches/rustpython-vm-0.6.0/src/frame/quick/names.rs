//! Variables that live in dicts. A script is a module, so that is where most of its own are.

use super::stack::Stack;
use super::{Stop, or_unhandled};
use crate::builtins::{PyDict, PyFunction};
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
            None => Ok(self.load_outer_name(names, index, vm)?),
        }
    }

    /// The general loop makes and drops a `KeyError` for every use of a built-in.
    #[inline(never)]
    fn load_outer_name(&self, names: &Py<PyDict>, index: u32, vm: &VirtualMachine) -> PyResult {
        let name = self.code.names[index as usize];
        if !names.is(self.globals) {
            if let Some(value) = names.inner_getitem_opt(name, vm)? {
                return Ok(value);
            }
        } else if let Some(value) = self.uncached_global(index, vm) {
            return Ok(value);
        }
        self.load_global_or_builtin(name, vm)
    }

    /// Puts the function's cells in the last of its local variables.
    #[inline(never)]
    pub(super) unsafe fn copy_closure(&self, count: u32, mut stack: Stack) -> Option<()> {
        let cells = self.func_obj?.downcast_ref::<PyFunction>()?.closure.as_ref()?.as_slice();
        let first = self.code.localspluskinds.len() as u32 - count;
        for (index, cell) in (first..).zip(cells.get(..count as usize)?) {
            drop(unsafe { stack.replace_local(index, Some(cell.clone().into())) });
        }
        Some(())
    }

    /// The cache goes stale for good as soon as the module gets one more name.
    #[inline(never)]
    pub(super) fn uncached_global(&self, index: u32, vm: &VirtualMachine) -> Option<PyObjectRef> {
        let (name, builtins) = (self.code.names[index as usize].as_object(), self.builtins_dict?);
        let global = self.globals._as_dict_inner().find_plain(name, vm)?;
        global.or_else(|| builtins._as_dict_inner().get_plain(name, vm))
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
