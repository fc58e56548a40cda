//! How our files are written: owner-only and whole.

use std::fs::{DirEntry, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::runtime::{Handle, RuntimeFlavor};

use super::owner;
pub(crate) use super::owner::create_private_dir;

const STAGED_PREFIX: &str = ".wasm-exec-staged-";

/// Options under which a new file is readable by its owner alone. On Windows it is as private as its
/// folder, so one outside our own folders needs [`owner::make_private`] too.
pub(crate) fn private_file() -> OpenOptions {
    #[cfg_attr(windows, expect(unused_mut, reason = "it has no modes"))]
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

/// Replaces a file so that readers, and a crash, see either the old bytes or the new.
pub(crate) fn write_atomically(path: &Path, contents: &[u8]) -> io::Result<()> {
    stage(path, |file| file.write_all(contents))?.persist(path)
}

/// An owner-only file beside `path`, filled and synced, that is ready to take its place.
pub(crate) fn stage(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<Staged> {
    let folder = path.parent().unwrap_or(Path::new(""));
    create_private_dir(folder)?;
    remove_abandoned(folder);
    let create = |path: &Path| private_file().read(true).write(true).create_new(true).open(path);
    let mut staged = loop {
        let staged = tempfile::Builder::new().prefix(STAGED_PREFIX).make_in(folder, create)?;
        if cfg!(windows) {
            owner::make_private(staged.path())?;
        } else {
            // Where files cannot be locked, none is ever taken for abandoned either.
            staged.as_file().lock().ok();
        }
        if staged.path().exists() {
            break staged;
        }
    };
    fill(staged.as_file_mut())?;
    staged.as_file().sync_data()?;
    Ok(Staged(staged))
}

/// It is deleted if it is dropped.
pub(crate) struct Staged(tempfile::NamedTempFile);

impl Staged {
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn persist(mut self, path: impl AsRef<Path>) -> io::Result<()> {
        // Unlike `tempfile`'s renaming, this replaces an open file on Windows too.
        std::fs::rename(self.path(), path)?;
        self.0.disable_cleanup(true);
        Ok(())
    }

    pub fn persist_noclobber(self, path: &Path) -> io::Result<()> {
        self.0.persist_noclobber(path)?;
        Ok(())
    }
}

/// Staged files that no process holds were left by one that was killed.
fn remove_abandoned(folder: &Path) {
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(STAGED_PREFIX.as_bytes())
            && let Some(_taken) = take_unheld(&entry.path())
        {
            std::fs::remove_file(entry.path()).ok();
        }
    }
}

#[cfg(unix)]
fn take_unheld(path: &Path) -> Option<File> {
    File::open(path).ok().filter(|file| file.try_lock().is_ok())
}

/// Here a lock would keep out the file's own readers, but a file can be opened on condition that nobody writes it.
#[cfg(windows)]
fn take_unheld(path: &Path) -> Option<File> {
    use std::os::windows::fs::OpenOptionsExt;

    use windows_sys::Win32::Storage::FileSystem::FILE_SHARE_DELETE;
    OpenOptions::new().read(true).share_mode(FILE_SHARE_DELETE).open(path).ok()
}

/// Opens a file, or makes it, and locks it until it is closed. `None` if another holds the lock.
pub(crate) fn claim(path: &Path, create: bool) -> io::Result<Option<File>> {
    let file = private_file().read(true).write(true).create(create).truncate(false).open(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Whether `file` is still the one at `path`, and was not deleted or replaced while open.
pub(crate) fn is_at(file: &File, path: &Path) -> bool {
    let named = File::open(path).and_then(|named| file_id(&named));
    named.is_ok_and(|named| file_id(file).is_ok_and(|open| open == named))
}

/// Its device, and its number there.
pub(crate) fn file_id(file: &File) -> io::Result<(u64, u64)> {
    #[cfg(windows)]
    use cap_fs_ext::MetadataExt;
    #[cfg(unix)]
    use cap_std::fs::MetadataExt;
    let found = cap_std::fs::Metadata::from_file(file)?;
    Ok((found.dev(), found.ino()))
}

/// Refuses a script's path that Windows would take for another: `a:b` is a hidden part of `a`, `a\b` is
/// in a folder, and `a.` is `a`.
pub(crate) fn check_guest_path(path: &str) -> io::Result<()> {
    let is_misread = |name: &str| {
        name.contains(['\\', ':', '*', '?', '"', '<', '>', '|'])
            || (name != "." && name.ends_with(['.', ' ']))
    };
    if cfg!(windows) && path.split('/').any(is_misread) {
        return Err(io::Error::new(
            io::ErrorKind::InvalidInput,
            format!("Windows cannot name a file `{path}`"),
        ));
    }
    Ok(())
}

/// Makes a new file's name last through a power cut. Windows needs nothing.
pub(crate) fn sync_name(path: &Path) -> io::Result<()> {
    match path.parent() {
        Some(folder) if cfg!(unix) => File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
}

/// Does disk work in the middle of a spawned task, while another thread takes over the other tasks.
pub(crate) fn blocking<T>(work: impl FnOnce() -> T) -> T {
    match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(work),
        _ => work(),
    }
}

/// A cache folder's files with their ages and sizes, newest first.
pub(crate) fn files_by_age(folder: &Path) -> io::Result<Vec<(Duration, u64, PathBuf)>> {
    let describe =
        |entry: DirEntry| entry.metadata().ok().map(|found| (age(&found), found.len(), entry.path()));
    let mut files: Vec<_> = std::fs::read_dir(folder)?.flatten().filter_map(describe).collect();
    files.sort();
    Ok(files)
}

/// Random bytes from the operating system.
#[allow(clippy::disallowed_methods, reason = "it is this function that run code must not call")]
pub(crate) fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the operating system has randomness");
    bytes
}

/// How long ago a file last changed.
pub(crate) fn age(file: &std::fs::Metadata) -> Duration {
    file.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_default()
}
