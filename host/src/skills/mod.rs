//! Skills: modules that scripts save and import, kept as plain files that people can edit too.
//!
//! A file's first comment is its description. One that we wrote ends with a line holding the format
//! version and a hash of the rest, by which we know that nobody has changed it since.

mod saved;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use sha2::{Digest, Sha256};

use self::saved::{Files, Saved};
use crate::config::Settings;
use crate::discovery::fold_name;
use crate::script::Language;
use crate::store::{Area, Home, Put, Store};
use crate::tool::{Failure, FailureKind, Tool};
use crate::util::text::{self, clip};
use crate::util::{disk, units};

/// For the skills that another replica has saved.
const SEARCH_PATIENCE: Duration = Duration::from_millis(250);

/// Skills appear in searches, policies and the audit log as a server of this name.
pub(crate) const SERVER: &str = "skills";
pub(crate) const SAVE: &str = "save";

const SEAL: &str = "wasm-exec skill v1";
const MAX_SKILLS: usize = 500;
const MAX_SKILL_BYTES: usize = 256 * 1024;

/// The modules that scripts have saved, or that people have put beside them.
pub struct Skills {
    /// Where they are kept, if anywhere.
    pub folder: Option<PathBuf>,
    /// Where scripts save theirs, if not in that folder.
    saved: Option<Arc<Saved>>,
}

/// One module.
#[non_exhaustive]
pub struct Skill {
    /// What scripts import it as.
    pub name: String,
    /// What it is written in.
    pub language: Language,
    /// Its file, or just that file's name if it is in the store.
    pub path: PathBuf,
    stored: Option<Arc<[u8]>>,
}

impl Skills {
    pub(crate) fn locate(settings: &Settings, home: Option<&Home>, store: &Store) -> Self {
        let home = if settings.ignores_user_skills { None } else { home };
        let saved = (store.is_shared() || !store.owner().is_empty())
            .then(|| Saved::new(store.collection(Area::Skills)));
        saved.iter().for_each(|saved| drop(saved.recent(Duration::ZERO)));
        Self { folder: settings.skills.clone().or_else(|| Some(home?.config.join("skills"))), saved }
    }

    /// By name.
    pub fn list(&self) -> Result<Vec<Skill>, Failure> {
        let saved = self.saved.as_ref().map(|saved| saved.current()).transpose();
        Ok(self.with(saved.map_err(|error| {
            Failure::new(FailureKind::Unavailable, format!("the saved skills cannot be read: {error}"))
        })?))
    }

    /// Of two with one name, the saved one comes first.
    fn with(&self, saved: Option<Files>) -> Vec<Skill> {
        let entries = self.folder.iter().flat_map(std::fs::read_dir).flatten().flatten();
        let in_folder =
            entries.map(|entry| entry.path()).filter(|path| path.is_file()).map(|path| (path, None));
        let saved = saved.into_iter().flatten().map(|(name, (_, bytes))| (PathBuf::from(name), Some(bytes)));
        let skill = |(path, stored): (PathBuf, _)| {
            let name = path.file_stem()?.to_str().filter(|name| is_valid_name(name))?.to_owned();
            Some(Skill { name, language: Language::of_file(&path)?, path, stored })
        };
        let mut skills: Vec<Skill> = saved.chain(in_folder).filter_map(skill).collect();
        skills.sort_by_cached_key(|skill| (skill.name.clone(), skill.stored.is_none(), skill.path.clone()));
        skills
    }

    /// Deletes one that [`list`](Self::list) gave.
    pub fn remove(&self, skill: &Skill) -> std::io::Result<()> {
        match self.saved.as_ref().filter(|_| skill.stored.is_some()) {
            Some(saved) => saved.place.delete(&skill.path.to_string_lossy()).map(drop),
            None => std::fs::remove_file(&skill.path),
        }
    }

    /// Copies those that scripts saved in the folder into the store, and gives how many were new there.
    pub(crate) fn import_saved(&self) -> std::io::Result<usize> {
        let Some(saved) = &self.saved else { return Ok(0) };
        let copy = |skill: Skill| {
            let name = skill.path.file_name().unwrap_or_default().to_string_lossy();
            saved.place.put(&name, &std::fs::read(&skill.path)?, Put::New).map(usize::from)
        };
        self.with(None).into_iter().filter(Skill::is_as_saved).map(copy).sum()
    }

