//! Randomness and the ticking clock. What these return for a seed is part of the trace format.

use std::cell::Cell;

use rquickjs::{Object, Result};

use crate::convert::{Bytes, lend};

thread_local! {
    static STATE: Cell<u64> = const { Cell::new(0) };
}

pub(super) fn install(native: &Object<'_>) -> Result<()> {
    lend!(native, {
        "random" => math_random,
        "randomBytes" => |length: u32| Bytes(wasip2::random::random::get_random_bytes(length.into())),
        "tick" => || wasip2::clocks::monotonic_clock::now() as f64 / 1e6,
    });
    Ok(())
}

pub(crate) fn seed_math_random(seed: u64) {
    STATE.set(seed);
}

/// Only meaningful before the first seed.
pub(crate) fn has_drawn_math_random() -> bool {
    STATE.get() != 0
}

/// The top 53 bits of SplitMix64.
fn math_random() -> f64 {
    STATE.set(STATE.get().wrapping_add(0x9e37_79b9_7f4a_7c15));
    let mut bits = STATE.get();
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((bits ^ (bits >> 31)) >> 11) as f64 / (1u64 << 53) as f64
}
