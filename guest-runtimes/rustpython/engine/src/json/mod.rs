//! Fast paths for plain JSON, which is most of what a script reads and writes.
//!
//! Invariant: nothing here raises or runs Python code. Whatever is unusual or wrong is declined
//! with `None`, and the prelude then asks the `json` module, which has the hooks and the messages.

mod decode;
mod encode;

pub use decode::decode;
pub use encode::{Style, encode};

/// Deeper data is declined, and so is a cycle: the `json` module guards the stack.
const MAX_DEPTH: usize = 128;

/// The length of the prefix that stands for itself in a JSON string.
#[inline]
fn plain_prefix(bytes: &[u8], ascii_only: bool) -> usize {
    use std::arch::wasm32::{u8x16_bitmask, u8x16_eq, u8x16_gt, u8x16_lt, u8x16_splat, u64x2, v128_or};
    let highest = if ascii_only { b'~' } else { u8::MAX };
    let (blocks, rest) = bytes.as_chunks::<16>();
    for (index, block) in blocks.iter().enumerate() {
        let bits = u128::from_le_bytes(*block);
        let block = u64x2(bits as u64, (bits >> 64) as u64);
        let marks = v128_or(u8x16_eq(block, u8x16_splat(b'"')), u8x16_eq(block, u8x16_splat(b'\\')));
        let outside = v128_or(u8x16_lt(block, u8x16_splat(b' ')), u8x16_gt(block, u8x16_splat(highest)));
        let found = u8x16_bitmask(v128_or(marks, outside));
        if found != 0 {
            return index * 16 + found.trailing_zeros() as usize;
        }
    }
    let is_plain = |byte: &&u8| (b' '..=highest).contains(*byte) && !matches!(byte, b'"' | b'\\');
    blocks.len() * 16 + rest.iter().take_while(is_plain).count()
}
