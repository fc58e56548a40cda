//! By the permission bits.

use std::fs::{DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::Path;

/// Makes the folders above it too. One that is there stays as it is.
pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().mode(0o700).recursive(true).create(path)
}

/// For a file.
pub(crate) fn make_private(path: &Path) -> io::Result<()> {
    std::fs::set_permissions(path, Permissions::from_mode(0o600))
}

pub(crate) fn others_can_write(path: &Path) -> io::Result<bool> {
    let found = path.metadata()?;
    Ok(found.uid() != rustix::process::geteuid().as_raw() || found.mode() & 0o022 != 0)
}

pub(crate) fn others_can_use(path: &Path) -> io::Result<bool> {
    Ok(path.metadata()?.mode() & 0o077 != 0)
}
