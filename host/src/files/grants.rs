//! Host folders that a script may use. `cap-std` keeps every path and symlink inside its folder.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::Arc;

use anyhow::{Context, ensure};
use cap_std::fs::{Dir, DirBuilder, Metadata, OpenOptions};
use jiff::Timestamp;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::permissions;
use crate::config::Grant;
use crate::util::disk;
use crate::world::{Bytes, FileError, FileHandle, FileOp, FileReply, FileResult, FileTimes, Mount, inside};

/// Scripts must not use up the process's descriptors. A file that is opened past this goes by its name.
const MAX_HELD_OPEN: usize = 256;

pub(crate) struct Grants {
    folders: Vec<(Mount, Dir)>,
    /// By the path that scripts see.
    pub host_paths: BTreeMap<String, String>,
    descriptors: Arc<Semaphore>,
}

/// What a [`FileHandle`] holds.
struct HeldOpen {
    file: File,
    _descriptor: OwnedSemaphorePermit,
}

impl Grants {
    pub fn open(grants: &[Grant]) -> anyhow::Result<Self> {
        let mut folders: Vec<(Mount, Dir)> = Vec::new();
        for Grant { host, mount } in grants {
            let taken = folders.iter().any(|(other, _)| other.path == mount.path);
            ensure!(!taken, "two folders are granted as `{}`; give each its own path", mount.path);
            let folder = Dir::open_ambient_dir(host, cap_std::ambient_authority())
                .with_context(|| format!("cannot grant the folder `{}`", host.display()))?;
            folders.push((mount.clone(), folder));
        }
        let place = |Grant { host, mount }: &Grant| {
            anyhow::Ok((mount.path.clone(), std::path::absolute(host)?.display().to_string()))
        };
        let host_paths = grants.iter().map(place).collect::<Result<_, _>>()?;
        Ok(Self { folders, host_paths, descriptors: Arc::new(Semaphore::new(MAX_HELD_OPEN)) })
    }

    pub fn mounts(&self) -> Vec<Mount> {
        self.folders.iter().map(|(mount, _)| mount.clone()).collect()
    }

    pub fn apply(&self, op: &FileOp, handle: Option<&FileHandle>) -> FileResult {
        let index = Mount::holding(self.folders.iter().map(|(mount, _)| mount), op.path());
        let (mount, folder) = &self.folders[index.ok_or(FileError::NotFound)?];
        if op.changes_files() && !mount.writable {
            return Err(FileError::ReadOnly);
        }
        let applied = match handle {
            Some(handle) => self.apply_to_handle(folder, mount, op, handle),
            None => apply(folder, &mount.path, op),
        };
        applied.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => FileError::NotFound,
            io::ErrorKind::AlreadyExists => FileError::Exists,
            io::ErrorKind::PermissionDenied => FileError::Denied,
            io::ErrorKind::ReadOnlyFilesystem => FileError::ReadOnly,
            io::ErrorKind::IsADirectory => FileError::IsDir,
            io::ErrorKind::NotADirectory => FileError::NotDir,
            io::ErrorKind::DirectoryNotEmpty => FileError::NotEmpty,
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => FileError::Full,
            io::ErrorKind::CrossesDevices => FileError::CrossDevice,
            io::ErrorKind::InvalidInput => FileError::Invalid,
            _ => FileError::Io,
        })
    }

    /// The first operation on a handle opens its file.
    fn apply_to_handle(
        &self,
        folder: &Dir,
        mount: &Mount,
        op: &FileOp,
        handle: &FileHandle,
    ) -> io::Result<FileReply> {
        if let Some(HeldOpen { file, .. }) = handle.opened.get().and_then(|held| held.downcast_ref()) {
            return apply_to_file(file, op);
        }
        let path = &relative(&mount.path, op.path())?;
        if handle.identity.is_some() && identity(&folder.metadata(path)?) != handle.identity {
            return Err(io::Error::other("the open file has been replaced"));
        }
        let Ok(descriptor) = self.descriptors.clone().try_acquire_owned() else {
            return apply(folder, &mount.path, op);
        };
        let (file, reply) = match op {
            // Opened as it is made, since its mode may allow no second opening.
            FileOp::Create { mode, .. } => {
                let file = create(folder, path, *mode, handle.readable)?;
                let reply = describe(&Metadata::from_file(&file)?);
                (file, reply)
            }
            _ if folder.metadata(path)?.is_dir() => return apply(folder, &mount.path, op),
            _ => {
                let writable = handle.writable && mount.writable;
                let file = open(
                    folder,
                    path,
                    OpenOptions::new().read(handle.readable || !writable).write(writable),
                )?;
                let reply = apply_to_file(&file, op);
                (file, reply)
            }
        };
        handle.opened.set(Box::new(HeldOpen { file, _descriptor: descriptor })).ok();
        reply
    }
}

