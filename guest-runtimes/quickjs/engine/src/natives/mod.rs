//! What the prelude cannot do in JavaScript, or not fast enough.

mod bytes;
mod chance;
mod ciphers;
mod files;
mod host;
mod interpreter;
mod url;

pub(crate) use chance::{has_drawn_math_random, seed_math_random};
pub(crate) use files::{forget_preopens, has_open_files};
use rquickjs::{Object, Result};

pub(crate) fn install(native: &Object<'_>) -> Result<()> {
    bytes::install(native)?;
    chance::install(native)?;
    ciphers::install(native)?;
    files::install(native)?;
    host::install(native)?;
    interpreter::install(native)?;
    url::install(native)
}
