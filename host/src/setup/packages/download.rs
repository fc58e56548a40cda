//! What is common to the installers: their scratch folder, running them, and reading what they leave.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, ensure};
use serde_json::Value;
use tokio::process::Command;

use crate::packages::spec::name_of;
use crate::sandbox::{OnProgress, Progress};
use crate::script::Registry;
use crate::store::packages::{Files, Locked, Package, hash_files};
use crate::util::program::{self, Family};
use crate::util::text::clip;

/// They are held in memory while they are hashed.
const MAX_BYTES: u64 = 1 << 30;
const MAX_SHOWN_LINES: usize = 20;

pub(super) struct Job<'a> {
    pub specs: &'a [String],
    /// The packages that `specs` name.
    pub names: Vec<String>,
    /// The installers' own settings may lie beside the config.
    pub config_folder: &'a Path,
    scratch: tempfile::TempDir,
    on_progress: &'a OnProgress,
}

#[derive(Default)]
pub(super) struct Download {
    pub packages: Vec<Downloaded>,
    pub needs_cpython: bool,
    pub tree: Value,
    read_bytes: u64,
}

#[derive(Default)]
pub(super) struct Downloaded {
    pub name: String,
    pub version: String,
    pub direct: bool,
    pub modules: Vec<String>,
    pub files: Files,
    /// The paths of its machine code, which is left out of `files`.
    pub native: Vec<String>,
}

pub(super) fn installer(name: &str) -> Command {
    program::command(name, std::env::var_os("PATH").as_deref(), None)
}

impl<'a> Job<'a> {
    pub fn new(
        registry: Registry,
        specs: &'a [String],
        config: &'a Path,
        on_progress: &'a OnProgress,
    ) -> anyhow::Result<Self> {
        let names = specs.iter().map(|spec| name_of(registry, spec)).collect::<Result<_, _>>()?;
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        let config_folder =
            config.ancestors().skip(1).find(|folder| folder.is_dir()).unwrap_or(Path::new("."));
        Ok(Self { specs, names, config_folder, scratch, on_progress })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// False if there is no such program.
    pub async fn run(&self, installer: &str, command: &mut Command) -> anyhow::Result<bool> {
        let report = |done| (self.on_progress)(Progress { task: "Downloading packages", done, total: 1 });
        let child = command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn();
        let child = match child {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
            child => child.with_context(|| format!("cannot start {installer}"))?,
        };
        let _family = Family::of(&child)?;
        report(0);
        let output = child.wait_with_output().await;
        report(1);
        let output = output?;
        let said = String::from_utf8_lossy(&output.stderr);
        let lines: Vec<_> =
            said.lines().filter(|line| !line.trim().is_empty()).map(|line| clip(line, 500)).collect();
        let last_lines = &lines[lines.len().saturating_sub(MAX_SHOWN_LINES)..];
        ensure!(output.status.success(), "{installer} failed:\n{}", last_lines.join("\n"));
        Ok(true)
    }
}

impl Download {
    /// Adds a file below `root` to the last package. A link is left out: it could lead anywhere on the host.
    pub fn read(&mut self, root: &Path, path: &str) -> anyhow::Result<()> {
        let (file, package) = (root.join(path), self.packages.last_mut().context("a file has no package")?);
        let found = file.symlink_metadata().with_context(|| format!("{} lacks `{path}`", package.name))?;
        let name = path.rsplit('/').next().unwrap_or(path);
        if [".so", ".pyd", ".dll", ".dylib", ".node", ".exe"].iter().any(|end| name.ends_with(end))
            || name.contains(".so.")
        {
            package.native.push(path.to_owned());
        } else if found.is_file() {
            self.read_bytes += found.len();
            ensure!(self.read_bytes <= MAX_BYTES, "the packages are larger than 1 GiB together; add fewer");
            package.files.insert(path.to_owned(), std::fs::read(file)?);
        }
        Ok(())
    }

    pub fn lock(&self, specs: &[String]) -> Locked {
        let pin = |package: &Downloaded| Package {
            name: package.name.clone(),
            version: package.version.clone(),
            direct: package.direct,
            modules: package.modules.clone(),
            sha256: hash_files(&package.files),
        };
        let packages = self.packages.iter().map(pin).collect();
        Locked { specs: specs.to_vec(), needs_cpython: self.needs_cpython, packages, tree: self.tree.clone() }
    }

    pub fn files(&self) -> Files {
        self.packages.iter().flat_map(|package| package.files.clone()).collect()
    }
}
