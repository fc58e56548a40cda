//! Answers file operations from a trace, for an engine that makes them a little differently.

use std::collections::{HashMap, VecDeque};

use super::changes::Changes;
use crate::store::trace::Event;
use crate::world::{Bytes, FileOp, FileReply, FileResult};

pub(super) struct RecordedFiles {
    /// Each with its position in the trace.
    replies: HashMap<FileOp, VecDeque<(usize, FileResult)>>,
    /// By path, the position of the latest change that the script has made again.
    changed_at: HashMap<String, usize>,
    /// Only for a script that is graded.
    changes: Option<Changes>,
}

impl RecordedFiles {
    pub fn new(events: &[Event], is_graded: bool) -> Self {
        let mut changes = is_graded.then(Changes::default);
        let mut replies = HashMap::<_, VecDeque<_>>::new();
        for (position, event) in events.iter().enumerate() {
            if let Event::File { op, reply } = event {
                let reply = reply.clone().into();
                changes.iter_mut().for_each(|changes| changes.add(position, op, &reply));
                replies.entry(without_mode(op)).or_default().push_back((position, reply));
            }
        }
        Self { replies, changed_at: HashMap::new(), changes }
    }

    pub fn first_change_left_out(&self) -> Option<&str> {
        self.changes.as_ref()?.first_left_out()
    }

    pub fn answer(&mut self, op: &FileOp) -> Option<FileResult> {
        if let Some(reply) = self.take(&without_mode(op)) {
            return Some(reply);
        }
        match op {
            FileOp::Read { path, offset, length } => self.read_within(path, *offset, *length),
            FileOp::Write { path, offset: None, data } => self.append_by_offset(path, data),
            // Engines differ in when they do these, and version 1 of the format has none of them.
            FileOp::Sync { .. } | FileOp::SetMode { .. } | FileOp::SetTimes { .. } => {
                Some(Ok(FileReply::Done))
            }
            FileOp::Mode { .. } => Some(Ok(FileReply::Mode(0o755))),
            _ => None,
        }
    }

    /// Asking more often than the trace did gets the last answer again. Asking less often must not
    /// get an answer from before a change.
    fn take(&mut self, op: &FileOp) -> Option<FileResult> {
        let path = op.path();
        let holders = path.match_indices('/').map(|(end, _)| &path[..end]).chain([path]);
        let changed_at = holders.filter_map(|holder| self.changed_at.get(holder).copied()).max();
        let replies = self.replies.get_mut(op)?;
        while replies.len() > 1 && Some(replies[0].0) < changed_at {
            replies.pop_front();
        }
        let (position, reply) = match &mut self.changes {
            None if replies.len() > 1 => replies.pop_front()?,
            None => replies.front()?.clone(),
            Some(changes) => {
                let index = replies.iter().position(|(position, _)| changes.allows(*position, op))?;
                let has_next =
                    replies.get(index + 1).is_some_and(|(position, _)| changes.allows(*position, op));
                let (position, reply) =
                    if has_next { replies.remove(index)? } else { replies[index].clone() };
                changes.mark_made(position, op, &reply);
                (position, reply)
            }
        };
        if op.changes_files() {
            self.changed_at.insert(path.to_owned(), position);
        }
        Some(reply)
    }

    /// Some engines append by writing at the offset where the file ends.
    fn append_by_offset(&mut self, path: &str, data: &Bytes) -> Option<FileResult> {
        let changed_at = self.changed_at.get(path).copied();
        let writes = self.replies.iter().filter_map(|(op, replies)| match op {
            FileOp::Write { data: written, .. } if op.path() == path && written == data => {
                let &(position, _) = replies.iter().find(|(position, _)| Some(*position) > changed_at)?;
                Some((position, op))
            }
            _ => None,
        });
        let next = writes.min_by_key(|&(position, _)| position)?.1.clone();
        self.take(&next)
    }

    /// Engines read in pieces of different sizes, so a read may start inside a recorded one.
    fn read_within(&self, path: &str, offset: u64, length: u64) -> Option<FileResult> {
        if self.replies.keys().any(|other| other.changes_files() && other.path() == path) {
            return None;
        }
        let rests = self.replies.iter().filter_map(|(other, replies)| match (other, &replies.front()?.1) {
            (FileOp::Read { path: read, offset: start, length: asked }, Ok(FileReply::Data(data)))
                if read == path =>
            {
                let rest = data.0.get(usize::try_from(offset.checked_sub(*start)?).ok()?..)?;
                (!rest.is_empty() || (data.0.len() as u64) < *asked).then_some(rest)
            }
            _ => None,
        });
        let rest = rests.max_by_key(|rest| rest.len())?;
        Some(Ok(FileReply::Data(Bytes(rest[..rest.len().min(length as usize)].to_vec()))))
    }
}

fn without_mode(op: &FileOp) -> FileOp {
    match op.clone() {
        FileOp::Create { path, .. } => FileOp::Create { path, mode: None },
        FileOp::MakeDir { path, .. } => FileOp::MakeDir { path, mode: None },
        op => op,
    }
}
