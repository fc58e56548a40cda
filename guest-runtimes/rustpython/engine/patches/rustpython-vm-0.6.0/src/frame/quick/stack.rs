//! A running frame's local variables and value stack, as two bare pointers.
//!
//! Invariant: a slot above the top is empty, so the garbage collector, which sees the frame's stale
//! depth, finds too few references rather than dead ones. That only ever keeps an object alive.
//!
//! Every `unsafe fn` here trusts the compiler that the slots it touches exist, and hold a value
//! unless the name says otherwise. A reference that it gives is good while its slot is unchanged.

use core::{ptr, slice};

use crate::frame::LocalsPlus;
use crate::{PyObject, PyObjectRef, PyStackRef};

type Slot = Option<PyStackRef>;

#[derive(Clone, Copy)]
pub(super) struct Stack {
    locals: *mut Option<PyObjectRef>,
    /// The first free slot.
    top: *mut Slot,
}

#[expect(unsafe_op_in_unsafe_fn, reason = "all have the one contract above")]
impl Stack {
    #[inline(always)]
    pub(super) fn of(frame: &mut LocalsPlus) -> Self {
        let used = (frame.nlocalsplus + frame.stack_top) as usize;
        let slots = frame.data_as_mut_slice().as_mut_ptr();
        Self { locals: slots.cast(), top: slots.wrapping_add(used).cast() }
    }

    #[inline(always)]
    pub(super) fn store_in(self, frame: &mut LocalsPlus) {
        let used = (self.top.addr() - self.locals.addr()) / size_of::<Slot>();
        frame.stack_top = used as u32 - frame.nlocalsplus;
    }

    #[inline(always)]
    pub(super) unsafe fn local<'a>(&self, index: u32) -> Option<&'a PyObject> {
        (*self.locals.add(index as usize)).as_deref()
    }

    #[inline(always)]
    pub(super) unsafe fn pop_into_local(&mut self, index: u32) {
        let value = self.pop().map(PyStackRef::to_pyobj);
        drop(self.replace_local(index, value));
    }

    #[inline(always)]
    pub(super) unsafe fn replace_local(
        &mut self,
        index: u32,
        value: Option<PyObjectRef>,
    ) -> Option<PyObjectRef> {
        self.locals.add(index as usize).replace(value)
    }

    #[inline(always)]
    unsafe fn slot<'a>(&self, depth: u32) -> &'a Slot {
        &*self.top.sub(depth as usize + 1)
    }

    #[inline(always)]
    pub(super) unsafe fn peek_opt<'a>(&self, depth: u32) -> Option<&'a PyObject> {
        self.slot(depth).as_deref()
    }

    #[inline(always)]
    pub(super) unsafe fn peek<'a>(&self, depth: u32) -> &'a PyObject {
        self.peek_opt(depth).unwrap_unchecked()
    }

    #[inline(always)]
    pub(super) unsafe fn is_borrowed(&self, depth: u32) -> bool {
        self.slot(depth).as_ref().unwrap_unchecked().is_borrowed()
    }

    #[inline(always)]
    unsafe fn put(&mut self, slot: Slot) {
        self.top.write(slot);
        self.top = self.top.add(1);
    }

    #[inline(always)]
    pub(super) unsafe fn push(&mut self, value: PyObjectRef) {
        self.put(Some(PyStackRef::new_owned(value)));
    }

    /// `value` must outlive its time on the stack.
    #[inline(always)]
    pub(super) unsafe fn push_borrowed(&mut self, value: &PyObject) {
        self.put(Some(PyStackRef::new_borrowed(value)));
    }

    #[inline(always)]
    pub(super) unsafe fn push_null(&mut self) {
        self.put(None);
    }

    #[inline(always)]
    pub(super) unsafe fn push_opt(&mut self, value: Option<PyObjectRef>) {
        self.put(value.map(PyStackRef::new_owned));
    }

    #[inline(always)]
    unsafe fn pop(&mut self) -> Slot {
        self.top = self.top.sub(1);
        self.top.replace(None)
    }

    #[inline(always)]
    pub(super) unsafe fn pop_owned(&mut self) -> PyObjectRef {
        self.pop().unwrap_unchecked().to_pyobj()
    }

    /// The slot may be empty.
    #[inline(always)]
    pub(super) unsafe fn discard(&mut self) {
        drop(self.pop());
    }

    #[inline(always)]
    pub(super) unsafe fn discard_two(&mut self) {
        self.discard();
        self.discard();
    }

    #[inline(always)]
    pub(super) unsafe fn swap_top_with(&mut self, depth: u32) {
        ptr::swap(self.top.sub(1), self.top.sub(depth as usize + 1));
    }

    /// Removes the top `count` values and yields them from the lowest up.
    #[inline(always)]
    pub(super) unsafe fn drain<'a>(&mut self, count: u32) -> Drain<'a> {
        self.top = self.top.sub(count as usize);
        Drain(slice::from_raw_parts_mut(self.top, count as usize).iter_mut())
    }
}

pub(super) struct Drain<'a>(slice::IterMut<'a, Slot>);

impl Drain<'_> {
    /// The values that are left, where they are.
    #[inline(always)]
    pub(super) fn peek(&self) -> impl ExactSizeIterator<Item = &PyObject> {
        // SAFETY: `drain` was told that these slots hold values.
        self.0.as_slice().iter().map(|slot| unsafe { slot.as_deref().unwrap_unchecked() })
    }
}

impl Iterator for Drain<'_> {
    type Item = PyObjectRef;

    #[inline(always)]
    fn next(&mut self) -> Option<PyObjectRef> {
        self.0.next()?.take().map(PyStackRef::to_pyobj)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl ExactSizeIterator for Drain<'_> {}

impl Drop for Drain<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.by_ref().for_each(|slot| *slot = None);
    }
}
