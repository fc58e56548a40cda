//! The lock beside a config, and the installed packages that it pins.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{Home, versioned};
use crate::script::{PackageSet, Registry};
use crate::util::{disk, document};

const VERSION: u64 = 1;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Lock {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    python: Option<Locked>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    npm: Option<Locked>,
}

/// One registry's packages.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Locked {
    /// What the config asked for.
    pub specs: Vec<String>,
    /// Some package needs one that only CPython has.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_cpython: bool,
    pub packages: Vec<Package>,
    /// npm's own lock, from which it lays out the same folders again.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub tree: Value,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Package {
    pub name: String,
    pub version: String,
    /// The config names it. The others are dependencies.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub direct: bool,
    /// The names that a script imports it by.
    pub modules: Vec<String>,
    /// See [`hash_files`].
    pub sha256: String,
}

#[derive(Serialize)]
struct Versioned<'a, T> {
    version: u64,
    #[serde(flatten)]
    contents: &'a T,
}

/// By path below `/packages`.
pub(crate) type Files = BTreeMap<String, Vec<u8>>;

/// Depends on neither the installer nor the kind of archive that the files came in.
pub(crate) fn hash_files(files: &Files) -> String {
    let add = |hasher: Sha256, (path, data): (&String, &Vec<u8>)| {
        hasher.chain_update(format!("{path}\0{}\0", data.len())).chain_update(data)
    };
    hex::encode(files.iter().fold(Sha256::new(), add).finalize())
}

impl Lock {
    pub fn path_beside(config: &Path) -> PathBuf {
        config.with_extension("packages.lock")
    }

    /// Empty if there is no such file.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        if !path.exists() {
            return Ok(Self::default());
        }
        let damaged = "it is damaged; restore it, or delete it and run `wasm-exec packages sync`";
        versioned::parse(document::read(path)?.as_bytes(), VERSION, damaged)
            .with_context(|| format!("cannot use `{}`", path.display()))
    }

    pub fn to_text(&self) -> serde_json::Result<String> {
        Ok(serde_json::to_string_pretty(&Versioned { version: VERSION, contents: self })? + "\n")
    }

    pub fn of(&self, registry: Registry) -> Option<&Locked> {
        match registry {
            Registry::Python => self.python.as_ref(),
            Registry::Npm => self.npm.as_ref(),
        }
    }

    pub fn set(&mut self, registry: Registry, locked: Option<Locked>) {
        match registry {
            Registry::Python => self.python = locked,
            Registry::Npm => self.npm = locked,
        }
    }
}

impl Locked {
    /// `None` if the engine has all that was asked for.
    pub fn set(&self) -> Option<PackageSet> {
        if self.packages.is_empty() {
            return None;
        }
        let mut hasher = Sha256::new();
        for Package { name, version, direct, modules, sha256 } in &self.packages {
            hasher.update(format!("{name} {version} {direct} {} {sha256}\n", modules.join(",")));
        }
        let versions = self.packages.iter().map(|package| format!("{} {}", package.name, package.version));
        Some(PackageSet { digest: hex::encode(&hasher.finalize()[..16]), versions: versions.collect() })
    }
}

/// The files of one [`PackageSet`]. They stay when a config moves on, since its traces name them.
pub(crate) struct Installed(PathBuf);

impl Installed {
    /// `None` for a digest that is none of ours, as in an edited trace.
    pub fn locate(home: &Home, set: &PackageSet) -> Option<Self> {
        let digest = hex::decode(&set.digest).ok().filter(|digest| digest.len() == 16)?;
        Some(Self(home.data.join("packages").join(hex::encode(digest))))
    }

    pub fn exists(&self) -> bool {
        self.list_path().exists() && self.archive_path().exists()
    }

    pub fn packages(&self) -> anyhow::Result<Vec<Package>> {
        let locked: Locked =
            versioned::parse(&std::fs::read(self.list_path())?, VERSION, "its list is damaged")?;
        Ok(locked.packages)
    }

    /// A tar archive.
    pub fn files(&self) -> io::Result<impl io::Read> {
        zstd::Decoder::new(File::open(self.archive_path())?)
    }

    pub fn save(&self, packages: &[Package], files: &Files) -> io::Result<()> {
        let compress = |file: &mut File| {
            let mut encoder = zstd::Encoder::new(file, 3)?;
            encoder.include_checksum(true)?;
            write_tar(&mut encoder, files)?;
            encoder.finish().map(drop)
        };
        disk::stage(&self.archive_path(), compress)?.persist(self.archive_path())?;
        let contents = &Locked { packages: packages.to_vec(), ..Locked::default() };
        disk::write_atomically(
            &self.list_path(),
            &serde_json::to_vec(&Versioned { version: VERSION, contents })?,
        )
    }

    pub fn delete(&self) -> io::Result<()> {
        std::fs::remove_file(self.list_path())?;
        std::fs::remove_file(self.archive_path())
    }

    fn list_path(&self) -> PathBuf {
        self.0.with_extension("json")
    }

    fn archive_path(&self) -> PathBuf {
        self.0.with_extension("tar.zst")
    }
}

pub(crate) fn write_tar(output: impl io::Write, files: &Files) -> io::Result<()> {
    let mut archive = tar::Builder::new(output);
    for (path, data) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(data.len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, path, data.as_slice())?;
    }
    archive.into_inner()?.flush()
}
