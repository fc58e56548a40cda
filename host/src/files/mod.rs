//! The files that a script sees: a private `/tmp` in memory, and the host folders it was granted.
//!
//! Both answer the same few operations on absolute guest paths. Those on a granted folder pass
//! through the `World`, so that a replay needs no folder and writes to none.

mod archive;
mod grants;
mod kept;
mod permissions;
mod scratch;

pub(crate) use self::archive::Archive;
pub(crate) use self::grants::Grants;
pub(crate) use self::kept::KeptFiles;
pub(crate) use self::scratch::Scratch;
