//! The token of `serve --http` when none is given. The file holds nothing else, so `$(cat …)` works.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use crate::store::Home;
use crate::util::{disk, owner};

/// The format's version. It also lets a scanner for secrets know a token.
const PREFIX: &str = "wx1_";
const RANDOM_BYTES: usize = 32;

/// The token, and the file that keeps it. Where no file can be written, the token is a new one.
pub(crate) fn load_or_create(home: Option<&Home>) -> anyhow::Result<(String, Option<PathBuf>)> {
    let token = format!("{PREFIX}{}", hex::encode(disk::random_bytes::<RANDOM_BYTES>()));
    let Some(path) = home.map(|home| home.data.join("http-token")) else { return Ok((token, None)) };
    if !path.exists() {
        let staged = disk::stage(&path, |file| writeln!(file, "{token}"));
        match staged.and_then(|staged| staged.persist_noclobber(&path)) {
            // Where two processes race, both read the winner's token.
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Ok((token, None)),
            _ => {}
        }
    }
    let token = read(&path).with_context(|| {
        format!("cannot use the token in `{}`; deleting it makes a new one", path.display())
    })?;
    Ok((token, Some(path)))
}

fn read(path: &Path) -> anyhow::Result<String> {
    ensure!(!owner::others_can_use(path)?, "other users can read or change it");
    let token = std::fs::read_to_string(path)?.trim().to_owned();
    let random = token.strip_prefix(PREFIX).and_then(|digits| hex::decode(digits).ok());
    ensure!(
        random.is_some_and(|bytes| bytes.len() == RANDOM_BYTES),
        "it is damaged, or a newer wasm-exec wrote it"
    );
    Ok(token)
}
