//! Keeping other users of the machine out of a file or a folder.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

#[allow(unused_imports, reason = "the library and the binary each use some")]
pub(crate) use platform::{create_private_dir, make_private, others_can_use, others_can_write};
