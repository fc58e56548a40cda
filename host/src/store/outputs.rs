//! Output that was cut from a reply, kept for `mcp.output`. It is a cache.

use std::io;
use std::time::Duration;

use super::{Area, Bounds, Collection, Names, Put, REPLICA_LAG, Store};
use crate::util::disk;

const BOUNDS: Bounds = Bounds { count: 2000, bytes: 64 << 20, age: Duration::from_hours(1) };

/// For output that another replica is still storing.
const MAX_RETRIES: usize = 10;
const OUTAGE_PAUSE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(crate) struct Outputs {
    here: Collection,
    for_replicas: Option<Collection>,
    of_background_runs: Collection,
    is_lasting: bool,
}

impl Outputs {
    pub fn new(store: &Store) -> Self {
        Self {
            here: store.in_memory(Area::Outputs),
            for_replicas: store.is_shared().then(|| store.collection(Area::Outputs)),
            of_background_runs: store.collection(Area::BackgroundOutputs),
            is_lasting: false,
        }
    }

    pub fn lasting(&self) -> Self {
        Self { is_lasting: true, ..self.clone() }
    }

    /// Gives for how long it is kept. Only a background run waits for a shared store.
    pub fn put(&self, handle: &str, json: Vec<u8>) -> &'static str {
        if self.is_lasting
            && disk::blocking(|| keep(&self.of_background_runs, Bounds::LASTING, handle, &json)).is_ok()
        {
            return "week";
        }
        keep(&self.here, BOUNDS, handle, &json).ok();
        if let Some(shared) = self.for_replicas.clone() {
            tokio::spawn(share(self.here.clone(), shared, handle.to_owned()));
        }
        "hour"
    }

    pub fn get(&self, handle: &str) -> io::Result<Option<Vec<u8>>> {
        let read = |place: &Collection, bounds: Bounds| {
            let mut listed = place.list(Names { prefix: handle, limit: Some(1), ..Names::default() })?;
            listed.retain(|item| item.name == handle && item.age <= bounds.age);
            Ok(place.read(listed)?.pop().map(|(_, json)| json))
        };
        let shared = || self.for_replicas.as_ref().and_then(|shared| read(shared, BOUNDS).transpose());
        let a_little_later = || {
            self.for_replicas.as_ref()?;
            (0..MAX_RETRIES).find_map(|_| (std::thread::sleep(REPLICA_LAG), shared()).1)
        };
        let elsewhere = || {
            shared()
                .or_else(|| read(&self.of_background_runs, Bounds::LASTING).transpose())
                .or_else(a_little_later)
        };
        read(&self.here, BOUNDS).transpose().or_else(|| disk::blocking(elsewhere)).transpose()
    }
}

fn keep(place: &Collection, bounds: Bounds, handle: &str, json: &[u8]) -> io::Result<()> {
    place.put(handle, json, Put::Cache).and_then(|_| place.prune(bounds))
}

/// Keeps trying while the shared store is down.
async fn share(here: Collection, shared: Collection, handle: String) {
    let copy = move || here.get(&handle)?.map_or(Ok(()), |json| keep(&shared, BOUNDS, &handle, &json));
    for _ in 0..BOUNDS.age.as_secs() / OUTAGE_PAUSE.as_secs() {
        if !matches!(tokio::task::spawn_blocking(copy.clone()).await, Ok(Err(_))) {
            return;
        }
        tokio::time::sleep(OUTAGE_PAUSE).await;
    }
}
