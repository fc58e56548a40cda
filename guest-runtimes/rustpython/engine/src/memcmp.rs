//! Replaces libc's `memcmp`, which takes a byte at a time. Every comparison of strings ends here.

use std::ffi::c_int;

#[unsafe(no_mangle)]
unsafe extern "C" fn memcmp(left: *const u8, right: *const u8, length: usize) -> c_int {
    let mut at = 0;
    // SAFETY: the caller passes two ranges of `length` bytes, and no read goes past that.
    unsafe {
        let word = |bytes: *const u8, at| bytes.add(at).cast::<u64>().read_unaligned();
        while length - at >= size_of::<u64>() && word(left, at) == word(right, at) {
            at += size_of::<u64>();
        }
        while at < length {
            let difference = c_int::from(left.add(at).read()) - c_int::from(right.add(at).read());
            if difference != 0 {
                return difference;
            }
            at += 1;
        }
    }
    0
}
