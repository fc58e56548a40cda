//! Output that was cut from a reply, kept for `mcp.output`. It is a cache.

use std::io;
use std::time::Duration;

use super::{Area, Bounds, Collection, Names, Put, REPLICA_LAG, Store};
use crate::util::disk;

const BOUNDS: Bounds = Bounds { count: 2000, bytes: 64 << 20, age: Duration::from_hours(1) };

pub(crate) struct Outputs {
    here: Collection,
    for_replicas: Option<Collection>,
}

impl Outputs {
    pub fn new(store: &Store) -> Self {
        Self {
            here: store.in_memory(Area::Outputs),
            for_replicas: store.is_shared().then(|| store.collection(Area::Outputs)),
        }
    }

    /// Does not wait for a shared store.
    pub fn put(&self, handle: &str, json: Vec<u8>) {
        let keep = |place: &Collection, handle: &str, json: &[u8]| {
            place.put(handle, json, Put::Cache).and_then(|_| place.prune(BOUNDS))
        };
        keep(&self.here, handle, &json).ok();
        if let Some(shared) = self.for_replicas.clone() {
            let handle = handle.to_owned();
            tokio::task::spawn_blocking(move || keep(&shared, &handle, &json));
        }
    }

    pub fn get(&self, handle: &str) -> io::Result<Option<Vec<u8>>> {
        let read = |place: &Collection| {
            let mut listed = place.list(Names { prefix: handle, limit: Some(1), ..Names::default() })?;
            listed.retain(|item| item.name == handle && item.age <= BOUNDS.age);
            Ok(place.read(listed)?.pop().map(|(_, json)| json))
        };
        match (read(&self.here)?, &self.for_replicas) {
            (None, Some(shared)) => disk::blocking(|| match read(shared)? {
                None => {
                    std::thread::sleep(REPLICA_LAG);
                    read(shared)
                }
                found => Ok(found),
            }),
            (found, _) => Ok(found),
        }
    }
}
