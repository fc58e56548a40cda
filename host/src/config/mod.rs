//! The user's config: the upstream servers they already have, and our settings beside them.
//!
//! Invariant: no error or warning quotes an argument, a URL or a variable's value: any may be a credential.

pub(crate) mod client_rules;
pub(crate) mod dialect;
pub(crate) mod entry;
mod fields;
mod grant;
mod mask;
pub(crate) mod resolve;
mod schema;
mod server;
mod settings;
mod substitution;
mod team;
#[cfg(test)]
mod tests;
mod timezone;
pub(crate) mod tool_rules;
mod url_grant;
pub(crate) mod variables;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};

use crate::script::{LimitSettings, Registry};
use crate::store::packages::Lock;
use crate::store::{Database, Home, Store};
use crate::util::document::{self, Position};
use dialect::Listing;
pub use grant::Grant;
pub(crate) use mask::MaskRule;
pub(crate) use server::{
    Api, Document, Fetch, Launch, OAuthClient, Remote, RemoteProtocol, ServerConfig, Transport,
};
pub(crate) use settings::{HistorySettings, JournalStorage, PythonEngine, Rate, SessionSettings, Settings};
pub(crate) use substitution::Substitution;
pub use team::{Oidc, User};
pub use timezone::TimeZone;
pub(crate) use url_grant::{UrlGrant, may_climb};
pub use variables::Environment;

/// The MCP servers that scripts may call, and the limits and policy that apply to them.
///
/// The default has no servers. An entry that cannot be used, for an unset variable say, does not fail
/// the load: calls to that one server fail, with the reason.
///
/// ```
/// let config = wasm_exec::Config::from_json(
///     r#"{"mcpServers": {"fs": {"command": "mcp-server-filesystem", "args": ["./data"]}}}"#,
/// )?;
/// # Ok::<(), wasm_exec::ConfigError>(())
/// ```
#[derive(Clone)]
#[non_exhaustive]
pub struct Config {
    pub(crate) servers: Vec<ServerConfig>,
    pub(crate) settings: Settings,
    pub(crate) warnings: Vec<String>,
    pub(crate) path: Option<PathBuf>,
    pub(crate) lock: Lock,
    pub(crate) tokens: Result<team::Tokens, String>,
    pub(crate) database: Result<Option<Database>, String>,
    /// For the entries that are resolved again for each user.
    pub(crate) environment: Arc<Environment>,
    /// What was narrowed or granted after it was read. Servers that differ in this are kept apart.
    pub(crate) flags: Vec<Value>,
}

impl Default for Config {
    fn default() -> Self {
        let (servers, settings, warnings, path, lock, environment, flags) = Default::default();
        Self {
            servers,
            settings,
            warnings,
            path,
            lock,
            tokens: Ok(team::Tokens::default()),
            database: Ok(None),
            environment,
            flags,
        }
    }
}

