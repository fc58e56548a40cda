//! A case as it is stored: `NAME.case.json`, with its script and its trace beside it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::Value;
use wasm_exec::{Language, LimitSettings, Request};

use super::expect::Expectations;
use super::recording::Declarations;
use super::writes::Writes;
use crate::util::document::{self, Document};
use crate::util::text;

const VERSION: u64 = 1;
pub(super) const CASE_SUFFIX: &str = ".case.json";
pub(super) const TRACE_SUFFIX: &str = ".trace.jsonl";
const ANSWERS_SUFFIX: &str = ".answers.jsonl";

/// A case that has been found and not yet read.
#[derive(Clone)]
pub(crate) struct CaseFile {
    /// Its path within the suite, without the suffix and with `/` on every platform.
    pub name: String,
    path: PathBuf,
}

pub(super) struct Case {
    file: CaseFile,
    stored: Stored,
    /// It need not exist.
    pub trace: PathBuf,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Stored {
    #[serde(rename = "description")]
    _description: Option<String>,
    script: Option<PathBuf>,
    input: Option<Value>,
    trace: Option<PathBuf>,
    seed: Option<u64>,
    now: Option<jiff::Timestamp>,
    #[serde(default)]
    limits: LimitSettings,
    #[serde(default)]
    read_only_tools: Vec<String>,
    #[serde(default)]
    independent_servers: Vec<String>,
    checker: Option<PathBuf>,
    #[serde(default)]
    expect: Expectations,
}

/// In order, each with its path within the folder, which has `/` on every platform.
pub(super) fn files_under(folder: &Path) -> anyhow::Result<Vec<(String, PathBuf)>> {
    ensure!(folder.is_dir(), "`{}` is not a folder", folder.display());
    let walk = walkdir::WalkDir::new(folder).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
    let mut files = Vec::new();
    for entry in walk.filter_entry(|entry| is_wanted(entry.file_name())) {
        let path = entry.with_context(|| format!("cannot list `{}`", folder.display()))?.into_path();
        if !path.is_dir() {
            files.push((
                path.strip_prefix(folder)?.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"),
                path,
            ));
        }
    }
    Ok(files)
}

/// Hidden names include the `._` copies that macOS leaves in archives.
pub(super) fn is_wanted(name: &OsStr) -> bool {
    !name.as_encoded_bytes().starts_with(b".") && name != "node_modules" && name != "__pycache__"
}

/// Every case under `folder`, by name.
pub(crate) fn find(folder: &Path) -> anyhow::Result<Vec<CaseFile>> {
    let mut cases = Vec::new();
    for (relative, path) in files_under(folder)? {
        if relative.to_ascii_lowercase().ends_with(CASE_SUFFIX) {
            cases.push(CaseFile { name: relative[..relative.len() - CASE_SUFFIX.len()].to_owned(), path });
        }
    }
    ensure!(
        !cases.is_empty(),
        "`{}` holds no case; a case is a file named `NAME{CASE_SUFFIX}`",
        folder.display()
    );
    cases.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(cases)
}

/// A script with the name of its file.
pub(super) fn read_script(path: &Path) -> anyhow::Result<Request> {
    let language = Language::of_file(path)
        .with_context(|| format!("the script `{}` must end in `.ts`, `.js` or `.py`", path.display()))?;
    // A checkout on Windows must run the same script as the one that was recorded.
    let code = text::read_file(path)?.replace("\r\n", "\n");
    Ok(Request::new(language, code).file_name(file_name(path)).no_follow_up())
}

pub(super) fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().display().to_string()
}

impl Case {
    pub fn expect(&self) -> &Expectations {
        &self.stored.expect
    }

    pub fn input(&self) -> Option<&Value> {
        self.stored.input.as_ref()
    }

    pub fn declarations(&self) -> Declarations {
        Declarations {
            read_only_tools: self.stored.read_only_tools.clone(),
            independent_servers: self.stored.independent_servers.as_slice().into(),
        }
    }

    pub fn checker(&self) -> Option<PathBuf> {
        self.stored.checker.as_ref().map(|checker| self.file.path.with_file_name(checker))
    }

    /// Where the answers that its trace lacked are kept.
    pub fn answers(&self) -> PathBuf {
        self.file.sibling(ANSWERS_SUFFIX)
    }