fn apply(folder: &Dir, mounted_at: &str, op: &FileOp) -> io::Result<FileReply> {
    let path = &relative(mounted_at, op.path())?;
    let open_as = |options: &OpenOptions| open(folder, path, options);
    match op {
        FileOp::Stat { .. } => return describe(&folder.metadata(path)?),
        FileOp::List { .. } => return list(folder, path),
        FileOp::Mode { .. } => return Ok(FileReply::Mode(permissions::mode(&folder.metadata(path)?))),
        // There these need the right to write, and a folder needs no syncing.
        #[cfg(windows)]
        FileOp::Sync { .. } if folder.metadata(path)?.is_dir() => {}
        #[cfg(windows)]
        FileOp::Sync { .. } => return apply_to_file(&open_as(OpenOptions::new().write(true))?, op),
        #[cfg(windows)]
        FileOp::SetTimes { .. } => return apply_to_file(&open_as(&permissions::for_setting_times())?, op),
        FileOp::Read { .. } => return apply_to_file(&open_as(OpenOptions::new().read(true))?, op),
        #[cfg(unix)]
        FileOp::Sync { .. } | FileOp::SetTimes { .. } => {
            return apply_to_file(&open_as(OpenOptions::new().read(true))?, op);
        }
        FileOp::Write { offset, .. } => {
            return apply_to_file(&open_as(OpenOptions::new().write(true).append(offset.is_none()))?, op);
        }
        FileOp::Resize { .. } => return apply_to_file(&open_as(OpenOptions::new().write(true))?, op),
        FileOp::Create { mode, .. } => {
            return describe(&Metadata::from_file(&create(folder, path, *mode, false)?)?);
        }
        FileOp::MakeDir { mode, .. } => {
            folder.create_dir_with(path, permissions::for_new_dir(&mut DirBuilder::new(), *mode))?
        }
        FileOp::SetMode { mode, .. } => {
            folder.set_permissions(path, permissions::with_mode(&folder.metadata(path)?, *mode))?
        }
        FileOp::RemoveFile { .. } => folder.remove_file(path)?,
        FileOp::RemoveDir { .. } => folder.remove_dir(path)?,
        FileOp::Rename { to, .. } => folder.rename(path, folder, relative(mounted_at, to)?)?,
    }
    Ok(FileReply::Done)
}

fn apply_to_file(mut file: &File, op: &FileOp) -> io::Result<FileReply> {
    match op {
        FileOp::Stat { .. } => return describe(&Metadata::from_file(file)?),
        FileOp::Read { offset, length, .. } => {
            let mut data = Vec::new();
            file.seek(SeekFrom::Start(*offset))?;
            file.take(*length).read_to_end(&mut data)?;
            return Ok(FileReply::Data(Bytes(data)));
        }
        FileOp::Write { offset: Some(offset), data, .. } => {
            file.seek(SeekFrom::Start(*offset))?;
            file.write_all(&data.0)?;
        }
        FileOp::Write { offset: None, data, .. } => append(file, &data.0)?,
        FileOp::Resize { size, .. } => file.set_len(*size)?,
        FileOp::SetTimes { accessed, modified, .. } => {
            let mut times = std::fs::FileTimes::new();
            if let Some(time) = *accessed {
                times = times.set_accessed(time.try_into().map_err(io::Error::other)?);
            }
            if let Some(time) = *modified {
                times = times.set_modified(time.try_into().map_err(io::Error::other)?);
            }
            file.set_times(times)?
        }
        FileOp::Sync { .. } => file.sync_all()?,
        _ => return Err(io::ErrorKind::InvalidInput.into()),
    }
    Ok(FileReply::Done)
}