    /// For the search index.
    pub(crate) fn as_tools(&self) -> Arc<[Arc<Tool>]> {
        let mut skills = self.with(self.saved.as_ref().map(|saved| saved.recent(SEARCH_PATIENCE)));
        skills.dedup_by(|one, other| one.name == other.name);
        let tool = |skill: Skill| {
            Tool::new(&skill.name, format!("{} ({} skill)", skill.description(), skill.language), json!({}))
        };
        skills.into_iter().map(tool).map(Arc::new).collect()
    }

    /// How to import a skill, and its source, which is the only account of what it exports.
    pub(crate) fn usage(&self, name: &str, language: Language) -> String {
        let skill = self.find(name, language).or_else(|_| self.find(name, language.of_other_engine()));
        let Ok(skill) = skill else { return String::new() };
        let alias = name.replace('-', "_");
        let import = match skill.language {
            Language::Python => format!("from skills import {alias}"),
            _ => format!("import * as {alias} from \"./skills/{name}\";"),
        };
        let source = skill.source().unwrap_or_else(|failure| failure.message);
        format!("{import}\n\n{}", clip(unseal(&source).map_or(&source, |(body, _)| body), 3000))
    }

    pub(crate) fn load(&self, name: &str, language: Language) -> Result<String, Failure> {
        self.find(name, language)?.source()
    }

    pub(crate) fn save(
        &self,
        name: &str,
        language: Language,
        source: &str,
        description: &str,
    ) -> Result<(), Failure> {
        if !is_valid_name(name) {
            let message = format!(
                "`{}` cannot name a skill; use up to 64 letters, digits, `_` and `-`, starting with a letter",
                clip(name, 100).escape_debug()
            );
            return Err(Failure::new(FailureKind::InvalidArguments, message));
        }
        let comment = if language == Language::Python { "#" } else { "//" };
        let description: Vec<&str> = description
            .split(|c: char| c.is_whitespace() || c.is_control())
            .filter(|word| !word.is_empty())
            .collect();
        let body = format!(
            "{comment} {}\n{}\n",
            clip(&description.join(" "), 500),
            source.replace("\r\n", "\n").trim_end()
        );
        let contents = format!("{body}{comment} {SEAL} {}\n", digest(&body));
        if contents.len() > MAX_SKILL_BYTES {
            return Err(too_large(name));
        }
        let skills = self.list()?;
        let existing = skills.iter().find(|skill| skill.name == name && skill.runs_in(language));
        let file = existing.and_then(|skill| skill.path.file_name());
        let file = file.map_or_else(
            || format!("{name}.{}", language.extension()),
            |file| file.to_string_lossy().into_owned(),
        );
        match existing {
            Some(skill) if !skill.is_as_saved() => {
                let message = format!(
                    "the skill `{name}` was written or changed by a person, and is never overwritten; save under another name"
                );
                Err(Failure::new(FailureKind::Denied, message))
            }
            None if skills.len() >= MAX_SKILLS => Err(failed(format!(
                "there are {MAX_SKILLS} skills already; remove some with `wasm-exec skills remove`"
            ))),
            _ => {
                let written = match (&self.saved, &self.folder) {
                    (Some(saved), _) => saved
                        .place
                        .put(&file, contents.as_bytes(), Put::Replace)
                        .and_then(|_| saved.current())
                        .map(drop),
                    (None, Some(folder)) => write(&folder.join(file), &contents, existing.is_some()),
                    (None, None) => {
                        return Err(failed("there is no folder for skills; set `wasmExec.skills`"));
                    }
                };
                written.map_err(|error| failed(format!("cannot save the skill `{name}`: {error}")))
            }
        }
    }