    /// Whether it names its trace, and so must not run without it.
    pub fn needs_trace(&self) -> bool {
        self.stored.trace.is_some()
    }

    pub fn script(&self) -> anyhow::Result<PathBuf> {
        match &self.stored.script {
            Some(script) => Ok(self.file.path.with_file_name(script)),
            None => self.file.script_of_the_same_name(),
        }
    }

    /// With the case's input, seed, time and limits.
    pub fn set_up(&self, script: Request) -> anyhow::Result<Request> {
        let Stored { input, seed, now, limits, .. } = &self.stored;
        let mut request = script.limits(*limits);
        if let Some(input) = input {
            request = request.input(input.clone());
        }
        if let Some(seed) = seed {
            request = request.seed(*seed);
        }
        Ok(if let Some(now) = now { request.now((*now).try_into()?) } else { request })
    }

    pub fn writes(&self) -> Writes {
        match (&self.expect().writes, self.checker()) {
            (Some(expected), _) => Writes::Expected(expected.clone()),
            (None, Some(_)) => Writes::Any,
            (None, None) => Writes::AsRecorded,
        }
    }

    /// Whether it says anything of what counts as a write, or of which are right.
    pub fn speaks_of_writes(&self) -> bool {
        self.expect().writes.is_some() || self.checker().is_some() || !self.stored.read_only_tools.is_empty()
    }

    pub fn name(&self) -> &str {
        &self.file.name
    }

    pub fn has_trace_of_its_name(&self) -> bool {
        self.trace == self.file.sibling(TRACE_SUFFIX)
    }
}

impl CaseFile {
    /// `None` if the name is not a case's.
    pub(super) fn at(path: &Path) -> Option<Self> {
        Some(Self { name: file_name(path).strip_suffix(CASE_SUFFIX)?.to_owned(), path: path.to_owned() })
    }

    pub(super) fn read(&self) -> anyhow::Result<Case> {
        let stored = self.parse()?;
        let trace = stored
            .trace
            .as_ref()
            .map_or_else(|| self.sibling(TRACE_SUFFIX), |trace| self.path.with_file_name(trace));
        Ok(Case { file: self.clone(), stored, trace })
    }

    fn parse(&self) -> anyhow::Result<Stored> {
        let at = |position, message: String| anyhow!(document::locate(Some(&self.path), position, message));
        let Document { mut root, repeats } = Document::parse(&document::read(&self.path)?, None)
            .map_err(|error| at(Some(error.position), error.message))?;
        if let Some(repeat) = repeats.first() {
            bail!(at(Some(repeat.position), format!("`{}` is set twice; keep one", repeat.path.join("."))));
        }
        // The input goes to the script as it is written: Python tells `2.0` from `2`.
        root.iter_mut()
            .filter(|(key, _)| *key != "input")
            .for_each(|(_, value)| document::simplify_numbers(value));
        match root.shift_remove("version") {
            Some(version) if version == VERSION => {}
            Some(version) if version.as_u64() > Some(VERSION) => {
                bail!(at(
                    None,
                    format!("it has version {version}, and this wasm-exec reads {VERSION}; upgrade it")
                ))
            }
            _ => bail!(at(None, format!("a case needs `\"version\": {VERSION}`, as a number"))),
        }
        serde_path_to_error::deserialize(Value::Object(root))
            .map_err(|error| anyhow!(at(None, format!("`{}`: {}", error.path(), error.inner()))))
    }

    fn script_of_the_same_name(&self) -> anyhow::Result<PathBuf> {
        let candidates = [".ts", ".js", ".py", ".mts", ".mjs"].map(|extension| self.sibling(extension));
        match candidates.iter().filter(|path| path.is_file()).collect::<Vec<_>>()[..] {
            [script] => Ok(script.clone()),
            [] => {
                bail!("there is no `{}`, `.js` or `.py`; add one, or set `script`", candidates[0].display())
            }
            [first, second, ..] => {
                bail!("both `{}` and `{}` exist; choose one with `script`", first.display(), second.display())
            }
        }
    }

    fn sibling(&self, suffix: &str) -> PathBuf {
        let stem = self.name.rsplit('/').next().unwrap_or(&self.name);
        self.path.with_file_name(format!("{stem}{suffix}"))
    }
}
