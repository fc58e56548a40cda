//! Which of a trace's changes to granted folders another script has made too.
//!
//! Invariant: that script gets only a reply from when the path had had the same changes.

use std::collections::{BTreeSet, HashMap};

use crate::world::{FileOp, FileResult};

#[derive(Default)]
pub(super) struct Changes {
    /// A folder's entries have its path and a slash.
    by_path: HashMap<String, Progress>,
}

/// Positions in the trace.
#[derive(Default)]
struct Progress {
    last_made: Option<usize>,
    to_make: BTreeSet<usize>,
}

impl Changes {
    pub fn add(&mut self, position: usize, op: &FileOp, reply: &FileResult) {
        for path in changed_paths(op, reply) {
            self.by_path.entry(path.to_owned()).or_default().to_make.insert(position);
        }
    }

    pub fn mark_made(&mut self, position: usize, op: &FileOp, reply: &FileResult) {
        for path in changed_paths(op, reply) {
            let progress = self.by_path.entry(path.to_owned()).or_default();
            progress.to_make.remove(&position);
            progress.last_made = progress.last_made.max(Some(position));
        }
    }

    /// Whether the reply at this position is true of the files as they are now.
    pub fn allows(&self, position: usize, op: &FileOp) -> bool {
        let entries =
            matches!(op, FileOp::List { .. } | FileOp::RemoveDir { .. }).then(|| format!("{}/", op.path()));
        let holders =
            paths(op).flat_map(|path| path.match_indices('/').map(|(end, _)| &path[..end]).chain([path]));
        holders.chain(entries.as_deref()).filter_map(|path| self.by_path.get(path)).all(|progress| {
            progress.last_made < Some(position)
                && progress.to_make.first().is_none_or(|&next| position <= next)
        })
    }

    pub fn first_left_out(&self) -> Option<&str> {
        let pending =
            self.by_path.iter().filter_map(|(path, progress)| Some((progress.to_make.first()?, path)));
        pending.filter(|(_, path)| !path.ends_with('/')).min().map(|(_, path)| path.as_str())
    }
}

fn paths(op: &FileOp) -> impl Iterator<Item = &str> {
    [Some(op.path()), if let FileOp::Rename { to, .. } = op { Some(to) } else { None }].into_iter().flatten()
}

fn changed_paths<'a>(op: &'a FileOp, reply: &FileResult) -> impl Iterator<Item = &'a str> + use<'a> {
    let has_effect = op.changes_contents() && reply.is_ok();
    paths(op)
        .filter(move |_| has_effect)
        .flat_map(|path| [path, &path[..path.rfind('/').map_or(0, |slash| slash + 1)]])
}
