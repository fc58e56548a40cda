//! The key behind mask tokens. Without it, nobody can test a guess against a token.

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use super::{Area, Put, Store};
use crate::util::disk;

pub(crate) const NAME: &str = "mask-key.json";
const VERSION: u32 = 1;

pub(crate) type Key = [u8; 32];

#[derive(Serialize, Deserialize)]
struct KeyFile {
    version: u32,
    #[serde(default)]
    key: String,
}

/// There is one for all users. Blocks.
pub(super) fn load_or_create(store: &Store) -> anyhow::Result<Key> {
    let keys = store.of("").collection(Area::Keys);
    let place = keys.locate(NAME);
    let load = || {
        if let Some(stored) = keys.get(NAME)? {
            return Ok(stored);
        }
        let new = KeyFile { version: VERSION, key: hex::encode(disk::random_bytes::<32>()) };
        // Where two processes race, both read the winner's key.
        keys.put(NAME, &serde_json::to_vec(&new)?, Put::New)?;
        anyhow::Ok(keys.get(NAME)?.unwrap_or_default())
    };
    let hint = if keys.is_shared() { "" } else { "; set WASM_EXEC_HOME to a writable folder" };
    let stored = load().with_context(|| format!("cannot read or create `{place}`{hint}"))?;
    parse(&stored).with_context(|| {
        format!("cannot use the mask key `{place}`; deleting it makes a new one, and changes every token")
    })
}

fn parse(stored: &[u8]) -> anyhow::Result<Key> {
    let file: KeyFile = serde_json::from_slice(stored)?;
    ensure!(file.version == VERSION, "it has version {}, and this wasm-exec reads {VERSION}", file.version);
    let mut key = Key::default();
    hex::decode_to_slice(file.key, &mut key)?;
    Ok(key)
}
