//! A number's shortest digits, several times faster than QuickJS finds them.

/// # Safety
/// `text` has room for 32 bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn engine_format_number(finite: f64, text: *mut u8) -> usize {
    let mut buffer = dragonbox_ecma::Buffer::new();
    let digits = buffer.format(finite);
    // SAFETY: C's buffer comes only as a pointer. The longest number has 25 characters.
    unsafe { text.copy_from_nonoverlapping(digits.as_ptr(), digits.len()) };
    digits.len()
}
