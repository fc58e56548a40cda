//! Has SQLite lock its files as `common::sqlite_locks` describes.

use std::ffi::CStr;

use libsqlite3_sys as ffi;

pub const VFS: &CStr = c"unix";

pub fn enable() {
    // SAFETY: the VFS is built in, and is null only if SQLite could not start.
    unsafe {
        let vfs = ffi::sqlite3_vfs_find(VFS.as_ptr());
        if let Some(set_system_call) = vfs.as_ref().and_then(|vfs| vfs.xSetSystemCall) {
            set_system_call(vfs, c"fcntl".as_ptr(), Some(crate::common::sqlite_locks::system_call()));
        }
    }
}
