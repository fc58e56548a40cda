//! Our own part of the config: the `wasmExec` object. A key that is not known here is an error.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::team::{GroupSettings, Oidc, UserSettings};
use super::variables::{Environment, is_never};
use super::{Grant, MaskRule, TimeZone};

use crate::script::{DurationText, LimitSettings, Registry, SizeText};
use crate::store::Database;
use crate::util::units;

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Settings {
    pub limits: LimitSettings,
    /// Which tools may be called, and how. A glob matches `server.tool`.
    pub policy: PolicySettings,
    /// Globs of the tools that `serve` also lists directly.
    pub expose: Vec<String>,
    /// Host folders that every run sees.
    pub dirs: Vec<Grant>,
    /// A folder that gets a trace of every run of `serve`.
    pub record: Option<PathBuf>,
    /// Where skills are kept, if not in the user's own folder.
    pub skills: Option<PathBuf>,
    /// The local time of scripts. The default is the machine's.
    pub timezone: Option<TimeZone>,
    pub journals: JournalStorage,
    pub sessions: SessionSettings,
    #[serde(skip)]
    pub ignores_user_skills: bool,
    pub packages: PackageSettings,
    /// Without it, CPython runs Python only when a package needs it.
    pub python: Option<PythonEngine>,
    /// Who may use `serve --http`, by name.
    pub users: BTreeMap<String, UserSettings>,
    pub groups: BTreeMap<String, GroupSettings>,
    pub oidc: Option<Oidc>,
    /// The address of a PostgreSQL database that replicas share.
    pub store: Option<String>,
    pub history: HistorySettings,
}

/// Requirements, as each registry's own tools spell them.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct PackageSettings {
    python: Vec<String>,
    npm: Vec<String>,
}

impl PackageSettings {
    pub fn of(&self, registry: Registry) -> &[String] {
        match registry {
            Registry::Python => &self.python,
            Registry::Npm => &self.npm,
        }
    }

