//! The files that runs leave in their working directory, as a bounded cache.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use cap_std::fs::{Dir, DirBuilder, OpenOptions};

use super::permissions;
use crate::report::KeptFile;
use crate::store::cache::BoundedCache;
use crate::util::disk;
use crate::util::units::MIB;

/// Files and the folders above each. Empty ones cost a script nothing, and the host an inode.
const MAX_NAMES_OF_A_RUN: usize = 2000;
const MAX_RUNS: usize = 256;
const MAX_BYTES_ON_DISK: u64 = 1024 * MIB as u64;
const MAX_BYTES_IN_MEMORY: usize = 256 * MIB;
const MAX_AGE: Duration = Duration::from_hours(24);

pub(crate) struct KeptFiles {
    /// Holds a folder for each run, named `RUN-BYTES` so that pruning need not look inside.
    folder: Option<PathBuf>,
    memory: BoundedCache,
}

impl KeptFiles {
    /// With no folder they are kept in memory.
    pub fn new(folder: Option<PathBuf>) -> Self {
        Self { folder, memory: BoundedCache::new(MAX_BYTES_IN_MEMORY, MAX_AGE) }
    }

    /// Of one run's files, counted from the first.
    pub fn how_many_fit(files: &[(String, Vec<u8>)]) -> usize {
        let mut names = 0;
        files
            .iter()
            .take_while(|(path, _)| {
                names += path.split('/').count();
                names <= MAX_NAMES_OF_A_RUN
            })
            .count()
    }

    /// Blocks.
    pub fn keep(&self, run: &str, files: Vec<(String, Vec<u8>)>) -> io::Result<Vec<KeptFile>> {
        let Some(folder) = &self.folder else {
            let keep = |(name, data): (String, Vec<u8>)| {
                let kept = KeptFile { size: data.len() as u64, path: None, name };
                self.memory.put(&format!("{run}/{}", kept.name), data);
                kept
            };
            return Ok(files.into_iter().map(keep).collect());
        };
        let own = folder.join(format!("{run}-{}", files.iter().map(|(_, data)| data.len()).sum::<usize>()));
        disk::create_private_dir(&own)?;
        let root = Dir::open_ambient_dir(&own, cap_std::ambient_authority())?;
        let mut kept = Vec::new();
        for (name, data) in files {
            write_inside(&root, &name, &data)?;
            kept.push(KeptFile { size: data.len() as u64, path: Some(own.join(&name)), name });
        }
        prune(folder, &own)?;
        Ok(kept)
    }

    /// Both names may come from a request. Blocks.
    pub fn read(&self, run: &str, name: &str) -> Option<Arc<[u8]>> {
        let Some(folder) = &self.folder else { return self.memory.get(&format!("{run}/{name}")) };
        let mut runs = std::fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path());
        let own = runs.find(|path| label(path).is_some_and(|(other, _)| other == run))?;
        Some(Dir::open_ambient_dir(own, cap_std::ambient_authority()).ok()?.read(name).ok()?.into())
    }
}

/// A script chose the name, so it is never joined to a path of the host.
fn write_inside(root: &Dir, name: &str, data: &[u8]) -> io::Result<()> {
    disk::check_guest_path(name)?;
    if let Some((parent, _)) = name.rsplit_once('/') {
        root.create_dir_with(
            parent,
            permissions::for_new_dir(DirBuilder::new().recursive(true), Some(0o700)),
        )?;
    }
    let mut options = OpenOptions::new();
    root.open_with(name, permissions::for_new_file(options.write(true).create_new(true), Some(0o600)))?
        .write_all(data)
}

fn label(folder: &Path) -> Option<(&str, u64)> {
    let (run, bytes) = folder.file_name()?.to_str()?.split_once('-')?;
    Some((run, bytes.parse().ok()?))
}

fn prune(folder: &Path, newest: &Path) -> io::Result<()> {
    let mut total_bytes = 0;
    for (position, (age, _, path)) in disk::files_by_age(folder)?.into_iter().enumerate() {
        total_bytes += label(&path).map_or(0, |(_, bytes)| bytes);
        if path != newest && (position >= MAX_RUNS || total_bytes > MAX_BYTES_ON_DISK || age > MAX_AGE) {
            std::fs::remove_dir_all(path).ok();
        }
    }
    Ok(())
}
