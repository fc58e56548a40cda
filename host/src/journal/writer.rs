//! Where a run's events go: a trace file, a bounded copy in memory, or both.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::outline::abridge;
use crate::report::RunError;
use crate::store::trace::Event;
use crate::util::sync::lock;
use crate::util::units::{self, MIB};
use crate::util::{disk, owner};

/// A script can make events for as long as it runs. This keeps it from filling the disk with them.
const MAX_FILE_BYTES: usize = 1024 * MIB;

#[derive(Clone, Default)]
pub(crate) struct Journal(Arc<Mutex<Sinks>>);

#[derive(Default)]
struct Sinks {
    file: Option<TraceFile>,
    /// Dropped for good once it would pass `max_copy_bytes`.
    copy: Option<String>,
    max_copy_bytes: usize,
    /// Takes the place of a copy that is dropped, if `wants_outline`. It may grow as much again.
    outline: Option<String>,
    wants_outline: bool,
    failure: Option<RunError>,
}

struct TraceFile {
    file: File,
    path: PathBuf,
    written_bytes: usize,
}

impl Journal {
    /// `earlier` is the file's first lines: its header, and the session's earlier scripts.
    pub fn new(
        path: Option<&Path>,
        earlier: &[Arc<str>],
        max_copy_bytes: Option<usize>,
    ) -> Result<Self, RunError> {
        let file = path.map(|path| {
            disk::blocking(|| TraceFile::create(path, earlier)).map_err(|error| cannot_write(path, &error))
        });
        Ok(Self(Arc::new(Mutex::new(Sinks {
            file: file.transpose()?,
            copy: max_copy_bytes.map(|_| String::new()),
            max_copy_bytes: max_copy_bytes.unwrap_or(0),
            ..Sinks::default()
        }))))
    }

    /// `event` is called only if something still takes events.
    pub fn write(&self, event: impl FnOnce() -> Event) {
        let sinks = &mut *lock(&self.0);
        if sinks.file.is_none() && sinks.copy.is_none() && sinks.outline.is_none() {
            return;
        }
        let event = event();
        let line = event.to_line();
        if let Some(trace) = &mut sinks.file {
            let mut written = disk::blocking(|| trace.file.write_all(line.as_bytes()));
            trace.written_bytes += line.len();
            if trace.written_bytes > MAX_FILE_BYTES && !matches!(event, Event::End(_) | Event::Tools(_)) {
                written =
                    Err(io::Error::other(format!("it has grown past {}", units::show_size(MAX_FILE_BYTES))));
            }
            if let Err(error) = written {
                sinks.failure = Some(cannot_write(&trace.path, &error));
                sinks.file = None;
            }
        }
        match &mut sinks.copy {
            _ if matches!(event, Event::Tools(_)) => {}
            Some(copy) if copy.len() + line.len() <= sinks.max_copy_bytes => copy.push_str(&line),
            _ => sinks.add_to_outline(event),
        }
    }

    pub fn keep_an_outline(&self) {
        lock(&self.0).wants_outline = true;
    }

    pub fn has_file(&self) -> bool {
        lock(&self.0).file.is_some()
    }

    /// A run that was asked to be recorded does not go on unrecorded.
    pub fn check(&self) -> Result<(), RunError> {
        lock(&self.0).failure.clone().map_or(Ok(()), Err)
    }

    pub fn held_bytes(&self) -> usize {
        lock(&self.0).so_far().map_or(0, String::len)
    }

    /// For a run that is paused, whose outstanding calls have not really been given up.
    pub fn drop_last_abandons(&self) {
        if let Some(copy) = &mut lock(&self.0).copy {
            let is_abandon = |line: &&str| line.starts_with(r#"{"event":"abandon""#);
            copy.truncate(
                copy.len()
                    - copy.split_inclusive('\n').rev().take_while(is_abandon).map(str::len).sum::<usize>(),
            );
        }
    }

    /// The copy, or else its outline.
    pub fn so_far(&self) -> Option<String> {
        lock(&self.0).so_far().cloned()
    }

    pub fn take_copy(&self) -> Option<Arc<str>> {
        lock(&self.0).copy.take().map(Into::into)
    }
}

impl Sinks {
    fn so_far(&self) -> Option<&String> {
        self.copy.as_ref().or(self.outline.as_ref())
    }

    fn add_to_outline(&mut self, event: Event) {
        let kept = self.copy.take().or(self.outline.take());
        self.outline = kept.filter(|kept| self.wants_outline && kept.len() / 2 < self.max_copy_bytes);
        if let Some(outline) = &mut self.outline {
            outline.extend(abridge(event).as_ref().map(Event::to_line));
        }
    }
}

impl Event {
    pub fn to_line(&self) -> String {
        serde_json::to_string(self).expect("events have only string keys") + "\n"
    }
}

impl TraceFile {
    /// Unbuffered, so that a crash leaves every event up to the last.
    fn create(path: &Path, earlier: &[Arc<str>]) -> io::Result<Self> {
        disk::create_private_dir(path.parent().unwrap_or(Path::new("")))?;
        let mut file = disk::private_file().write(true).create(true).truncate(true).open(path)?;
        // A file that was already there keeps its mode unless told otherwise.
        if path.is_file() {
            owner::make_private(path)?;
        }
        // Tells a dashboard that the run is still going. On Windows it would keep the dashboard out.
        if cfg!(unix) {
            file.try_lock().ok();
        }
        earlier.iter().try_for_each(|part| file.write_all(part.as_bytes()))?;
        Ok(Self { file, path: path.to_owned(), written_bytes: earlier.iter().map(|part| part.len()).sum() })
    }
}

fn cannot_write(path: &Path, error: &io::Error) -> RunError {
    RunError::host(format!("cannot write the trace `{}`: {error}", path.display()))
}
