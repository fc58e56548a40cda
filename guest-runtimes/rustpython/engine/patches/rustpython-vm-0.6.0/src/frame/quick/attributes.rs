//! Attributes, by the inline caches that the general loop has filled.

use core::sync::atomic::Ordering::Relaxed;

use super::{Stop, calls, or_unhandled};
use crate::builtins::{PyDict, PyFunction, PyModule, PyType};
use crate::bytecode::{Instruction as Op, LoadAttr};
use crate::frame::ExecutingFrame;
use crate::{AsObject, Py, PyObject, PyObjectRef, VirtualMachine};

impl ExecutingFrame<'_> {
    /// The version of `class`, if the cache is for it. A stale one points at what may have been freed.
    #[inline(always)]
    fn cached_version(&self, class: &Py<PyType>, cache: usize) -> Option<u32> {
        let version = class.tp_version_tag().load(Relaxed);
        (version != 0 && version == self.code.instructions.read_cache_u32(cache + 1)).then_some(version)
    }

    #[inline(always)]
    pub(super) fn cached_descriptor(&self, class: &Py<PyType>, cache: usize) -> Option<PyObjectRef> {
        self.try_read_cached_descriptor(cache, self.cached_version(class, cache)?)
    }

    /// The class's method, unless the instance has something of that name.
    #[inline(never)]
    pub(super) fn unshadowed_method(
        &self,
        owner: &PyObject,
        arg: u32,
        cache: usize,
        vm: &VirtualMachine,
    ) -> Option<PyObjectRef> {
        let name = self.code.names[LoadAttr::from_u32(arg).name_idx() as usize].as_object();
        let lacks_name = |own: &Py<PyDict>| matches!(own._as_dict_inner().find_plain(name, vm), Some(None));
        owner.with_instance_dict(|own| own.is_none_or(lacks_name)).then_some(())?;
        self.cached_descriptor(owner.class(), cache)
    }

    #[inline(never)]
    pub(super) fn attribute(
        &self,
        op: Op,
        owner: &PyObject,
        arg: u32,
        cache: usize,
        vm: &VirtualMachine,
    ) -> Result<PyObjectRef, Stop> {
        let (name, caches) =
            (self.code.names[LoadAttr::from_u32(arg).name_idx() as usize], &self.code.instructions);
        let is_cached = || self.cached_version(owner.class(), cache).is_some();
        or_unhandled(match op {
            Op::LoadAttrWithHint if is_cached() => {
                owner.with_instance_dict(|own| own?._as_dict_inner().get_plain(name.as_object(), vm))
            }
            Op::LoadAttrSlot if is_cached() => {
                owner.get_slot(caches.read_cache_u32(cache + 3) as i32 as isize)
            }
            Op::LoadAttrClass => {
                owner.downcast_ref::<PyType>().and_then(|class| self.cached_descriptor(class, cache))
            }
            Op::LoadAttrModule => owner.downcast_ref_if_exact::<PyModule>(vm).and_then(|module| {
                let (keys_version, index) =
                    (caches.read_cache_ptr(cache + 7), caches.read_cache_ptr(cache + 8));
                module.dict().get_cached_module_attr(name, keys_version, index, vm)
            }),
            Op::LoadAttrProperty => {
                let getter = or_unhandled(self.cached_descriptor(owner.class(), cache))?;
                return computed(&getter, owner, vm);
            }
            _ => None,
        })
    }

    #[inline(never)]
    pub(super) fn store_attribute(
        &self,
        op: Op,
        owner: &PyObject,
        value: &PyObject,
        arg: u32,
        cache: usize,
        vm: &VirtualMachine,
    ) -> Result<(), Stop> {
        or_unhandled(self.cached_version(owner.class(), cache))?;
        if matches!(op, Op::StoreAttrSlot) {
            let offset = self.code.instructions.read_cache_u16(cache + 3) as i16;
            owner.set_slot(offset.into(), Some(value.to_owned()));
            return Ok(());
        }
        let own = or_unhandled(owner.dict().filter(|own| own.class().is(vm.ctx.types.dict_type)))?;
        Ok(own._as_dict_inner().set_plain(self.code.names[arg as usize].as_object(), value.to_owned(), vm)?)
    }
}

/// `getter` is a property's function, or the descriptor of a native field.
fn computed(getter: &PyObject, owner: &PyObject, vm: &VirtualMachine) -> Result<PyObjectRef, Stop> {
    if let Some(function) = getter.downcast_ref_if_exact::<PyFunction>(vm) {
        or_unhandled((function.can_specialize_call(1) && calls::may_nest(vm)).then_some(()))?;
        return Ok(function.invoke_exact_args_slots(&mut [Some(owner.to_owned())], vm)?);
    }
    let get = or_unhandled(getter.class().slots().descr_get.load())?;
    Ok(get(getter, Some(owner), Some(owner.class().as_object()), vm)?)
}
