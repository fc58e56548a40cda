//! What QuickJS calls in place of its own code. `patches/` holds its side.

mod number;
mod sort;
mod timsort;
pub(crate) mod zone;
