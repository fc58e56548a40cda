//! Keeping the process small.

/// glibc keeps freed memory for the thread that had it, so each thread would come to hold a large run's worth.
pub(crate) fn give_back_free_memory() {
    #[cfg(all(feature = "cli", target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code, reason = "the allocator has no safe interface for this")]
    // SAFETY: `malloc_trim` takes no pointer, and locks each arena while it works on it.
    unsafe {
        libc::malloc_trim(0);
    }
}