    fn find(&self, wanted: &str, language: Language) -> Result<Skill, Failure> {
        let wanted = match Language::of_file(wanted.as_ref()) {
            Some(_) => wanted.rsplit_once('.').map_or(wanted, |(stem, _)| stem),
            None => wanted,
        };
        // No saved skill can replace one that a person wrote, so that needs no answer from a shared store.
        if let Some(saved) = self.saved.as_ref().filter(|saved| saved.place.is_shared())
            && let Some(skill) = self
                .with(Some(saved.recent(Duration::ZERO)))
                .into_iter()
                .find(|skill| skill.name == wanted && skill.runs_in(language))
                .filter(|skill| !skill.is_as_saved())
        {
            return Ok(skill);
        }
        let (mut usable, others): (Vec<_>, Vec<_>) =
            self.list()?.into_iter().partition(|skill| skill.runs_in(language));
        let is_alias = |skill: &Skill| is_valid_name(wanted) && fold_name(&skill.name) == fold_name(wanted);
        if let Some(position) =
            usable.iter().position(|skill| skill.name == wanted).or(usable.iter().position(is_alias))
        {
            return Ok(usable.swap_remove(position));
        }
        let names: Vec<&str> = usable.iter().take(30).map(|skill| skill.name.as_str()).collect();
        let hint = match others.iter().find(|skill| is_alias(skill)) {
            Some(skill) => format!("it is written in {}", skill.language),
            None if names.is_empty() => "none has been saved".to_owned(),
            None => format!("there are: {}", names.join(", ")),
        };
        Err(Failure::new(
            FailureKind::UnknownTool,
            format!("there is no {language} skill `{}`; {hint}", clip(wanted, 100)),
        ))
    }
}

impl Skill {
    /// The file's text.
    pub fn source(&self) -> Result<String, Failure> {
        if self.stored.is_none()
            && self.path.metadata().is_ok_and(|found| found.len() > MAX_SKILL_BYTES as u64)
        {
            return Err(too_large(&self.name));
        }
        let read = match &self.stored {
            Some(bytes) => text::decode(bytes),
            None => {
                std::fs::read(&self.path).map_err(anyhow::Error::from).and_then(|bytes| text::decode(&bytes))
            }
        };
        read.map(|source| source.replace("\r\n", "\n"))
            .map_err(|error| failed(format!("cannot read the skill `{}`: {error}", self.name)))
    }

    /// The first words of the comment or docstring with which the file opens.
    pub fn description(&self) -> String {
        let source = self.source().unwrap_or_default();
        let is_mark = |c: char| c.is_whitespace() || "#/*\"'".contains(c);
        let mut lines = source
            .lines()
            .map(str::trim)
            .skip_while(|line| line.is_empty() || line.starts_with("#!"))
            .peekable();
        let opens_with_comment = lines.peek().is_some_and(|line| line.starts_with(is_mark));
        let opens_block = lines.peek().is_some_and(|line| ["/*", "/**", "\"\"\"", "'''"].contains(line));
        if !opens_with_comment {
            return String::new();
        }
        let line = lines.nth(opens_block.into()).unwrap_or_default();
        clip(line.trim_matches(is_mark), 500).into_owned()
    }

    /// Whether a script saved it and nobody has changed it since.
    pub(crate) fn is_as_saved(&self) -> bool {
        (self.stored.is_some() || !self.path.is_symlink())
            && self
                .source()
                .is_ok_and(|source| unseal(&source).is_some_and(|(body, hash)| digest(body) == hash))
    }

    fn runs_in(&self, language: Language) -> bool {
        (self.language == Language::Python) == (language == Language::Python)
    }
}

/// A new skill never replaces a file, even one that appeared a moment ago.
fn write(path: &Path, contents: &str, replace: bool) -> std::io::Result<()> {
    let staged = disk::stage(path, |file| std::io::Write::write_all(file, contents.as_bytes()))?;
    if replace { staged.persist(path) } else { staged.persist_noclobber(path) }
}

fn unseal(source: &str) -> Option<(&str, &str)> {
    let (body, last_line) = source.split_at(source.trim_end().rfind('\n')? + 1);
    Some((body, last_line.trim_start_matches(['#', '/', ' ']).strip_prefix(SEAL)?.trim()))
}

fn digest(body: &str) -> String {
    hex::encode(&Sha256::digest(body)[..8])
}

fn is_valid_name(name: &str) -> bool {
    name.len() <= 64
        && name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'))
}

fn too_large(name: &str) -> Failure {
    let message =
        format!("the skill `{name}` is over the limit of {}; split it", units::show_size(MAX_SKILL_BYTES));
    Failure::new(FailureKind::TooLarge, message)
}

fn failed(message: impl Into<String>) -> Failure {
    Failure::new(FailureKind::Failed, message)
}
