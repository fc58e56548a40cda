//! The precompiled engines that the build script embedded, and how they get into memory.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use wasmtime::component::Component;
use wasmtime::{Engine, Result};

use crate::script::EngineKind;
use crate::util::{disk, owner};

pub(super) struct Artifact {
    name: &'static str,
    /// Changes whenever the engine or its prelude does, and with them the fuel that a script burns.
    pub identity: &'static str,
    /// Changes whenever the machine code does.
    key: &'static str,
    compressed: &'static [u8],
}

macro_rules! artifact {
    ($name:literal) => {
        Artifact {
            name: $name,
            identity: env!(concat!($name, "_IDENTITY")),
            key: env!(concat!($name, "_KEY")),
            compressed: include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".cwasm.zst")),
        }
    };
}

#[cfg(feature = "javascript")]
pub(super) static QUICKJS: Artifact = artifact!("quickjs");
#[cfg(feature = "python")]
pub(super) static RUSTPYTHON: Artifact = artifact!("rustpython");
#[cfg(test)]
pub(super) static ROGUE: Artifact = artifact!("rogue");

/// `None` if it is not embedded as machine code.
pub(super) fn of(kind: EngineKind) -> Option<&'static Artifact> {
    match kind {
        #[cfg(feature = "javascript")]
        EngineKind::QuickJs => Some(&QUICKJS),
        #[cfg(feature = "python")]
        EngineKind::RustPython => Some(&RUSTPYTHON),
        _ => None,
    }
}

#[expect(unsafe_code, reason = "Wasmtime has no safe way to load precompiled code")]
impl Artifact {
    /// Maps the engine from a file in `folder`, so that instances share its pages and later
    /// processes skip the unpacking. With no usable folder it is unpacked into memory.
    pub fn load(&self, engine: &Engine, folder: Option<&Path>) -> Result<Component> {
        match folder.map(|folder| self.load_file(engine, folder)) {
            Some(Ok(component)) => return Ok(component),
            Some(Err(error)) => tracing::debug!("cannot keep {} in the cache: {error:#}", self.name),
            None => {}
        }
        let native = zstd::decode_all(self.compressed)?;
        // SAFETY: these are the bytes that our build script had Wasmtime produce.
        unsafe { Component::deserialize(engine, native) }
    }

    fn load_file(&self, engine: &Engine, folder: &Path) -> Result<Component> {
        ensure_private(folder)?;
        let path = self.path_in(folder);
        if !is_as_checked(&path) {
            self.check_or_unpack(&path)?;
        }
        // SAFETY: only this user can write to the folder, the name holds the hash of what the file
        // was made from, and it is only ever replaced by a rename, never changed while mapped.
        unsafe { Component::deserialize_file(engine, path) }
    }
}

impl Artifact {
    /// Says so if its file in `folder` was damaged.
    pub fn repair(&self, folder: &Path) -> Option<String> {
        let path = self.path_in(folder);
        if !path.exists() || self.is_unpacked_at(&path) {
            return None;
        }
        Some(match self.check_or_unpack(&path) {
            Ok(()) => format!("the cached engine `{}` was damaged, and has been replaced", path.display()),
            Err(error) => format!("the cached engine `{}` is damaged; delete it ({error})", path.display()),
        })
    }

    fn path_in(&self, folder: &Path) -> PathBuf {
        folder.join(format!("{}-{}.cwasm", self.name, self.key))
    }

    fn check_or_unpack(&self, path: &Path) -> io::Result<()> {
        if !self.is_unpacked_at(path) {
            // Each release leaves its own. Processes that have one mapped keep it until they exit.
            for (age, _, old) in disk::files_by_age(path.parent().unwrap_or(path))? {
                if age > Duration::from_hours(24 * 7) {
                    std::fs::remove_file(old).ok();
                }
            }
            disk::stage(path, |file| zstd::stream::copy_decode(self.compressed, file))?.persist(path)?;
        }
        mark_checked(path);
        Ok(())
    }

    fn is_unpacked_at(&self, path: &Path) -> bool {
        let compare = || {
            let mut expected = zstd::Decoder::with_buffer(self.compressed)?;
            let (mut found, mut pieces) = (File::open(path)?, [Vec::new(), Vec::new()]);
            loop {
                pieces.iter_mut().for_each(Vec::clear);
                expected.by_ref().take(1 << 20).read_to_end(&mut pieces[0])?;
                Read::by_ref(&mut found).take(1 << 20).read_to_end(&mut pieces[1])?;
                if pieces[0] != pieces[1] || pieces[0].is_empty() {
                    return io::Result::Ok(pieces[0] == pieces[1]);
                }
            }
        };
        compare().unwrap_or(false)
    }
}

/// Damaged machine code crashes the process, and reading all of it would take longer than a run.
/// So it is read only when the file has changed, or once a day in case the disk has.
pub(super) fn is_as_checked(path: &Path) -> bool {
    let checked = path.with_extension("checked");
    let is_recent = checked.metadata().is_ok_and(|found| disk::age(&found) < Duration::from_hours(24));
    is_recent
        && stamp(path).is_ok_and(|stamp| std::fs::read_to_string(checked).is_ok_and(|kept| kept == stamp))
}

pub(super) fn mark_checked(path: &Path) {
    // Without the stamp, the next start checks again.
    stamp(path).and_then(|stamp| std::fs::write(path.with_extension("checked"), stamp)).ok();
}

/// Machine code is run only from a folder that nobody else can write to.
pub(super) fn ensure_private(folder: &Path) -> Result<()> {
    disk::create_private_dir(folder)?;
    wasmtime::ensure!(!owner::others_can_write(folder)?, "others can write to `{}`", folder.display());
    Ok(())
}

/// Changes with any write to the file. Unlike the time of modification, that of change cannot be set back.
/// Windows shows only the former.
fn stamp(path: &Path) -> io::Result<String> {
    let found = path.metadata()?;
    #[cfg(unix)]
    let changed = {
        use std::os::unix::fs::MetadataExt;
        (found.ino(), found.ctime(), found.ctime_nsec())
    };
    #[cfg(windows)]
    let changed = (disk::file_id(&File::open(path)?)?, found.modified()?);
    Ok(format!("{} {changed:?}", found.len()))
}
