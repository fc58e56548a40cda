//! The files that runs leave in their working directory, as a bounded cache.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use cap_std::fs::{Dir, DirBuilder, OpenOptions};

use super::permissions;
use crate::report::KeptFile;
use crate::store::{Area, Bounds, Collection, Put, Store, owner_id};
use crate::util::disk;
use crate::util::units::MIB;

/// Files and the folders above each. Empty ones cost a script nothing, and the host an inode.
const MAX_NAMES_OF_A_RUN: usize = 2000;
const BOUNDS: Bounds = Bounds { count: 256, bytes: 1024 * MIB as u64, age: Duration::from_hours(24) };
const MAX_BYTES_IN_MEMORY: u64 = 256 * MIB as u64;
const MAX_STORED_FILES: usize = 20_000;

pub(crate) struct KeptFiles {
    /// Holds a folder for each run, named `RUN-BYTES` so that pruning need not look inside.
    folder: Option<PathBuf>,
    /// Where they are kept if there is no folder.
    stored: Collection,
    /// Its count is of runs.
    bounds: Bounds,
}

impl KeptFiles {
    pub const AREAS: [Area; 2] = [Area::Files, Area::BackgroundFiles];

    pub fn new(store: &Store, area: Area) -> Self {
        let stored = store.collection(area);
        Self {
            folder: stored.folder(),
            stored,
            bounds: if area == Area::Files { BOUNDS } else { Bounds::LASTING },
        }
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
            let names: Vec<String> = files.iter().map(|(name, _)| stored_name(run, name)).collect();
            self.stored.put_all(
                &names.iter().zip(&files).map(|(name, (_, data))| (&**name, &**data)).collect::<Vec<_>>(),
                Put::Cache,
            )?;
            let bytes = if self.stored.is_shared() { self.bounds.bytes } else { MAX_BYTES_IN_MEMORY };
            self.stored.delete_all(
                &Bounds { count: MAX_STORED_FILES, bytes, ..self.bounds }.excess(self.stored.newest_first()?),
            )?;
            return Ok(files
                .into_iter()
                .map(|(name, data)| KeptFile { size: data.len() as u64, path: None, name })
                .collect());
        };
        let own = folder.join(format!("{run}-{}", files.iter().map(|(_, data)| data.len()).sum::<usize>()));
        disk::create_private_dir(&own)?;
        let root = Dir::open_ambient_dir(&own, cap_std::ambient_authority())?;
        let mut kept = Vec::new();
        for (name, data) in files {
            write_inside(&root, &name, &data)?;
            kept.push(KeptFile { size: data.len() as u64, path: Some(own.join(&name)), name });
        }
        prune(folder, &own, self.bounds)?;
        Ok(kept)
    }

    /// Both names may come from a request. Blocks.
    pub fn read(&self, run: &str, name: &str) -> io::Result<Option<Arc<[u8]>>> {
        let Some(folder) = &self.folder else {
            return Ok(self.stored.get(&stored_name(run, name))?.map(Into::into));
        };
        let read = || {
            let mut runs = std::fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path());
            let own = runs.find(|path| label(path).is_some_and(|(other, _)| other == run))?;
            Some(Dir::open_ambient_dir(own, cap_std::ambient_authority()).ok()?.read(name).ok()?.into())
        };
        Ok(read())
    }

    /// From a folder. Gives how many there were. Blocks.
    pub fn copy_into(&self, other: &Self) -> io::Result<usize> {
        let mut copied = 0;
        for own in
            self.folder.iter().flat_map(std::fs::read_dir).flatten().flatten().map(|entry| entry.path())
        {
            if let Some((run, _)) = label(&own) {
                copied += other.keep(run, files_below(&own, "")?)?.len();
            }
        }
        Ok(copied)
    }
}

fn stored_name(run: &str, name: &str) -> String {
    format!("{run}-{}", owner_id(name))
}

fn files_below(folder: &Path, prefix: &str) -> io::Result<Vec<(String, Vec<u8>)>> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder)?.flatten() {
        let (name, path) = (format!("{prefix}{}", entry.file_name().to_string_lossy()), entry.path());
        files.extend(if path.is_dir() {
            files_below(&path, &format!("{name}/"))?
        } else {
            vec![(name, std::fs::read(path)?)]
        });
    }
    Ok(files)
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

fn prune(folder: &Path, newest: &Path, bounds: Bounds) -> io::Result<()> {
    let mut total_bytes = 0;
    for (position, (age, _, path)) in disk::files_by_age(folder)?.into_iter().enumerate() {
        total_bytes += label(&path).map_or(0, |(_, bytes)| bytes);
        if path != newest && (position >= bounds.count || total_bytes > bounds.bytes || age > bounds.age) {
            std::fs::remove_dir_all(path).ok();
        }
    }
    Ok(())
}
