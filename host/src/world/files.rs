//! Operations on files, and their replies.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use jiff::Timestamp;

/// A grant as the guest, and a trace, know it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Mount {
    pub path: String,
    pub writable: bool,
}

impl Mount {
    /// The position of the innermost mount that holds `path`.
    pub fn holding<'a>(mounts: impl Iterator<Item = &'a Mount>, path: &str) -> Option<usize> {
        let holders = mounts.enumerate().filter(|(_, mount)| inside(&mount.path, path).is_some());
        holders.max_by_key(|(_, mount)| mount.path.len()).map(|(index, _)| index)
    }
}

/// Paths are normalised: absolute, with no `.`, `..` or trailing slash.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum FileOp {
    Stat {
        path: String,
    },
    List {
        path: String,
    },
    Read {
        path: String,
        offset: u64,
        length: u64,
    },
    /// Makes an empty file where there is none.
    Create {
        path: String,
        mode: Option<u32>,
    },
    /// With no offset, appends.
    Write {
        path: String,
        offset: Option<u64>,
        data: Bytes,
    },
    Resize {
        path: String,
        size: u64,
    },
    MakeDir {
        path: String,
        mode: Option<u32>,
    },
    RemoveFile {
        path: String,
    },
    RemoveDir {
        path: String,
    },
    Rename {
        path: String,
        to: String,
    },
    /// Asks for the permission bits.
    Mode {
        path: String,
    },
    SetMode {
        path: String,
        mode: u32,
    },
    /// A time that is absent stays as it is.
    SetTimes {
        path: String,
        accessed: Option<Timestamp>,
        modified: Option<Timestamp>,
    },
    /// Returns once what was written is on the disk.
    Sync {
        path: String,
    },
}

impl FileOp {
    pub fn path(&self) -> &str {
        match self {
            Self::Stat { path }
            | Self::List { path }
            | Self::Read { path, .. }
            | Self::Create { path, .. }
            | Self::Write { path, .. }
            | Self::Resize { path, .. }
            | Self::MakeDir { path, .. }
            | Self::Mode { path }
            | Self::SetMode { path, .. }
            | Self::SetTimes { path, .. }
            | Self::Sync { path }
            | Self::RemoveFile { path }
            | Self::RemoveDir { path }
            | Self::Rename { path, .. } => path,
        }
    }

    /// Modes and times aside.
    pub fn changes_contents(&self) -> bool {
        self.changes_files() && !matches!(self, Self::SetMode { .. } | Self::SetTimes { .. })
    }

    pub fn changes_files(&self) -> bool {
        !matches!(
            self,
            Self::Stat { .. } | Self::List { .. } | Self::Read { .. } | Self::Mode { .. } | Self::Sync { .. }
        )
    }
}

/// Ties a guest's open file to the host's, so that it stays the same file whatever becomes of its
/// name. Only the live world looks inside, so no trace depends on it.
#[derive(Clone)]
pub(crate) struct FileHandle {
    pub readable: bool,
    pub writable: bool,
    /// What the file's was when it was opened. A restored session has only this to know it by.
    pub identity: Option<u64>,
    pub opened: Arc<OnceLock<Box<dyn Any + Send + Sync>>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct FileTimes {
    pub accessed: Timestamp,
    pub modified: Timestamp,
    /// Of the data, or of what is known about the file, such as its mode.
    pub changed: Timestamp,
}

impl FileTimes {
    pub fn all(time: Timestamp) -> Self {
        Self { accessed: time, modified: time, changed: time }
    }
}

pub(crate) type FileResult = Result<FileReply, FileError>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum FileReply {
    Done,
    /// `times` and `identity` are absent where they would make a deterministic run depend on the host.
    File {
        size: u64,
        times: Option<FileTimes>,
        identity: Option<u64>,
    },
    Dir {
        times: Option<FileTimes>,
    },
    Mode(u32),
    /// Sorted by name. A folder's name ends with `/`.
    Entries(Vec<String>),
    Data(Bytes),
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error("{self:?}")]
pub(crate) enum FileError {
    NotFound,
    Exists,
    Denied,
    ReadOnly,
    IsDir,
    NotDir,
    NotEmpty,
    Full,
    CrossDevice,
    NameTooLong,
    Invalid,
    Io,
}

/// File contents.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Bytes(pub Vec<u8>);

/// Resolves `path` against the folder `base` by text alone, so that `..` stops at the guest's root.
pub(crate) fn join(base: &str, path: &str) -> Result<String, FileError> {
    if base.len() + path.len() > 4096 {
        return Err(FileError::NameTooLong);
    }
    let mut names = Vec::new();
    for name in base.split('/').chain(path.split('/')) {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()),
            _ if name.len() > 255 => return Err(FileError::NameTooLong),
            _ if name.contains('\0') => return Err(FileError::Invalid),
            _ => names.push(name),
        }
    }
    Ok(format!("/{}", names.join("/")))
}

/// What is left of `path` inside `folder`: empty for the folder itself, else it starts with `/`.
pub(crate) fn inside<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    path.strip_prefix(folder).filter(|rest| rest.is_empty() || rest.starts_with('/'))
}
