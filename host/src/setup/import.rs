//! Copies servers from clients' files into ours, for the commands that the user runs.
//!
//! Invariant: what our file already says is never changed.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};
use serde_json::{Value, json};

use super::clients::Client;
use super::edit::Change;
use super::files::{read_if_present, replace};
use super::rules::ClientRules;
use super::{OWN_NAME, own_entry, own_program};
use crate::config::entry::Entry;
use crate::config::variables::Environment;
use crate::config::{Config, Transport, dialect, list, resolve};
use crate::util::document;

/// Our own file, with the servers that have been added to it so far.
pub struct Import {
    path: PathBuf,
    environment: Environment,
    text: String,
    config: Config,
    /// `None` for an entry that is switched off or malformed, whose name is still taken.
    servers: Vec<(String, Option<Entry>)>,
    added: Vec<(String, Value)>,
}

/// A server in a client's file.
pub struct Found {
    /// Its key there.
    pub name: String,
    /// The program or the host: never an argument or a path, which may hold a credential.
    pub target: String,
    /// What became of it.
    pub outcome: Outcome,
}

/// What an import did with a server.
pub enum Outcome {
    /// It is in our file now.
    Added,
    /// It is added, and needs this before it can start.
    AddedButBroken(String),
    /// Our file had this very server.
    AlreadyThere,
    /// Our file has another server of this name. A copy under a new name would escape its policy.
    NameTaken,
    /// We cannot run it, for this reason.
    Unusable(String),
}

impl Import {
    /// Reads our file at `path`, which need not exist.
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let environment = Environment::of_process();
        let path = std::path::absolute(path)?;
        if document::is_toml(&path) {
            bail!("`init` writes JSON, so it cannot add to `{}`; pass that file as `--from`", path.display());
        }
        let text = read_if_present(&path)?;
        let config = Config::parse(&text, Some(&path), &environment)?;
        let (root, listing) = list(&text, Some(&path), &environment)?;
        let mut servers: Vec<_> =
            listing.entries.into_iter().map(|(name, entry)| (name, entry.ok())).collect();
        servers.extend(
            root["mcpServers"].as_object().into_iter().flatten().map(|(name, _)| (name.clone(), None)),
        );
        Ok(Self { path, environment, text, config, servers, added: Vec::new() })
    }

    /// Absolute.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Where `client` keeps its servers on this machine.
    pub fn file_of(&self, client: Client) -> Option<PathBuf> {
        client.file(&self.environment)
    }

    /// Gives each server of `file` with what became of it, and the file's warnings.
    pub fn add(&mut self, file: &Path) -> anyhow::Result<(Vec<Found>, Vec<String>)> {
        let file = std::path::absolute(file)?;
        // A Claude Code project's servers are for that project alone, so they are not copied.
        let no_project = self.environment.in_folder(PathBuf::new());
        let (root, listing) = list(&document::read(&file)?, Some(&file), &no_project)?;
        let mut clients = <Client as clap::ValueEnum>::value_variants().iter().copied();
        let owner = clients.find(|client| self.file_of(*client).as_ref() == Some(&file));
        let rules = owner.map(|client| ClientRules::read(client, &no_project)).transpose()?;
        let mut warnings = listing.warnings;
        if root.get("wasmExec").is_some() && file != self.path {
            warnings.push("its `wasmExec` settings are not copied".into());
        }
        let is_project_file = super::clients::PROJECT_FILES.iter().any(|name| file.ends_with(name));
        let project = file.parent().and_then(|folder| dialect::workspace_of(folder, &self.environment));
        let entries = listing.entries.into_iter().map(|(name, entry)| match (entry, &rules) {
            (Ok(entry), Some(rules)) => (name.clone(), with_rules(name, entry, rules, &no_project)),
            (entry, _) => (name, entry),
        });
        let found = entries.map(|(name, entry)| match entry {
            Ok(mut entry) => {
                // Its relative paths must still start from its project when we run elsewhere.
                if is_project_file && entry.command.is_some() && entry.cwd.is_none() {
                    entry.cwd = project.map(|folder| folder.display().to_string());
                }
                Found { target: target(&entry), outcome: self.add_entry(&name, entry), name }
            }
            Err(error) => {
                Found { name, target: String::new(), outcome: Outcome::Unusable(format!("{error:#}")) }
            }
        });
        Ok((found.collect(), warnings))
    }

    fn add_entry(&mut self, name: &str, entry: Entry) -> Outcome {
        match self.servers.iter().find(|(taken, _)| taken == name) {
            Some((_, Some(ours))) if ours.means_the_same_as(&entry) => return Outcome::AlreadyThere,
            Some(_) => return Outcome::NameTaken,
            None => {}
        }
        self.added.push((name.to_owned(), json!(entry)));
        self.servers.push((name.to_owned(), Some(entry.clone())));
        self.fault(entry).map_or(Outcome::Added, Outcome::AddedButBroken)
    }

    fn fault(&self, entry: Entry) -> Option<String> {
        match resolve::resolve(String::new(), Ok(entry), &self.environment).transport {
            Transport::Broken(reason) => Some(reason),
            _ => None,
        }
    }

    /// How many servers [`Self::save`] would add.
    pub fn added_count(&self) -> usize {
        self.added.len()
    }

    /// Writes the added servers into our file.
    pub fn save(&self) -> anyhow::Result<()> {
        if self.added.is_empty() && self.path.exists() {
            return Ok(());
        }
        let change = Change { section: &["mcpServers"], set: self.added.clone(), ..Change::default() };
        replace(&self.path, &change.apply(&self.text, &self.path)?)
    }

    /// What to merge into the client's file so that it starts us, with every server of the config.
    pub fn snippet(&self, client: Client) -> anyhow::Result<String> {
        let file = self.file_of(client).context("there is no home folder")?;
        let root =
            read_if_present(&file).ok().and_then(|text| list(&text, Some(&file), &self.environment).ok());
        let section = client.section(&root.map(|(root, _)| root).unwrap_or_default());
        let program = own_program::lasting_path()?;
        let launch =
            own_entry::launch(&program, &self.path, &self.config, None, self.entries(), &self.environment);
        let set = vec![(OWN_NAME.to_owned(), own_entry::written(client, section, &launch))];
        Change { section, set, ..Change::default() }.apply("", &file)
    }

    /// The variables that our servers read and that are set here. The client must pass them on to us.
    pub fn variables(&self) -> Vec<String> {
        own_entry::variables(self.entries(), &self.environment)
    }

    fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.servers.iter().filter_map(|(_, entry)| entry.as_ref())
    }
}

fn with_rules(
    name: String,
    mut entry: Entry,
    rules: &ClientRules,
    environment: &Environment,
) -> anyhow::Result<Entry> {
    let protection = rules.about(&resolve::resolve(name, Ok(entry.clone()), environment));
    entry.tool_rules.extend(protection.rules);
    protection.refusal.or(protection.obstacle).map_or(Ok(entry), |reason| Err(anyhow!(reason)))
}

fn target(entry: &Entry) -> String {
    let host = |url: &String| Some(url::Url::parse(url).ok()?.host_str()?.to_owned());
    let program =
        |command: &String| Some(Path::new(command).file_name()?.to_str()?.split(' ').next()?.to_owned());
    entry.url.as_ref().and_then(host).or_else(|| entry.command.as_ref().and_then(program)).unwrap_or_default()
}
