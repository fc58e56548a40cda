//! The packages that come with the engine, which `build.rs` packs. The snapshot holds them as bytecode.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::OnceLock;

use rquickjs::{Ctx, Result};

use super::code::Code;
use crate::convert::OrThrow;

const ARCHIVE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/bundled.deflate"));

/// Only the loader sees this folder.
const ROOT: &str = "/bundled";

enum File {
    Json(String),
    Bytecode(Vec<u8>),
}

static FILES: OnceLock<BTreeMap<String, File>> = OnceLock::new();

pub(super) fn compile_all(ctx: &Ctx<'_>) -> Result<()> {
    let mut archive = String::new();
    flate2::bufread::DeflateDecoder::new(ARCHIVE).read_to_string(&mut archive).or_throw(ctx)?;
    let mut files = BTreeMap::new();
    let mut fields = archive.split('\0');
    while let (Some(path), Some(text)) = (fields.next(), fields.next()) {
        let path = format!("{ROOT}/node_modules/{path}");
        let file = if path.ends_with(".json") {
            File::Json(text.to_owned())
        } else {
            File::Bytecode(Code::compile_as(ctx, &path, text, path.ends_with(".mjs"))?.into_bytes(false)?)
        };
        files.insert(path, file);
    }
    FILES.get_or_init(|| files);
    Ok(())
}

pub(super) fn bytecode(path: &str) -> Option<&'static [u8]> {
    match FILES.get()?.get(path)? {
        File::Bytecode(bytes) => Some(bytes),
        File::Json(_) => None,
    }
}

pub(super) fn json(path: &str) -> Option<&'static str> {
    match FILES.get()?.get(path)? {
        File::Json(text) => Some(text),
        File::Bytecode(_) => None,
    }
}

/// Gives nothing for a path that names neither a file nor a folder.
pub(super) fn is_folder(path: &str) -> Option<bool> {
    let files = FILES.get()?;
    if files.contains_key(path) {
        return Some(false);
    }
    let prefix = format!("{}/", path.trim_end_matches('/'));
    let (first, _) = files.range(prefix.clone()..).next()?;
    first.starts_with(&prefix).then_some(true)
}
