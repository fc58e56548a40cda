//! A guest's open files, and the routing of each operation to `/tmp`, to the packages or through the `World`.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use wasmtime_wasi::p2::FsError;
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;

use crate::files::Scratch;
use crate::report::RunError;
use crate::sandbox::runtime::{Library, unreadable};
use crate::sandbox::state::State;
use crate::world::{FileError, FileHandle, FileOp, FileReply, Mount, inside};

/// The most that one read or write moves. Callers loop, and each turn is a chance to stop them.
pub(super) const MAX_TRANSFER_BYTES: u64 = 1 << 20;

/// Where files that were removed while open live on. No guest path can hold a NUL.
const HIDDEN: &str = "/tmp/\0/";

pub(in crate::sandbox) struct FileTable {
    mounts: Vec<Mount>,
    pub library: Arc<Library>,
    max_tmp_bytes: usize,
    /// Made on first use.
    scratch: Option<Scratch>,
    open: HashMap<u32, OpenFile>,
    hidden_count: u64,
    pub(super) creation_mode: Option<u32>,
    /// The C library reports a failed write only as an I/O error, so the host has to say why.
    pub tmp_was_full: bool,
}

#[derive(Clone)]
pub(super) struct OpenFile {
    pub path: String,
    pub is_dir: bool,
    pub handle: FileHandle,
}

/// A file operation either fails, which the script sees, or ends the run.
pub(super) enum Fault {
    File(FileError),
    BadDescriptor,
    Stop(RunError),
}

impl From<FileError> for Fault {
    fn from(error: FileError) -> Self {
        Self::File(error)
    }
}

impl Fault {
    pub fn into_code(self) -> Result<ErrorCode, RunError> {
        Ok(match self {
            Self::Stop(stop) => return Err(stop),
            Self::BadDescriptor => ErrorCode::BadDescriptor,
            Self::File(FileError::NotFound) => ErrorCode::NoEntry,
            Self::File(FileError::Exists) => ErrorCode::Exist,
            Self::File(FileError::Denied) => ErrorCode::Access,
            Self::File(FileError::ReadOnly) => ErrorCode::ReadOnly,
            Self::File(FileError::IsDir) => ErrorCode::IsDirectory,
            Self::File(FileError::NotDir) => ErrorCode::NotDirectory,
            Self::File(FileError::NotEmpty) => ErrorCode::NotEmpty,
            Self::File(FileError::Full) => ErrorCode::InsufficientSpace,
            Self::File(FileError::CrossDevice) => ErrorCode::CrossDevice,
            Self::File(FileError::NameTooLong) => ErrorCode::NameTooLong,
            Self::File(FileError::Invalid) => ErrorCode::Invalid,
            Self::File(FileError::Io) => ErrorCode::Io,
        })
    }
}

impl From<Fault> for FsError {
    fn from(fault: Fault) -> Self {
        fault.into_code().map_or_else(FsError::trap, FsError::from)
    }
}

impl FileTable {
    pub fn new(mounts: Vec<Mount>, library: Arc<Library>, max_tmp_bytes: usize) -> Self {
        Self {
            mounts,
            library,
            max_tmp_bytes,
            scratch: None,
            open: HashMap::new(),
            hidden_count: 0,
            creation_mode: None,
            tmp_was_full: false,
        }
    }

    pub(super) fn get(&self, descriptor: u32) -> Result<&OpenFile, Fault> {
        self.open.get(&descriptor).ok_or(Fault::BadDescriptor)
    }

    pub(super) fn insert(&mut self, descriptor: u32, file: OpenFile) {
        self.open.insert(descriptor, file);
    }

    pub(super) fn close(&mut self, descriptor: u32) {
        if let Some(OpenFile { path, .. }) = self.open.remove(&descriptor)
            && path.starts_with(HIDDEN)
            && !self.is_open_file(&path)
        {
            self.scratch().apply(&FileOp::RemoveFile { path }, Timestamp::UNIX_EPOCH).ok();
        }
    }

    pub(super) fn is_writable(&self, path: &str) -> bool {
        self.library.archive_of(path).is_none()
            && self.mount_of(path).map_or(path.starts_with("/tmp/"), |index| self.mounts[index].writable)
    }

    pub fn tmp_bytes(&self) -> usize {
        self.scratch.as_ref().map_or(0, Scratch::used_bytes)
    }

