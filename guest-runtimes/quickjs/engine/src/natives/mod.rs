//! What the prelude cannot do in JavaScript, or not fast enough.

mod bytes;
mod chance;
mod files;
mod host;
mod interpreter;
mod url;

pub(crate) use chance::seed_math_random;
pub(crate) use files::forget_preopens;
use rquickjs::{Object, Result};

pub(crate) fn install(native: &Object<'_>) -> Result<()> {
    bytes::install(native)?;
    chance::install(native)?;
    files::install(native)?;
    host::install(native)?;
    interpreter::install(native)?;
    url::install(native)
}
