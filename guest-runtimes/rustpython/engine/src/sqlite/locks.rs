//! Has SQLite lock its files as `common::sqlite_locks` describes.

use rusqlite::ffi;

pub const VFS: &str = "unix";

pub fn enable() {
    // SAFETY: rusqlite does not wrap `xSetSystemCall`. The VFS is built in and has that method.
    unsafe {
        let vfs = ffi::sqlite3_vfs_find(c"unix".as_ptr());
        if let Some(set_system_call) = (*vfs).xSetSystemCall {
            set_system_call(vfs, c"fcntl".as_ptr(), Some(crate::common::sqlite_locks::system_call()));
        }
    }
}