impl Config {
    /// Reads our own config file or an MCP client's: JSON with comments, or TOML if it is named `.toml`.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        Self::load_in(path.as_ref(), &Environment::of_process())
    }

    /// Reads a config from JSON text. Relative paths in it start from the working directory.
    pub fn from_json(text: &str) -> Result<Self, ConfigError> {
        Self::parse(text, None, &Environment::of_process())
    }

    /// The same, but with variables and folders from `environment` and none from this process.
    pub fn from_json_in(text: &str, environment: &Environment) -> Result<Self, ConfigError> {
        Self::parse(text, None, environment)
    }

    /// Loads `flag`, or else the file that `WASM_EXEC_CONFIG` names, or else the user's own, if any.
    /// It never looks in the working directory, because a config starts programs.
    pub fn discover(flag: Option<&Path>) -> Result<Self, ConfigError> {
        let user_level = || user_file().filter(|path| path.exists());
        named_file(flag).or_else(user_level).map_or_else(|| Ok(Self::default()), Self::load)
    }

    /// The file that it was read from.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The servers that are switched on.
    pub fn server_names(&self) -> impl Iterator<Item = &str> {
        self.servers.iter().map(|server| server.name.as_str())
    }

    /// What was ignored in it, and which entries cannot be used.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Its limits, which may be raised as well as lowered here.
    pub fn limits_mut(&mut self) -> &mut LimitSettings {
        &mut self.settings.limits
    }

    /// The folder that gets a trace of every run.
    pub fn record_folder_mut(&mut self) -> &mut Option<PathBuf> {
        &mut self.settings.record
    }

    /// Allows only the tools whose `server.tool` matches one of `globs`, as well as the policy's list.
    pub fn allow_only(&mut self, globs: Vec<String>) {
        self.flags.push(json!({"allow": globs}));
        self.settings.policy.allow_flags.push(globs);
    }

    /// Refuses and hides the tools whose `server.tool` matches one of `globs`.
    pub fn deny(&mut self, globs: impl IntoIterator<Item = String>) {
        for glob in globs {
            self.flags.push(json!({"deny": glob}));
            self.settings.policy.deny.push(glob);
        }
    }

    /// Refuses every change, by a tool or to a granted folder.
    pub fn deny_writes(&mut self) {
        self.flags.push("read-only".into());
        self.settings.policy.read_only = true;
    }

    /// Drops the rules for masking.
    pub fn forget_masking(&mut self) {
        self.settings.policy.mask.clear();
    }

    /// Sets the zone in which scripts see local time.
    pub fn set_timezone(&mut self, zone: TimeZone) {
        self.settings.timezone = Some(zone);
    }

    /// Gives scripts skills only if this config names a folder for them.
    pub fn ignore_user_skills(&mut self) {
        self.settings.ignores_user_skills = true;
    }

    /// Lets every script use a host folder.
    pub fn grant(&mut self, folder: Grant) {
        self.flags.push(json!({"grant": folder.host.to_string_lossy()}));
        self.settings.dirs.push(folder);
    }

    /// Its packages and its choice of a Python engine, with no server and no other setting.
    pub fn packages_alone(&self) -> Self {
        let Settings { packages, python, .. } = self.settings.clone();
        Self {
            settings: Settings { packages, python, ..Settings::default() },
            lock: self.lock.clone(),
            ..Self::default()
        }
    }

    /// For a server whose tools come from elsewhere. It shares no run or session with any other,
    /// exposes no tool, so that every call is in a trace, and changes none of the config's folders or skills.
    pub fn forget_servers(&mut self) {
        (self.servers, self.settings.expose, self.database) = (Vec::new(), Vec::new(), Ok(None));
        self.settings.dirs.iter_mut().for_each(|grant| grant.mount.writable = false);
        self.settings.policy.deny.push("skills.save".into());
        self.settings.journals = JournalStorage::Memory;
        self.flags.push("no servers".into());
    }

    fn load_in(path: &Path, environment: &Environment) -> Result<Self, ConfigError> {
        // A client starts us without a shell, so nothing else expands a `~` in its arguments.
        let path = path.to_str().map_or(path.to_owned(), |path| environment.expand_tilde(path));
        let path: PathBuf = environment.working_dir.join(path).components().collect();
        let text = document::read(&path).map_err(|error| ConfigError::new(None, None, error))?;
        Self::parse(&text, Some(&path), environment)
    }

    pub(crate) fn parse(
        text: &str,
        path: Option<&Path>,
        environment: &Environment,
    ) -> Result<Self, ConfigError> {
        let (mut root, Listing { entries, mut warnings }) = list(text, path, environment)?;
        let base_dir = path.and_then(Path::parent).unwrap_or(&environment.working_dir);
        document::simplify_numbers(&mut root["wasmExec"]);
        let settings = match root["wasmExec"].take() {
            Value::Null => Settings::default(),
            value => Settings::parse(value, base_dir, environment.user_home.as_deref())
                .map_err(|error| ConfigError::new(path, None, error))?,
        };
        let servers: Vec<_> =
            entries.into_iter().map(|(name, entry)| resolve::resolve(name, entry, environment)).collect();
        warnings.extend(servers.iter().filter_map(why_unusable));
        let has_packages = Registry::ALL.iter().any(|registry| !settings.packages.of(*registry).is_empty());
        let lock = match path {
            Some(path) if has_packages => Lock::read(&Lock::path_beside(path)).unwrap_or_else(|error| {
                warnings.push(format!("{error:#}"));
                Lock::default()
            }),
            _ => Lock::default(),
        };
        let tokens = settings.tokens(environment).map_err(|error| format!("{error:#}"));
        let database = settings.database(environment).map_err(|error| format!("{error:#}"));
        let environment =
            Arc::new(if settings.has_users() { environment.clone() } else { Environment::default() });
        Ok(Self {
            servers,
            settings,
            warnings,
            path: path.map(Path::to_owned),
            lock,
            tokens,
            database,
            environment,
            flags: Vec::new(),
        })
    }

    /// Whether its `users` can be served. Only an HTTP server needs their tokens.
    pub fn check_users(&self) -> Result<(), ConfigError> {
        self.tokens.as_ref().map(drop).map_err(|problem| ConfigError::new(self.path(), None, problem))
    }

    /// A user's own versions of the entries that are for each user.
    pub(crate) fn servers_of(&self, user: &User) -> Vec<ServerConfig> {
        let entries = self
            .servers
            .iter()
            .filter_map(|server| Some((server.name.clone(), server.per_user.as_deref()?.clone())));
        let resolve = |(name, entry)| {
            let environment = self.settings.environment_of(user, &entry, &self.environment);
            let mut server = resolve::resolve(name, Ok(entry), &environment);
            if let Transport::Broken(reason) = &mut server.transport {
                *reason +=
                    &format!(" (it is `perUser`, so it takes `wasmExec.users.{}.variables`)", user.name());
            }
            server
        };
        entries.map(resolve).collect()
    }

    pub(crate) fn open_store(&self, home: Option<&Home>) -> anyhow::Result<Store> {
        match self.database.clone().map_err(anyhow::Error::msg)? {
            Some(database) => Store::shared(&database, home),
            None => Ok(Store::embedded(home, self.settings.journals == JournalStorage::Memory)),
        }
    }

    /// A process starts with what it can use of a config, but must not give up what works for what does not.
    pub(crate) fn check_as_successor_of(&self, earlier: &Self) -> Result<(), ConfigError> {
        let is_empty = |config: &Self| config.servers.is_empty() && !config.settings.has_users();
        let problem = if self.path.is_none() && earlier.path.is_some() {
            "it is gone".into()
        } else if is_empty(self) && !is_empty(earlier) {
            "it has no servers and no users; if you mean that, restart".into()
        } else if let Some(unusable) =
            self.servers.iter().filter_map(why_unusable).find(|why| !earlier.warnings.contains(why))
        {
            unusable
        } else {
            return self.check_users();
        };
        Err(ConfigError::new(earlier.path(), None, problem))
    }

    /// The settings in which `later` differs, and that a process cannot change.
    pub(crate) fn needs_a_restart_for(&self, later: &Self) -> Vec<&'static str> {
        let (old, new) = (&self.settings, &later.settings);
        let changes = [
            ("store", self.database != later.database),
            ("journals", old.journals != new.journals),
            ("sessions", old.sessions != new.sessions),
            ("history", old.history != new.history),
            ("limits.maxRuns", old.limits.max_runs != new.limits.max_runs),
            ("limits.maxRunsPerUser", old.limits.max_runs_per_user != new.limits.max_runs_per_user),
            ("limits.maxQueued", old.limits.max_queued != new.limits.max_queued),
            ("limits.totalMemory", old.limits.total_memory != new.limits.total_memory),
        ];
        changes.into_iter().filter(|(_, has_changed)| *has_changed).map(|(name, _)| name).collect()
    }
}

