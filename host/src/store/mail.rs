//! Messages from one replica to another, for a request that lands away from the run that it is meant for.

use std::io;
use std::time::Duration;

use tokio::task::spawn_blocking;

use super::{Area, Bounds, Collection, Put, Store, owner_id};

const BOUNDS: Bounds = Bounds { count: 1000, bytes: 256 << 20, age: Duration::from_mins(15) };
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const MAX_PAUSE: Duration = Duration::from_millis(400);

/// One user's messages. They reach every replica of a shared store, and otherwise stay in this process.
#[derive(Clone)]
pub struct Mail(Collection);

impl Mail {
    pub(crate) fn new(store: &Store) -> Self {
        Self(store.collection(Area::Mail))
    }

    /// False if a message is already waiting at that address.
    pub async fn post(&self, address: &str, message: Vec<u8>) -> io::Result<bool> {
        let (messages, name) = (self.0.clone(), owner_id(address));
        spawn_blocking(move || messages.prune(BOUNDS).and_then(|()| messages.put(&name, &message, Put::New)))
            .await?
    }

    /// Of several who try, one gets it.
    pub async fn take(&self, address: &str) -> io::Result<Option<Vec<u8>>> {
        let (messages, name) = (self.0.clone(), owner_id(address));
        spawn_blocking(move || Ok(messages.get(&name)?.filter(|_| messages.delete(&name).unwrap_or(true))))
            .await?
    }

    /// Waits for a message, for as long as it takes, and takes it.
    pub async fn receive(&self, address: &str) -> Vec<u8> {
        let mut pause = FIRST_PAUSE;
        loop {
            if let Ok(Some(message)) = self.take(address).await {
                return message;
            }
            tokio::time::sleep(pause).await;
            pause = MAX_PAUSE.min(pause * 2);
        }
    }
}
