//! The skills that scripts save into the store: a user's own, or those that replicas share.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use crate::store::{Collection, Names};
use crate::util::disk;
use crate::util::sync::lock;

/// Each file's stamp and bytes, by its name.
pub(super) type Files = HashMap<String, (u128, Arc<[u8]>)>;

pub(super) struct Saved {
    pub place: Collection,
    known: Mutex<Files>,
    is_refreshing: AtomicBool,
}

impl Saved {
    pub fn new(place: Collection) -> Arc<Self> {
        Arc::new(Self { place, known: Mutex::default(), is_refreshing: AtomicBool::default() })
    }

    /// Reads only those that have changed.
    pub fn current(&self) -> io::Result<Files> {
        disk::blocking(|| {
            let (listed, mut files) = (self.place.list(Names::default())?, lock(&self.known).clone());
            files.retain(|name, (stamp, _)| {
                listed.iter().any(|item| (&item.name, item.stamp) == (name, *stamp))
            });
            let changed = listed.into_iter().filter(|item| !files.contains_key(&item.name)).collect();
            files.extend(
                self.place
                    .read(changed)?
                    .into_iter()
                    .map(|(item, bytes)| (item.name, (item.stamp, bytes.into()))),
            );
            lock(&self.known).clone_from(&files);
            Ok(files)
        })
    }

    /// Waits no longer than `patience` for a shared store, and then gives them as of their previous use.
    pub fn recent(self: &Arc<Self>, patience: Duration) -> Files {
        if !self.place.is_shared() {
            return self.current().unwrap_or_default();
        }
        if !self.is_refreshing.swap(true, Ordering::AcqRel) {
            let (saved, (refreshing, refreshed)) = (self.clone(), mpsc::channel::<()>());
            std::thread::spawn(move || {
                saved.current().ok();
                saved.is_refreshing.store(false, Ordering::Release);
                drop(refreshing);
            });
            disk::blocking(|| refreshed.recv_timeout(patience).ok());
        }
        lock(&self.known).clone()
    }
}
