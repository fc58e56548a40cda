//! The in-memory tree behind `/tmp`, and the read-only folders that lead to each grant.

use std::collections::BTreeMap;
use std::ops::Bound;

use jiff::Timestamp;

use crate::world::{Bytes, FileError, FileOp, FileReply, FileResult, FileTimes, inside};

/// Charged for each entry besides its path, so that empty files cannot grow the host for free.
const ENTRY_BYTES: usize = 512;

pub(crate) struct Scratch {
    /// By parent folder and name, so that a folder's entries lie together, sorted.
    nodes: BTreeMap<(String, String), Node>,

    used_bytes: usize,
    max_bytes: usize,
}

struct Node {
    /// `None` for a folder.
    data: Option<Vec<u8>>,
    mode: u32,
    /// The folders that were there from the start have none.
    times: Option<FileTimes>,
    /// Since `take_changed` was last called.
    has_changed: bool,
}

impl Node {
    /// As under the usual umask, and the same on every machine.
    fn new(data: Option<Vec<u8>>, mode: Option<u32>) -> Self {
        let mode = mode.unwrap_or(if data.is_some() { 0o666 } else { 0o777 }) & !0o022;
        Self { data, mode, times: None, has_changed: true }
    }

    fn set_times(&mut self, accessed: Option<Timestamp>, modified: Option<Timestamp>, now: Timestamp) {
        let old = self.times.unwrap_or(FileTimes::all(now));
        self.times = Some(FileTimes {
            accessed: accessed.unwrap_or(old.accessed),
            modified: modified.unwrap_or(old.modified),
            changed: now,
        });
    }
}

