//! What is kept of a run: its trace, its files and its session.

use std::sync::Arc;

use super::{Run, origin};
use crate::durable::MAX_JOURNAL_BYTES;
use crate::files::KeptFiles;
use crate::journal::Journal;
use crate::report::{Report, RunError};
use crate::sandbox::Instance;
use crate::session::NotKept;
use crate::store::Area;
use crate::store::session::Entry;
use crate::store::trace::{Event, Header};
use crate::util::disk;
use crate::util::units::MIB;

/// The most of a trace that is held in memory for a report.
const MAX_KEPT_TRACE_BYTES: usize = 32 * MIB;

impl Run<'_> {
    /// With the name of its file, if that is in the record folder.
    pub(super) fn open_journal(&self) -> Result<(Journal, Option<String>), RunError> {
        let kept_bytes = match self.request.background {
            Some(_) => Some(2 * MAX_JOURNAL_BYTES),
            None => (self.request.keep_trace || self.watch.is_some()).then_some(MAX_KEPT_TRACE_BYTES),
        };
        let copy_bytes = kept_bytes.max(self.session.as_ref().map(|session| session.room_bytes()));
        let folder = match (&self.request.record, &self.shared.settings.record) {
            (Some(path), _) => {
                return Ok((Journal::new(Some(path), &self.earlier_lines(), copy_bytes)?, None));
            }
            (None, None) => return Ok((Journal::new(None, &[], copy_bytes)?, None)),
            (None, Some(folder)) => folder,
        };
        // Repeating a session's earlier scripts in each file would make the folder grow by the square.
        let previous = self.session.as_ref().and_then(|session| session.entries().last()?.trace_file.clone());
        let first_lines = match previous.filter(|name| folder.join(name).exists()) {
            None => self.earlier_lines(),
            continues => vec![Event::Trace(Header { continues, ..self.header.clone() }).to_line().into()],
        };
        // Each stretch of a background run writes its whole trace again, into the same file.
        let name = origin::trace_name(
            self.access.run_id(),
            if self.request.background.is_some() { self.origin.now } else { origin::now() },
        );
        Ok((Journal::new(Some(&folder.join(&name)), &first_lines, copy_bytes)?, Some(name)))
    }

    /// What comes before this script in a whole trace.
    pub(super) fn earlier_lines(&self) -> Vec<Arc<str>> {
        let executions =
            self.session.iter().flat_map(|session| session.entries()).map(|entry| entry.trace.clone());
        [self.header_line()].into_iter().chain(executions).collect()
    }

    pub(super) fn header_line(&self) -> Arc<str> {
        Event::Trace(self.header.clone()).to_line().into()
    }

    pub(super) fn keep_files(&self, mut files: Vec<(String, Vec<u8>)>, report: &mut Report) {
        let (left, room) = (files.len(), KeptFiles::how_many_fit(&files));
        if left > room {
            files.truncate(room);
            report.notes.push(format!("Only {room} of the {left} files that the script left were kept. Put many files into one archive, or into a granted folder."));
        }
        if files.is_empty() {
            return;
        }
        let area = if self.request.background.is_some() { Area::BackgroundFiles } else { Area::Files };
        match disk::blocking(|| KeptFiles::new(&self.shared.store, area).keep(self.access.run_id(), files)) {
            Ok(files) => report.files = files,
            Err(error) => report
                .notes
                .push(format!("The files that the script saved could not be kept, and are lost: {error}")),
        }
    }

    /// An error means that the client must not take its variables for kept.
    pub(super) fn keep_in_session(
        &mut self,
        entry: Option<Entry>,
        instance: Option<Instance>,
        is_first: bool,
    ) -> Result<(), RunError> {
        let Some(session) = &mut self.session else {
            instance.into_iter().for_each(Instance::discard);
            return Ok(());
        };
        let (name, digest) = (session.name().to_owned(), &self.shared.config_digest);
        let why = match instance
            .map(|instance| session.commit(digest, &self.header, self.request.language, entry, instance))
        {
            Some(Ok(())) => {
                if is_first && !self.request.reset && self.request.resume.id.is_none() {
                    self.notes.push(format!("(Session `{name}` is new.)"));
                }
                return Ok(());
            }
            Some(Err(NotKept::Store(error))) => {
                session.evict();
                return Err(RunError::host(format!(
                    "the script ran, but session `{name}` may not have kept its variables, because its journal could not be written: {error}. Its calls were not undone"
                )));
            }
            Some(Err(NotKept::TooLarge)) => {
                " The script ran, but its results would make the journal outgrow `wasmExec.sessions.maxSize`. Fetch large data outside a session, or send `reset: true`."
            }
            None => "",
        };
        session.roll_back();
        self.notes.push(format!(
            "Session `{name}` was rolled back to before this script. Its calls were not undone.{why}"
        ));
        Ok(())
    }
}