/// Seeking to the end first could overwrite what another process appends meanwhile.
#[cfg(unix)]
fn append(mut file: &File, data: &[u8]) -> io::Result<()> {
    use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
    let flags = fcntl_getfl(file)?;
    fcntl_setfl(file, flags | OFlags::APPEND)?;
    let written = file.write_all(data);
    fcntl_setfl(file, flags)?;
    written
}

#[cfg(windows)]
fn append(file: &File, mut data: &[u8]) -> io::Result<()> {
    const END_OF_FILE: u64 = u64::MAX;
    while !data.is_empty() {
        match std::os::windows::fs::FileExt::seek_write(file, data, END_OF_FILE)? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            written => data = &data[written..],
        }
    }
    Ok(())
}

fn relative(mounted_at: &str, path: &str) -> io::Result<String> {
    let path = inside(mounted_at, path).ok_or(io::ErrorKind::CrossesDevices)?;
    disk::check_guest_path(path)?;
    Ok(format!(".{path}"))
}

/// Pipes and devices are refused: opening one could block the host for good.
fn describe(found: &Metadata) -> io::Result<FileReply> {
    let times = times(found);
    if found.is_dir() {
        Ok(FileReply::Dir { times })
    } else if found.is_file() {
        Ok(FileReply::File { size: found.len(), times, identity: identity(found) })
    } else {
        Err(io::ErrorKind::PermissionDenied.into())
    }
}

fn times(found: &Metadata) -> Option<FileTimes> {
    let timestamp =
        |time: io::Result<cap_std::time::SystemTime>| Timestamp::try_from(time.ok()?.into_std()).ok();
    let modified = timestamp(found.modified())?;
    #[cfg(unix)]
    let changed = {
        use cap_std::fs::MetadataExt;
        Timestamp::new(found.ctime(), found.ctime_nsec() as i32).ok()
    };
    #[cfg(not(unix))]
    let changed = timestamp(found.created());
    Some(FileTimes {
        accessed: timestamp(found.accessed()).unwrap_or(modified),
        modified,
        changed: changed.unwrap_or(modified),
    })
}

/// A new file can get a removed one's number, though not its time of birth too. Below 2^53, for JSON.
fn identity(found: &Metadata) -> Option<u64> {
    #[cfg(unix)]
    let number = cap_std::fs::MetadataExt::ino(found);
    #[cfg(windows)]
    let number = cap_fs_ext::MetadataExt::ino(found);
    let born =
        found.created().ok().and_then(|time| Timestamp::try_from(time.into_std()).ok()).unwrap_or_default();
    Some((number ^ born.as_nanosecond() as u64) & ((1 << 53) - 1))
}

fn open(folder: &Dir, path: &str, options: &OpenOptions) -> io::Result<File> {
    describe(&folder.metadata(path)?)?;
    Ok(folder.open_with(path, options)?.into_std())
}

fn create(folder: &Dir, path: &str, mode: Option<u32>, readable: bool) -> io::Result<File> {
    let mut options = OpenOptions::new();
    let options = permissions::for_new_file(options.read(readable).write(true).create_new(true), mode);
    Ok(folder.open_with(path, options)?.into_std())
}

/// Leaves out what could not be opened, such as a symlink that leaves the grant.
fn list(folder: &Dir, path: &str) -> io::Result<FileReply> {
    let mut names = Vec::new();
    for entry in folder.read_dir(path)? {
        names.extend(entry?.file_name().into_string());
    }
    names.sort_unstable();
    let entries = names.into_iter().filter_map(|name| {
        match describe(&folder.metadata(format!("{path}/{name}")).ok()?).ok()? {
            FileReply::Dir { .. } => Some(name + "/"),
            _ => Some(name),
        }
    });
    Ok(FileReply::Entries(entries.collect()))
}