impl Scratch {
    pub fn new<'a>(mounted: impl Iterator<Item = &'a str>, max_bytes: usize) -> Self {
        let mut nodes = BTreeMap::from([(key("/"), Node::new(None, None))]);
        for mut path in mounted.chain(["/tmp"]) {
            while let Some((parent, _)) = path.rsplit_once('/') {
                nodes.insert(key(path), Node::new(None, None));
                path = parent;
            }
        }
        Self { nodes, used_bytes: 0, max_bytes }
    }

    pub fn apply(&mut self, op: &FileOp, now: Timestamp) -> FileResult {
        let path = op.path();
        let creates = matches!(op, FileOp::Create { .. } | FileOp::MakeDir { .. });
        if creates && self.node(path).is_ok() {
            return Err(FileError::Exists);
        }
        if op.changes_files() {
            ensure_writable(path)?;
        }
        match op {
            FileOp::Stat { .. } => {
                let Node { data, times, .. } = self.node(path)?;
                return Ok(match data {
                    None => FileReply::Dir { times: *times },
                    Some(data) => FileReply::File { size: data.len() as u64, times: *times, identity: None },
                });
            }
            FileOp::List { .. } => {
                self.ensure_dir(path)?;
                let entries = self.entries(path).map(|((_, name), node)| match node.data {
                    None => format!("{name}/"),
                    Some(_) => name.clone(),
                });
                return Ok(FileReply::Entries(entries.collect()));
            }
            FileOp::Read { offset, length, .. } => {
                let data = self.file(path)?;
                let clamp = |position: u64| position.min(data.len() as u64) as usize;
                return Ok(FileReply::Data(Bytes(
                    data[clamp(*offset)..clamp(offset.saturating_add(*length))].into(),
                )));
            }
            FileOp::Mode { .. } => return Ok(FileReply::Mode(self.node(path)?.mode)),
            FileOp::Sync { .. } => self.node(path).map(drop)?,
            FileOp::SetMode { mode, .. } => self.node_mut(path)?.mode = *mode,
            FileOp::SetTimes { accessed, modified, .. } => {
                self.node_mut(path)?.set_times(*accessed, *modified, now)
            }
            FileOp::Create { mode, .. } => self.insert(path, Node::new(Some(Vec::new()), *mode))?,
            FileOp::MakeDir { mode, .. } => self.insert(path, Node::new(None, *mode))?,
            FileOp::Write { offset, data, .. } => {
                let size = self.file(path)?.len() as u64;
                let start = offset.unwrap_or(size);
                let end = start.saturating_add(data.0.len() as u64);
                self.resize(path, end.max(size))?[start as usize..end as usize].copy_from_slice(&data.0);
            }
            FileOp::Resize { size, .. } => self.resize(path, *size)?.shrink_to_fit(),
            FileOp::RemoveFile { .. } => {
                self.file(path)?;
                self.remove(path);
            }
            FileOp::RemoveDir { .. } => {
                self.ensure_empty_dir(path)?;
                self.remove(path);
            }
            FileOp::Rename { to, .. } => self.rename(path, to)?,
        }
        if creates || matches!(op, FileOp::Write { .. } | FileOp::Resize { .. }) {
            let node = self.node_mut(path)?;
            node.set_times(None, Some(now), now);
            node.has_changed = true;
        }
        Ok(FileReply::Done)
    }

    pub fn used_bytes(&self) -> usize {
        self.used_bytes
    }

    /// The files that were written or renamed since the last call, by their paths below `/tmp`.
    /// Unless `keep` is set their contents are moved out.
    pub fn take_changed(&mut self, keep: bool) -> Vec<(String, Vec<u8>)> {
        let mut changed = Vec::new();
        for ((folder, name), node) in &mut self.nodes {
            if std::mem::take(&mut node.has_changed)
                && !folder.contains('\0')
                && let Some(data) = &mut node.data
            {
                let name = format!("{folder}/{name}").split_off("/tmp/".len());
                changed.push((name, if keep { data.clone() } else { std::mem::take(data) }));
            }
        }
        changed
    }

    /// Takes a file out of its folder but keeps it under `hidden`, for those who have it open.
    pub fn hide(&mut self, path: &str, hidden: &str) -> FileResult {
        ensure_writable(path)?;
        self.file(path)?;
        self.relocate(path, hidden);
        Ok(FileReply::Done)
    }

    fn rename(&mut self, from: &str, to: &str) -> Result<(), FileError> {
        ensure_writable(to)?;
        let is_dir = self.node(from)?.data.is_none();
        self.ensure_dir(&key(to).0)?;
        match inside(from, to) {
            Some("") => return Ok(()),
            Some(_) => return Err(FileError::Invalid),
            None if self.node(to).is_err() => {}
            None if is_dir => self.ensure_empty_dir(to)?,
            None => drop(self.file(to)?),
        }
        let mut moved = vec![from.to_owned()];
        let mut visited = 0;
        while let Some(folder) = moved.get(visited).cloned() {
            moved.extend(self.entries(&folder).map(|((_, name), _)| format!("{folder}/{name}")));
            visited += 1;
        }
        self.ensure_room(2 * moved.len() * to.len().saturating_sub(from.len()))?;
        self.remove(to);
        for path in moved {
            self.relocate(&path, &format!("{to}{}", &path[from.len()..]));
        }
        Ok(())
    }

    fn relocate(&mut self, from: &str, to: &str) {
        if let Some(node) = self.remove(from) {
            self.used_bytes += cost(to, &node);
            self.nodes.insert(key(to), Node { has_changed: true, ..node });
        }
    }

    fn insert(&mut self, path: &str, node: Node) -> Result<(), FileError> {
        self.ensure_dir(&key(path).0)?;
        self.ensure_room(cost(path, &node))?;
        self.used_bytes += cost(path, &node);
        self.nodes.insert(key(path), node);
        Ok(())
    }

    fn remove(&mut self, path: &str) -> Option<Node> {
        let node = self.nodes.remove(&key(path))?;

        self.used_bytes = self.used_bytes.saturating_sub(cost(path, &node));
        Some(node)
    }

    fn resize(&mut self, path: &str, size: u64) -> Result<&mut Vec<u8>, FileError> {
        let size = usize::try_from(size).map_err(|_| FileError::Full)?;
        let old_size = self.file(path)?.len();
        if size > old_size {
            self.ensure_room(size - old_size)?;
        }
        self.used_bytes = (self.used_bytes + size).saturating_sub(old_size);
        let data = self.file(path)?;
        data.resize(size, 0);
        Ok(data)
    }

    fn ensure_room(&self, bytes: usize) -> Result<(), FileError> {
        if self.used_bytes.saturating_add(bytes) > self.max_bytes { Err(FileError::Full) } else { Ok(()) }
    }

    fn node(&self, path: &str) -> Result<&Node, FileError> {
        let key = key(path);
        self.nodes.get(&key).ok_or_else(|| match self.nodes.get(&self::key(&key.0)) {
            Some(Node { data: Some(_), .. }) => FileError::NotDir,
            _ => FileError::NotFound,
        })
    }

    fn file(&mut self, path: &str) -> Result<&mut Vec<u8>, FileError> {
        self.node_mut(path)?.data.as_mut().ok_or(FileError::IsDir)
    }

    fn node_mut(&mut self, path: &str) -> Result<&mut Node, FileError> {
        self.nodes.get_mut(&key(path)).ok_or(FileError::NotFound)
    }

    fn ensure_dir(&self, path: &str) -> Result<(), FileError> {
        if self.node(path)?.data.is_none() { Ok(()) } else { Err(FileError::NotDir) }
    }

    fn ensure_empty_dir(&self, path: &str) -> Result<(), FileError> {
        self.ensure_dir(path)?;
        if self.entries(path).next().is_some() { Err(FileError::NotEmpty) } else { Ok(()) }
    }

    fn entries<'a>(&'a self, folder: &'a str) -> impl Iterator<Item = (&'a (String, String), &'a Node)> {
        let after_unnamed = (Bound::Excluded((folder.to_owned(), String::new())), Bound::Unbounded);
        self.nodes.range(after_unnamed).take_while(move |((parent, _), _)| parent == folder)
    }
}

fn key(path: &str) -> (String, String) {
    let (parent, name) = path.rsplit_once('/').unwrap_or(("", path));
    (if parent.is_empty() { "/" } else { parent }.to_owned(), name.to_owned())
}

fn cost(path: &str, node: &Node) -> usize {
    ENTRY_BYTES + 2 * path.len() + node.data.as_ref().map_or(0, Vec::len)
}

fn ensure_writable(path: &str) -> Result<(), FileError> {
    if path.starts_with("/tmp/") { Ok(()) } else { Err(FileError::ReadOnly) }
}