/// An entry for each user may lack only their variables.
fn why_unusable(server: &ServerConfig) -> Option<String> {
    let (Transport::Broken(reason), None) = (&server.transport, &server.per_user) else { return None };
    Some(format!("server `{}` cannot be used: {reason}", server.name))
}

pub(crate) fn named_file(flag: Option<&Path>) -> Option<PathBuf> {
    let named = |variable| std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from);
    flag.map(Path::to_owned).or_else(|| named("WASM_EXEC_CONFIG")).or_else(|| named("MCP_CONFIG_PATH"))
}

/// The file that `init` writes.
pub fn user_file() -> Option<PathBuf> {
    Some(Home::locate()?.config.join("config.json"))
}

pub(crate) fn list(
    text: &str,
    path: Option<&Path>,
    environment: &Environment,
) -> Result<(Value, Listing), ConfigError> {
    let document::Document { root, repeats } = document::Document::parse(text, path)
        .map_err(|error| ConfigError::new(path, Some(error.position), error.message))?;
    if let Some(message) = root.keys().find_map(|key| misplaced_setting(key)) {
        return Err(ConfigError::new(path, None, message));
    }
    let root = Value::Object(root);
    let mut listing =
        dialect::list(&root, path, environment).map_err(|error| ConfigError::new(path, None, error))?;
    for repeat in repeats {
        let (section, key) = (repeat.path[0].as_str(), repeat.path.join("."));
        let is_comment = repeat.path.last().is_some_and(|key| key.starts_with(['/', '#', '_']));
        if section == "wasmExec" {
            let message = format!("`{key}` is set twice; merge the two");
            return Err(ConfigError::new(path, Some(repeat.position), message));
        } else if dialect::ROOT_KEYS.contains(&section) && !is_comment {
            let line = repeat.position.line;
            listing
                .warnings
                .push(format!("`{key}` is set again on line {line}, and only the last one counts"));
        }
    }
    Ok((root, listing))
}

/// Clients have top-level keys of their own, so most unknown ones pass. A policy must not.
fn misplaced_setting(key: &str) -> Option<String> {
    if key != "wasmExec" && strsim::osa_distance(&fields::fold(key), "wasmexec") <= 1 {
        return Some(format!("unknown key `{key}`; did you mean `wasmExec`?"));
    }
    matches!(key, "policy" | "limits" | "expose").then(|| format!("`{key}` belongs inside `wasmExec`"))
}

impl fmt::Debug for Config {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.servers.iter().map(|server| &server.name).collect();
        formatter.debug_struct("Config").field("servers", &names).finish_non_exhaustive()
    }
}

/// Why a config could not be loaded. It names the file, and for a syntax error the line and column.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(String);

impl ConfigError {
    pub(crate) fn new(path: Option<&Path>, position: Option<Position>, cause: impl fmt::Display) -> Self {
        Self(document::locate(path, position, cause))
    }
}
