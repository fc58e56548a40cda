//! The bytes of a `bytearray`, from whose front some can be dropped without moving the rest.
//!
//! Invariant: while `dropped` is not zero, the vector begins that far into its allocation, and must
//! be neither grown nor freed. Only `write` lends it for changing, and that makes it whole first.

use core::mem::{self, ManuallyDrop};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::bytes_inner::PyBytesInner;
use crate::common::lock::{PyDetachingRwLock, PyDetachingRwLockReadGuard, PyDetachingRwLockWriteGuard};

#[derive(Debug, Default)]
pub(super) struct Storage {
    bytes: PyDetachingRwLock<PyBytesInner>,
    dropped: AtomicUsize,
}

impl Storage {
    pub(super) const fn new(bytes: PyBytesInner) -> Self {
        Self { bytes: PyDetachingRwLock::new(bytes), dropped: AtomicUsize::new(0) }
    }

    pub(super) fn read(&self) -> PyDetachingRwLockReadGuard<'_, PyBytesInner> {
        self.bytes.read()
    }

    pub(super) fn write(&self) -> PyDetachingRwLockWriteGuard<'_, PyBytesInner> {
        let mut bytes = self.bytes.write();
        self.make_whole(&mut bytes.elements);
        bytes
    }

    pub(super) fn drop_front(&self, count: usize) {
        let elements = &mut self.bytes.write().elements;
        let count = count.min(elements.len());
        // SAFETY: the start stays within the allocation, and `dropped` records by how much.
        unsafe { move_start(elements, count as isize) };
        if self.dropped.fetch_add(count, Relaxed) + count > elements.len() {
            self.make_whole(elements);
        }
    }

    pub(super) fn extend(&self, more: &[u8]) {
        let elements = &mut self.bytes.write().elements;
        if elements.capacity() - elements.len() < more.len() && self.dropped.load(Relaxed) > 0 {
            self.make_whole(elements);
            // Or a full queue would be moved again for each piece that passes through it.
            elements.reserve(more.len() + elements.len() / 4);
        }
        elements.extend_from_slice(more);
    }

    fn make_whole(&self, elements: &mut Vec<u8>) {
        let dropped = self.dropped.swap(0, Relaxed);
        if dropped > 0 {
            // SAFETY: this gives the vector its allocation back, with the bytes that it had there.
            unsafe { move_start(elements, -(dropped as isize)) };
            elements.drain(..dropped);
        }
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        drop(self.write());
    }
}

/// RustPython reads a `Vec` in a hundred places, so a slice and an offset cannot stand in for it.
unsafe fn move_start(elements: &mut Vec<u8>, by: isize) {
    let mut old = ManuallyDrop::new(mem::take(elements));
    let less = |size: usize| size.wrapping_add_signed(-by);
    let (length, capacity) = (less(old.len()), less(old.capacity()));
    *elements = unsafe { Vec::from_raw_parts(old.as_mut_ptr().offset(by), length, capacity) };
}
