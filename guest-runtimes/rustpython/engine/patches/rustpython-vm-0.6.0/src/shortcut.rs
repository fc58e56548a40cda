//! Native stand-ins for the commonest uses of a callable, tried before the callable itself.
//!
//! An ordinary native call moves its arguments to the heap and converts each. A shortcut reads them
//! where they are, and leaves the callable as it was, for scripts to inspect, copy and pickle.
//!
//! Invariant: a shortcut either does all that the call would, or gives `None` having done nothing.

use core::cell::Cell;
use core::ptr;

use crate::builtins::PyStr;
use crate::builtins::builtin_func::PyNativeFunction;
use crate::builtins::descriptor::PyMethodDescriptor;
use crate::function::PyMethodFlags;
use crate::{PyObject, PyObjectRef, PyResult, VirtualMachine};

const MAX_ARGUMENTS: usize = 8;
/// Far more than there are shortcuts, so that most other callables find an empty slot at once.
const SLOTS: usize = 1024;

pub struct Shortcut {
    pub callable: PyObjectRef,
    /// A method gets `self` first, also when it is bound.
    pub function: Box<dyn Fn(&[&PyObject], &VirtualMachine) -> Option<PyResult>>,
    pub keywords: Option<Keywords>,
}

/// Turns keywords into positions.
pub struct Keywords {
    /// Has `""` for a parameter that takes no keyword.
    pub parameters: &'static [&'static str],
    /// What a parameter that is skipped gets.
    pub default: PyObjectRef,
}

thread_local! {
    static TABLE: [Cell<Option<(usize, &'static Shortcut)>>; SLOTS] =
        const { [const { Cell::new(None) }; SLOTS] };
}

impl Shortcut {
    pub fn install(self, vm: &VirtualMachine) {
        let (identity, _) = identify(&self.callable, vm);
        TABLE.with(|table| table[slot_of(identity, table)].set(Some((identity, Box::leak(Box::new(self))))));
    }

    #[inline(never)]
    fn run<'a>(
        &'a self,
        receiver: Option<&'a PyObject>,
        mut values: impl ExactSizeIterator<Item = &'a PyObject>,
        names: &[PyObjectRef],
        vm: &VirtualMachine,
    ) -> Option<PyResult> {
        let first = usize::from(receiver.is_some());
        let mut count = first + values.len() - names.len();
        let mut arguments = [receiver.unwrap_or(&self.callable); MAX_ARGUMENTS];
        for argument in arguments.get_mut(first..count)? {
            *argument = values.next()?;
        }
        if !names.is_empty() {
            let Keywords { parameters, default } = self.keywords.as_ref()?;
            let positional = count;
            arguments[positional..].fill(default);
            for (name, value) in names.iter().zip(values) {
                let name = name.downcast_ref::<PyStr>()?.as_bytes();
                let position = parameters.iter().position(|parameter| parameter.as_bytes() == name)?;
                (position >= positional && !name.is_empty()).then_some(())?;
                *arguments.get_mut(position)? = value;
                count = count.max(position + 1);
            }
        }
        if vm.use_tracing.get() { None } else { (self.function)(&arguments[..count], vm) }
    }
}

/// The last of `values` are those of the keywords in `names`.
#[inline(always)]
pub(crate) fn call<'a>(
    callable: &'a PyObject,
    values: impl ExactSizeIterator<Item = &'a PyObject>,
    names: &[PyObjectRef],
    vm: &VirtualMachine,
) -> Option<PyResult> {
    let (shortcut, receiver) = find(callable, vm)?;
    shortcut.run(receiver, values, names, vm)
}

#[inline(always)]
pub(crate) fn find<'a>(
    callable: &'a PyObject,
    vm: &VirtualMachine,
) -> Option<(&'static Shortcut, Option<&'a PyObject>)> {
    let (identity, receiver) = identify(callable, vm);
    let (_, shortcut) = TABLE.with(|table| table[slot_of(identity, table)].get())?;
    Some((shortcut, receiver))
}

/// A native method is known by its definition, which all its bound forms share.
#[inline(always)]
fn identify<'a>(callable: &'a PyObject, vm: &VirtualMachine) -> (usize, Option<&'a PyObject>) {
    if let Some(descriptor) = callable.downcast_ref_if_exact::<PyMethodDescriptor>(vm) {
        (ptr::from_ref(descriptor.method).addr(), None)
    } else if let Some(function) = callable.downcast_ref_if_exact::<PyNativeFunction>(vm) {
        let receiver = function.zelf.as_deref();
        let is_static = || function.value.flags.contains(PyMethodFlags::STATIC);
        (ptr::from_ref(function.value).addr(), receiver.filter(|_| !is_static()))
    } else {
        (ptr::from_ref(callable).addr(), None)
    }
}

/// The slot that has `identity`, or else the one that would get it.
#[inline(always)]
fn slot_of(identity: usize, table: &[Cell<Option<(usize, &Shortcut)>>; SLOTS]) -> usize {
    let mut slot = identity.wrapping_mul(0x9E37_79B1) >> (usize::BITS - SLOTS.ilog2());
    while table[slot].get().is_some_and(|(held, _)| held != identity) {
        slot = (slot + 1) % SLOTS;
    }
    slot
}