    /// What the script wrote to `/tmp`. Unless `keep` is set, the contents are moved out.
    pub fn take_changed(&mut self, keep: bool) -> Vec<(String, Vec<u8>)> {
        self.scratch.as_mut().map(|scratch| scratch.take_changed(keep)).unwrap_or_default()
    }

    fn mount_of(&self, path: &str) -> Option<usize> {
        Mount::holding(self.mounts.iter(), path)
    }

    fn is_open_file(&self, path: &str) -> bool {
        self.open.values().any(|file| file.path == path && !file.is_dir)
    }

    fn scratch(&mut self) -> &mut Scratch {
        let mounted = self.mounts.iter().map(|mount| mount.path.as_str()).chain(self.library.folders());
        self.scratch.get_or_insert_with(|| Scratch::new(mounted, self.max_tmp_bytes))
    }

    fn follow_rename(&mut self, from: &str, to: &str) {
        for file in self.open.values_mut() {
            if let Some(rest) = inside(from, &file.path) {
                file.path = format!("{to}{rest}");
            }
        }
    }

    /// Whoever has the old file open goes on reading the old contents.
    fn replace_open(&mut self, from: &str, to: &str, now: Timestamp) -> Result<FileReply, FileError> {
        if let FileReply::File { .. } = self.scratch().apply(&FileOp::Stat { path: from.to_owned() }, now)? {
            self.hide(to)?;
        }
        self.scratch().apply(&FileOp::Rename { path: from.to_owned(), to: to.to_owned() }, now)
    }

    /// Temporary files are made by removing a file that is still open.
    fn hide(&mut self, path: &str) -> Result<FileReply, FileError> {
        self.hidden_count += 1;
        let hidden = format!("{HIDDEN}{}", self.hidden_count);
        let reply = self.scratch().hide(path, &hidden)?;
        self.follow_rename(path, &hidden);
        Ok(reply)
    }
}

impl State {
    pub(super) fn apply(&mut self, op: &FileOp, handle: Option<&FileHandle>) -> Result<FileReply, Fault> {
        self.run.checkpoints.pass_without_yielding().map_err(Fault::Stop)?;
        let files = &mut self.files;
        if let Some((archive, path)) = files.library.archive_of(op.path()) {
            return Ok(archive.apply(path, op).map_err(|error| Fault::Stop(unreadable(error)))??);
        }
        let mount = files.mount_of(op.path());
        if let FileOp::Rename { path, to } = op {
            let moves_a_grant = files.mounts.iter().any(|mount| inside(path, &mount.path).is_some());
            if moves_a_grant || files.mount_of(to) != mount {
                return Err(FileError::CrossDevice.into());
            }
        }
        let now = self.clock.wall_time();
        let reply = match op {
            _ if mount.is_some() => self.run.world.file(op, handle).map_err(Fault::Stop)?,
            FileOp::RemoveFile { path } if files.is_open_file(path) => files.hide(path),
            FileOp::Rename { path, to } if path != to && files.is_open_file(to) => {
                files.replace_open(path, to, now)
            }
            _ => files
                .scratch()
                .apply(op, now)
                .inspect_err(|error| files.tmp_was_full |= *error == FileError::Full),
        }?;
        if let FileOp::Rename { path, to } = op {
            files.follow_rename(path, to);
        }
        Ok(reply)
    }

    /// Applies to an open file the operation that `op` makes of its path.
    pub(super) fn apply_to(
        &mut self,
        descriptor: u32,
        op: impl FnOnce(String) -> FileOp,
    ) -> Result<FileReply, Fault> {
        let OpenFile { path, handle, .. } = self.files.get(descriptor)?.clone();
        match op(path) {
            FileOp::Read { .. } if !handle.readable => Err(Fault::BadDescriptor),
            FileOp::Write { .. } | FileOp::Resize { .. } if !handle.writable => Err(Fault::BadDescriptor),
            op => self.apply(&op, Some(&handle)),
        }
    }

    pub(super) fn read_at(&mut self, descriptor: u32, offset: u64, length: u64) -> Result<Vec<u8>, Fault> {
        match self.apply_to(descriptor, |path| FileOp::Read {
            path,
            offset,
            length: length.min(MAX_TRANSFER_BYTES),
        })? {
            FileReply::Data(data) => Ok(data.0),
            _ => Err(FileError::Io.into()),
        }
    }
}
