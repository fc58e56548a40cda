//! Large files that follow from an engine and its packages, and can always be made again.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use crate::util::disk;

/// Scripts choose what they import, and each new choice leaves a snapshot here.
const MAX_BYTES: u64 = 2 << 30;

#[derive(Clone)]
pub(crate) struct DerivedFiles {
    pub folder: Option<PathBuf>,
}

impl DerivedFiles {
    pub fn open(&self, name: &str) -> Option<File> {
        File::open(self.folder.as_ref()?.join(name)).ok()
    }

    /// With no usable folder, the file lasts until it is closed.
    pub fn keep(&self, name: &str, fill: impl Fn(&mut File) -> io::Result<()>) -> io::Result<File> {
        match self.folder.as_ref().map(|folder| keep_in(folder, name, &fill)) {
            Some(Ok(file)) => return Ok(file),
            Some(Err(error)) => tracing::debug!("cannot keep {name} in the cache: {error}"),
            None => {}
        }
        let mut file = tempfile::tempfile()?;
        fill(&mut file)?;
        Ok(file)
    }

    pub fn open_or_keep(&self, name: &str, fill: impl Fn(&mut File) -> io::Result<()>) -> io::Result<File> {
        self.open(name).map_or_else(|| self.keep(name, fill), Ok)
    }
}

fn keep_in(folder: &Path, name: &str, fill: impl Fn(&mut File) -> io::Result<()>) -> io::Result<File> {
    let path = folder.join(name);
    disk::stage(&path, fill)?.persist(&path)?;
    let (kept, mut total_bytes) = (File::open(path)?, 0);
    for (_, bytes, path) in disk::files_by_age(folder)? {
        // An empty file takes room too.
        total_bytes += bytes.max(1 << 20);
        if total_bytes > MAX_BYTES {
            std::fs::remove_file(path).ok();
        }
    }
    Ok(kept)
}
