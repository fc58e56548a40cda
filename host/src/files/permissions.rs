//! Permission bits on the host's own files. Windows has only whether a file is read-only.

use cap_std::fs::{DirBuilder, Metadata, OpenOptions, Permissions};
#[cfg(unix)]
use cap_std::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};

#[cfg(unix)]
pub(super) fn mode(found: &Metadata) -> u32 {
    found.permissions().mode() & 0o777
}

#[cfg(not(unix))]
pub(super) fn mode(found: &Metadata) -> u32 {
    let mode = if found.permissions().readonly() { 0o444 } else { 0o666 };
    if found.is_dir() { mode | 0o111 } else { mode }
}

pub(super) fn with_mode(found: &Metadata, mode: u32) -> Permissions {
    let mut permissions = found.permissions();
    #[cfg(unix)]
    permissions.set_mode(mode);
    #[cfg(not(unix))]
    permissions.set_readonly(mode & 0o200 == 0);
    permissions
}

#[cfg_attr(windows, expect(unused_variables, reason = "a new one takes after its folder"))]
pub(super) fn for_new_file(options: &mut OpenOptions, mode: Option<u32>) -> &OpenOptions {
    #[cfg(unix)]
    options.mode(mode.unwrap_or(0o666));
    options
}

#[cfg_attr(windows, expect(unused_variables, reason = "a new one takes after its folder"))]
pub(super) fn for_new_dir(builder: &mut DirBuilder, mode: Option<u32>) -> &DirBuilder {
    #[cfg(unix)]
    builder.mode(mode.unwrap_or(0o777));
    builder
}

/// Of a file or a folder, even a read-only one.
#[cfg(windows)]
pub(super) fn for_setting_times() -> OpenOptions {
    use cap_std::fs::OpenOptionsExt;
    use windows_sys::Win32::Storage::FileSystem::{
        FILE_FLAG_BACKUP_SEMANTICS, FILE_GENERIC_READ, FILE_WRITE_ATTRIBUTES,
    };
    let mut options = OpenOptions::new();
    options
        .read(true)
        .access_mode(FILE_GENERIC_READ | FILE_WRITE_ATTRIBUTES)
        .custom_flags(FILE_FLAG_BACKUP_SEMANTICS);
    options
}
