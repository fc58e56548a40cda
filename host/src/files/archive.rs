//! A tar file as a read-only folder. Its contents are pinned by hash, so reading it needs no `World`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Bound;
use std::sync::{Mutex, OnceLock};

use jiff::Timestamp;

use crate::util::sync::lock;
use crate::world::{Bytes, FileError, FileOp, FileReply, FileResult, FileTimes};

/// The same in every run, and late enough for a zip file: 2000-01-01.
const MODIFIED: Timestamp = Timestamp::constant(946_684_800, 0);

pub(crate) struct Archive {
    file: Mutex<File>,
    /// Read on first use. Paths start with `/`.
    index: OnceLock<Index>,
}

type Index = BTreeMap<String, Extent>;

#[derive(Clone, Copy)]
struct Extent {
    start: u64,
    size: u64,
}

impl Archive {
    pub fn new(file: File) -> Self {
        Self { file: Mutex::new(file), index: OnceLock::new() }
    }

    pub fn paths(&self) -> io::Result<impl Iterator<Item = &str>> {
        Ok(self.index()?.keys().map(String::as_str))
    }

    pub fn read_whole(&self, path: &str) -> io::Result<Option<Vec<u8>>> {
        self.index()?.get(path).map(|extent| self.read(*extent, 0, extent.size)).transpose()
    }

    /// `path` is that of `op` inside the archive, and empty for its root.
    pub fn apply(&self, path: &str, op: &FileOp) -> io::Result<FileResult> {
        let (index, times) = (self.index()?, Some(FileTimes::all(MODIFIED)));
        let (file, is_folder) = (index.get(path), below(index, path).next().is_some());
        Ok(match (op, file) {
            _ if op.changes_files() => Err(FileError::ReadOnly),
            (_, None) if !is_folder => Err(FileError::NotFound),
            (FileOp::Stat { .. }, Some(file)) => {
                Ok(FileReply::File { size: file.size, times, identity: None })
            }
            (FileOp::Stat { .. }, None) => Ok(FileReply::Dir { times }),
            (FileOp::Read { offset, length, .. }, Some(file)) => {
                Ok(FileReply::Data(Bytes(self.read(*file, *offset, *length)?)))
            }
            (FileOp::Read { .. }, None) => Err(FileError::IsDir),
            (FileOp::List { .. }, Some(_)) => Err(FileError::NotDir),
            (FileOp::List { .. }, None) => Ok(FileReply::Entries(list(index, path))),
            (FileOp::Mode { .. }, _) => Ok(FileReply::Mode(if is_folder { 0o555 } else { 0o444 })),
            _ => Ok(FileReply::Done),
        })
    }

    fn read(&self, Extent { start, size }: Extent, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        let offset = offset.min(size);
        let (mut data, mut file) = (vec![0; length.min(size - offset) as usize], lock(&self.file));
        file.seek(SeekFrom::Start(start + offset))?;
        file.read_exact(&mut data)?;
        Ok(data)
    }

    fn index(&self) -> io::Result<&Index> {
        if let Some(index) = self.index.get() {
            return Ok(index);
        }
        let (mut index, mut file) = (Index::new(), lock(&self.file));
        file.rewind()?;
        for entry in tar::Archive::new(&mut *file).entries_with_seek()? {
            let entry = entry?;
            if entry.header().entry_type().is_file() {
                let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
                let extent = Extent { start: entry.raw_file_position(), size: entry.size() };
                index.insert(format!("/{}", path.trim_start_matches("./")), extent);
            }
        }
        Ok(self.index.get_or_init(|| index))
    }
}

/// The paths of all files below a folder, from there on.
fn below<'a>(index: &'a Index, folder: &str) -> impl Iterator<Item = &'a str> {
    let prefix = format!("{folder}/");
    let from_there = index.range::<String, _>((Bound::Included(&prefix), Bound::Unbounded));
    from_there.map_while(move |(path, _)| path.strip_prefix(&prefix))
}

fn list(index: &Index, folder: &str) -> Vec<String> {
    let mut names: Vec<_> =
        below(index, folder).filter_map(|path| path.split_inclusive('/').next()).collect();
    names.dedup();
    names.into_iter().map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::packages::write_tar;

    #[test]
    fn an_archive_reads_as_a_folder_that_cannot_change() {
        let long = format!("a/{}.py", "n".repeat(200));
        let files =
            ["a.py", "a/b/c.py", "a/b/d.py", &long, "ab/e.py"].map(|path| (path.to_owned(), path.into()));
        let mut file = tempfile::tempfile().unwrap();
        write_tar(&mut file, &files.into()).unwrap();
        let archive = Archive::new(file);
        let apply = |path: &str, op: FileOp| archive.apply(path, &op).unwrap();
        let path = String::new;

        let entries =
            |names: &[&str]| Ok(FileReply::Entries(names.iter().map(|name| name.to_string()).collect()));
        assert_eq!(apply("", FileOp::List { path: path() }), entries(&["a.py", "a/", "ab/"]));
        assert_eq!(apply("/a", FileOp::List { path: path() }), entries(&["b/", &long[2..]]));
        assert_eq!(apply("/a/b/c", FileOp::Stat { path: path() }), Err(FileError::NotFound));
        let read = |offset| apply("/a/b/c.py", FileOp::Read { path: path(), offset, length: 100 });
        assert_eq!(read(4), Ok(FileReply::Data(Bytes(b"c.py".into()))));
        assert_eq!(read(u64::MAX), Ok(FileReply::Data(Bytes(Vec::new()))));
        assert_eq!(apply("/a.py", FileOp::RemoveFile { path: path() }), Err(FileError::ReadOnly));
        assert_eq!(apply("/new", FileOp::Create { path: path(), mode: None }), Err(FileError::ReadOnly));
    }
}