    pub fn set(&mut self, registry: Registry, specs: Vec<String>) {
        match registry {
            Registry::Python => self.python = specs,
            Registry::Npm => self.npm = specs,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum PythonEngine {
    RustPython,
    CPython,
}

impl Settings {
    /// Relative paths start from `base_dir`.
    pub fn parse(value: Value, base_dir: &Path, user_home: Option<&Path>) -> anyhow::Result<Self> {
        let mut settings: Self = serde_path_to_error::deserialize(value).map_err(|error| {
            let path = format!("wasmExec.{}", error.path());
            anyhow!("`{}`: {}", path.trim_end_matches('.'), error.inner())
        })?;
        let optional = [&mut settings.record, &mut settings.skills, &mut settings.policy.audit];
        for path in
            optional.into_iter().flatten().chain(settings.dirs.iter_mut().map(|grant| &mut grant.host))
        {
            *path = match (path.strip_prefix("~"), user_home) {
                (Ok(rest), Some(home)) => home.join(rest),
                _ => base_dir.join(&*path),
            };
        }
        Ok(settings)
    }

    pub fn database(&self, environment: &Environment) -> anyhow::Result<Option<Database>> {
        let Some(template) = &self.store else { return Ok(None) };
        anyhow::ensure!(
            self.journals == JournalStorage::Disk,
            "`wasmExec.store` keeps tool results in its database, which `\"journals\": \"memory\"` forbids; leave one out"
        );
        let url = environment.expand(template, is_never).context("`wasmExec.store`")?;
        let key = environment.get("WASM_EXEC_STORE_KEY").filter(|key| !key.is_empty());
        Ok(Some(Database { url: url.trim().into(), key: key.map(Into::into) }))
    }
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct PolicySettings {
    /// If set, only these tools may be called.
    pub allow: Option<Vec<String>>,
    /// From `--allow`. A tool must pass every list.
    #[serde(skip_deserializing)]
    #[schemars(skip)]
    pub allow_flags: Vec<Vec<String>>,
    /// From a user's and their groups' policies.
    #[serde(skip_deserializing)]
    #[schemars(skip)]
    pub allow_for_user: Vec<Vec<String>>,
    #[serde(skip)]
    pub rates_for_user: Vec<(String, Rate)>,
    /// These may not.
    pub deny: Vec<String>,
    /// Refuses every tool that may change something.
    pub read_only: bool,
    /// Tools that change nothing, though their server does not say so. Adding one ends no session.
    #[serde(skip_serializing)]
    pub read_only_tools: Vec<String>,
    /// A person must agree to each call of these.
    pub approve: Vec<String>,
    /// Users, and `group:NAME`s. Without it, a run's own user and any admin may approve.
    #[serde(skip_serializing)]
    pub approvers: Option<Vec<String>>,
    pub rate_limit: BTreeMap<String, Rate>,
    /// Personal data that scripts see only as tokens.
    pub mask: Vec<MaskRule>,
    /// The tools that get the real value behind any server's token.
    pub unmask: Vec<String>,
    /// A file that gets a line for each run and each call.
    pub audit: Option<PathBuf>,
    /// Puts the calls' arguments into those lines.
    pub audit_arguments: bool,
}

/// At most so many calls in any such period, written as `5/s`, `600/min` or `100/15m`.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(into = "String")]
pub(crate) struct Rate {
    pub calls: usize,
    pub period: Duration,
}

impl TryFrom<String> for Rate {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parse = || {
            let (calls, period) = text.split_once('/')?;
            let period = match period.trim() {
                "d" | "day" => Duration::from_hours(24),
                unit if unit.starts_with(char::is_alphabetic) => {
                    units::parse_duration(&format!("1{unit}")).ok()?
                }
                duration => units::parse_duration(duration).ok()?,
            };
            Some(Self { calls: calls.trim().parse().ok().filter(|&calls| calls > 0)?, period })
        };
        parse()
            .ok_or_else(|| format!("`{text}` is not a rate; write one such as `5/s`, `600/min` or `100/15m`"))
    }
}

/// Where the journals behind sessions and resume are kept. They hold tool results.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum JournalStorage {
    #[default]
    Disk,
    Memory,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct HistorySettings {
    /// Of the runs that are kept. Background runs are counted apart.
    max_count: Option<std::num::NonZeroUsize>,
    /// Of all their records.
    #[serde(deserialize_with = "units::size")]
    #[schemars(with = "Option<SizeText>")]
    max_size: Option<usize>,
    /// Since a run ended.
    #[serde(deserialize_with = "units::duration")]
    #[schemars(with = "Option<DurationText>")]
    max_age: Option<Duration>,
}

impl HistorySettings {
    pub fn max_count(&self) -> usize {
        self.max_count.map_or(20_000, Into::into)
    }

    pub fn max_bytes(&self, is_lasting: bool) -> u64 {
        self.max_size.unwrap_or(if is_lasting { 1024 } else { 64 } * units::MIB) as u64
    }

    pub fn max_age(&self) -> Duration {
        self.max_age.unwrap_or(Duration::from_hours(7 * 24))
    }
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct SessionSettings {
    /// Past this many, the one that was used longest ago expires.
    pub max_count: Option<std::num::NonZeroU16>,
    /// Of one session's journal.
    #[serde(deserialize_with = "units::size")]
    #[schemars(with = "Option<SizeText>")]
    pub max_size: Option<usize>,
    /// Since its last use.
    #[serde(deserialize_with = "units::duration")]
    #[schemars(with = "Option<DurationText>")]
    pub max_age: Option<Duration>,
    /// A session that would take longer than this to restore keeps its instance while it is idle.
    #[serde(deserialize_with = "units::duration")]
    #[schemars(with = "Option<DurationText>")]
    pub max_restore: Option<Duration>,
    /// After this, a session gives up its instance and is restored when it is next used.
    #[serde(deserialize_with = "units::duration")]
    #[schemars(with = "Option<DurationText>")]
    pub idle: Option<Duration>,
}

impl SessionSettings {
    pub fn max_count(&self) -> usize {
        self.max_count.map_or(64, |count| count.get().into())
    }
}
