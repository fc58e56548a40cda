//! Reading, replacing and backing up the files that setup edits.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Context;
use sha2::{Digest, Sha256};

use crate::util::{disk, document};

pub(super) fn read_if_present(path: &Path) -> anyhow::Result<String> {
    if path.exists() { document::read(path) } else { Ok(String::new()) }
}

/// Follows a link, as in a folder of dotfiles, so that the link stays one.
pub(super) fn replace(path: &Path, contents: impl AsRef<[u8]>) -> anyhow::Result<()> {
    let real_path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    disk::write_atomically(&real_path, contents.as_ref())
        .with_context(|| format!("cannot write `{}`", path.display()))
}

pub(super) fn back_up(file: &Path) -> anyhow::Result<PathBuf> {
    let numbered = |number| file.with_added_extension(format!("backup-{number}"));
    let backup =
        (1..).map(numbered).find(|path| !path.exists()).context("there is no free name for a backup")?;
    let bytes = std::fs::read(file)?;
    let staged = disk::stage(&backup, |copy| copy.write_all(&bytes));
    let saved = staged.and_then(|staged| staged.persist_noclobber(&backup));
    saved.with_context(|| format!("cannot write the backup `{}`", backup.display()))?;
    Ok(backup)
}

/// Leaves only a backup of the file, if there is one.
pub(super) fn set_aside(file: &Path) -> anyhow::Result<Option<PathBuf>> {
    if !file.exists() {
        return Ok(None);
    }
    let backup = back_up(file)?;
    std::fs::remove_file(file).with_context(|| format!("cannot delete `{}`", file.display()))?;
    Ok(Some(backup))
}

pub(super) fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}
