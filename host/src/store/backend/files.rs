//! The embedded store: an owner-only file for each item. A claim is a lock, which ends with its process.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use super::{Backend, Claim, Listed, Log, Names, Place, Put, random_generation};
use crate::store::home::OWNERS;
use crate::store::{Area, Home};
use crate::util::disk;

/// Syncing is twice as quick when the file's length stays the same, so a log grows by runs of zeros.
const GROWTH_BYTES: usize = 32 * 1024;

pub(in crate::store) struct Files {
    home: Home,
}

struct FileLog {
    file: File,
    path: PathBuf,
    /// Of what has been written, once that is known, and of the file.
    length: Option<u64>,
    allocated: u64,
    grows_by_zeros: bool,
    age: Duration,
    generation: u64,
}

impl Files {
    pub fn new(home: Home) -> Self {
        Self { home }
    }

    fn folder_of(&self, place: &Place) -> PathBuf {
        place.area.folder(&self.home.of(&place.owner))
    }
}

impl Backend for Files {
    fn get(&self, place: &Place, names: &[&str]) -> io::Result<Vec<Option<Vec<u8>>>> {
        let folder = self.folder_of(place);
        let trim = |bytes| if place.area.is_synced_often() { without_zeros(bytes) } else { bytes };
        names.iter().map(|name| Ok(if_present(std::fs::read(folder.join(name)))?.map(trim))).collect()
    }

    fn put(&self, place: &Place, items: &[(&str, &[u8])], how: Put) -> io::Result<bool> {
        let (folder, mut are_stored) = (self.folder_of(place), true);
        disk::create_private_dir(&folder)?;
        for (name, bytes) in items {
            // Not `disk::stage`, which looks through the whole folder each time.
            let mut staged = tempfile::Builder::new().prefix(".staged-").tempfile_in(&folder)?;
            staged.write_all(bytes)?;
            if how != Put::Cache {
                staged.as_file().sync_data()?;
            }
            let path = folder.join(name);
            match if how == Put::New { staged.persist_noclobber(&path) } else { staged.persist(&path) } {
                Err(refusal) if refusal.error.kind() == ErrorKind::AlreadyExists => are_stored = false,
                Err(refusal) => return Err(refusal.error),
                Ok(_) if how != Put::Cache => disk::sync_name(&path)?,
                Ok(_) => {}
            }
        }
        Ok(are_stored)
    }

    fn delete(&self, place: &Place, names: &[&str]) -> io::Result<usize> {
        let folder = self.folder_of(place);
        names
            .iter()
            .map(|name| Ok(usize::from(if_present(std::fs::remove_file(folder.join(name)))?.is_some())))
            .sum()
    }

    fn list(&self, place: &Place, names: &Names) -> io::Result<Vec<Listed>> {
        let chosen = names.choose(entries(&self.folder_of(place))?);
        let describe = |(name, entry): (String, std::fs::DirEntry)| {
            let file = entry.metadata().ok().filter(|file| file.is_file())?;
            let stamp = file.modified().ok()?.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
            Some(Listed { name, bytes: file.len(), age: disk::age(&file), stamp, is_claimed: false })
        };
        Ok(chosen.into_iter().filter_map(describe).collect())
    }

    fn claim(&self, place: &Place, name: &str, create: bool) -> io::Result<Claim> {
        let folder = self.folder_of(place);
        if create {
            disk::create_private_dir(&folder)?;
        }
        let path = folder.join(name);
        let Some(file) = if_present(disk::claim(&path, create))? else { return Ok(Claim::Missing) };
        // Its last owner may have deleted it between our opening and our locking.
        let Some(file) = file.filter(|file| disk::is_at(file, &path)) else { return Ok(Claim::Busy) };
        let found = file.metadata()?;
        Ok(Claim::Held(Box::new(FileLog {
            file,
            path,
            length: None,
            allocated: found.len(),
            grows_by_zeros: place.area.is_synced_often(),
            age: disk::age(&found),
            generation: random_generation(),
        })))
    }

    fn owners(&self, area: Area) -> io::Result<Vec<String>> {
        let mut owners = vec![String::new()];
        for root in [&self.home.data, &self.home.cache] {
            owners.extend(entries(&root.join(OWNERS))?.map(|(name, _)| name));
        }
        owners.sort();
        owners.dedup();
        owners.retain(|owner| area.folder(&self.home.of(owner)).exists());
        Ok(owners)
    }

    fn folder(&self, place: &Place) -> Option<PathBuf> {
        Some(self.folder_of(place))
    }
}

impl Log for FileLog {
    fn read_from(&mut self, offset: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.file.seek(SeekFrom::Start(offset))?;
        self.file.read_to_end(&mut bytes)?;
        Ok(without_zeros(bytes))
    }

    fn write_at(&mut self, offset: u64, bytes: &[u8], durably: bool) -> io::Result<()> {
        let (is_new, is_at_the_end) = (self.allocated == 0, self.length.take() == Some(offset));
        let end = offset + bytes.len() as u64;
        self.allocated = self.allocated.max(end);
        self.file.seek(SeekFrom::Start(offset))?;
        if let Err(error) = self.file.write_all(bytes) {
            self.file.set_len(offset).ok();
            return Err(error);
        }
        if !is_at_the_end && self.allocated > end {
            self.file.set_len(end)?;
            self.allocated = end;
        }
        if durably && self.grows_by_zeros && self.allocated == end {
            self.file.write_all(&[0; GROWTH_BYTES])?;
            self.allocated += GROWTH_BYTES as u64;
        }
        self.length = Some(end);
        if is_new && end > 0 {
            disk::sync_name(&self.path)?;
        }
        if durably { self.file.sync_data() } else { Ok(()) }
    }

    fn delete(&mut self) -> io::Result<()> {
        self.length = None;
        if_present(std::fs::remove_file(&self.path)).map(drop)
    }

    fn age(&self) -> Duration {
        self.age
    }

    fn generation(&self) -> u64 {
        self.generation
    }

    fn is_lost(&self) -> bool {
        !disk::is_at(&self.file, &self.path)
    }
}

impl Drop for FileLog {
    fn drop(&mut self) {
        if let Some(length) = self.length.filter(|length| *length < self.allocated) {
            self.file.set_len(length).ok();
        }
    }
}

fn without_zeros(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.truncate(memchr::memchr(0, &bytes).unwrap_or(bytes.len()));
    bytes
}

fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn entries(folder: &Path) -> io::Result<impl Iterator<Item = (String, std::fs::DirEntry)> + use<>> {
    let entries = if_present(std::fs::read_dir(folder))?.into_iter().flatten().flatten();
    let named = entries.filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry)));
    Ok(named.filter(|(name, _)| !name.starts_with('.')))
}
