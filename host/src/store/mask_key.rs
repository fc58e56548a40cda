//! The key behind mask tokens. Without it, nobody can test a guess against a token.

use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use serde::{Deserialize, Serialize};

use crate::store::Home;
use crate::util::disk;

const VERSION: u32 = 1;

pub(crate) type Key = [u8; 32];

#[derive(Serialize, Deserialize)]
struct KeyFile {
    version: u32,
    #[serde(default)]
    key: String,
}

pub(crate) fn load_or_create(home: Option<&Home>) -> anyhow::Result<Key> {
    let Some(home) = home else { return generate() };
    let path = home.data.join("mask-key.json");
    if !path.exists() {
        create(&path).with_context(|| {
            format!("cannot create `{}`; set WASM_EXEC_HOME to a writable folder", path.display())
        })?;
    }
    read(&path).with_context(|| {
        format!(
            "cannot use the mask key `{}`; deleting it makes a new one, and changes every token",
            path.display()
        )
    })
}

fn generate() -> anyhow::Result<Key> {
    let mut key = Key::default();
    getrandom::fill(&mut key).map_err(|error| anyhow!("the system gave no random bytes: {error}"))?;
    Ok(key)
}

fn create(path: &Path) -> anyhow::Result<()> {
    let contents = serde_json::to_vec(&KeyFile { version: VERSION, key: hex::encode(generate()?) })?;
    match disk::stage(path, |file| file.write_all(&contents))?.persist_noclobber(path) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error.into()),
        // Where two processes race, both read the winner's key.
        _ => Ok(()),
    }
}

fn read(path: &Path) -> anyhow::Result<Key> {
    let file: KeyFile = serde_json::from_slice(&std::fs::read(path)?)?;
    ensure!(file.version == VERSION, "it has version {}, and this wasm-exec reads {VERSION}", file.version);
    let mut key = Key::default();
    hex::decode_to_slice(file.key, &mut key)?;
    Ok(key)
}
