//! Which tools may be called. Globs match the real `server.tool`, never an alias.

use std::sync::Arc;

use wildmatch::WildMatch;

use super::{Access, Server};
use crate::config::{Settings, User};
use crate::skills;
use crate::tool::{Failure, FailureKind};
use crate::util::text::clip;
use crate::world::{LIST_RESOURCES, READ_RESOURCE};

pub(super) struct Policy {
    /// Each with the setting behind it. A tool must pass them all.
    allow: Vec<(&'static str, Globs)>,
    deny: Globs,
    pub read_only: bool,
    pub read_only_tools: Globs,
    pub approve: Globs,
    /// Whether the user's own answer counts as an approval.
    pub may_approve: bool,
    pub unmask: Globs,
    pub expose: Globs,
}

impl Policy {
    pub fn new(settings: &Settings, user: Option<&User>) -> Self {
        let policy = &settings.policy;
        let in_config = policy.allow.iter().map(|globs| ("wasmExec.policy.allow", globs));
        let allow = in_config.chain(policy.allow_flags.iter().map(|globs| ("--allow", globs)));
        let allow = allow.chain(policy.allow_for_user.iter().map(|globs| ("the user's policy.allow", globs)));
        Self {
            allow: allow.map(|(setting, globs)| (setting, Globs::new(globs))).collect(),
            read_only_tools: Globs::new(&policy.read_only_tools),
            deny: Globs::new(&policy.deny),
            read_only: policy.read_only,
            approve: Globs::new(&policy.approve),
            may_approve: user.zip(policy.approvers.as_ref()).is_none_or(|(user, names)| user.is_among(names)),
            unmask: Globs::new(&policy.unmask),
            expose: Globs::new(&settings.expose),
        }
    }

    pub fn lists(&self) -> Vec<(&'static str, &Globs)> {
        let others = [
            ("deny", &self.deny),
            ("readOnlyTools", &self.read_only_tools),
            ("approve", &self.approve),
            ("unmask", &self.unmask),
            ("expose", &self.expose),
        ];
        self.allow.iter().map(|(setting, globs)| (*setting, globs)).chain(others).collect()
    }
}

impl Access {
    /// A refusal names the setting behind it.
    pub(super) fn permit(&self, server: &str, tool: &str, read_only: bool) -> Result<(), Failure> {
        let (policy, name) = (&self.broker.policy, format!("{server}.{tool}"));
        let lists = policy.allow.iter().map(|(setting, globs)| (*setting, globs));
        let mut lists = lists.chain(self.allowed.as_ref().map(|globs| ("allowedTools", globs)));
        let reason = if policy.deny.matches(&name) {
            "it is in the deny list (`--deny`, `wasmExec.policy.deny`)".to_owned()
        } else if self.allowed.as_ref().is_some_and(|globs| globs.0.is_empty()) {
            "`allowedTools` is empty, which allows nothing; leave it out, or list the tools that the script calls"
                .to_owned()
        } else if let Some((setting, _)) = lists.find(|(_, globs)| !globs.matches(&name)) {
            format!("it is not in `{setting}`")
        } else if self.is_read_only() && !read_only {
            "only read-only tools are allowed (`--read-only`, `wasmExec.policy.readOnly`, or a user's own `policy`); if it changes nothing, add it to `wasmExec.policy.readOnlyTools`".to_owned()
        } else {
            return Ok(());
        };
        Err(Failure::new(FailureKind::Denied, format!("`{name}` is denied: {reason}")))
    }
}

pub(super) struct Globs(Vec<WildMatch>);

impl Globs {
    pub fn new<'a>(globs: impl IntoIterator<Item = &'a String>) -> Self {
        Self(globs.into_iter().map(|glob| WildMatch::new(glob)).collect())
    }

    pub fn matches(&self, name: &str) -> bool {
        self.matching(name).next().is_some()
    }

    pub fn matching(&self, name: &str) -> impl Iterator<Item = usize> {
        self.0.iter().enumerate().filter(move |(_, glob)| glob.matches(name)).map(|(position, _)| position)
    }

    /// Whether some tool of this server could match, whatever its tools turn out to be.
    pub fn may_match_on(&self, server: &str) -> bool {
        self.0.iter().any(|glob| may_match_on(glob, server))
    }

    pub fn idle(&self, setting: &str, upstreams: &[Arc<Server>]) -> Vec<String> {
        let is_used = |glob: &WildMatch| {
            glob.matches(&format!("{}.{}", skills::SERVER, skills::SAVE))
                || upstreams.iter().any(|upstream| {
                    let Some(tools) = upstream.known_tools() else {
                        return may_match_on(glob, upstream.name());
                    };
                    let mut names =
                        tools.iter().map(|tool| tool.name.as_str()).chain([LIST_RESOURCES, READ_RESOURCE]);
                    names.any(|tool| glob.matches(&format!("{}.{tool}", upstream.name())))
                })
        };
        let warn = |glob: &WildMatch| {
            let glob = clip(&glob.pattern(), 200).into_owned();
            format!(
                "`{glob}` in `{setting}` matches no tool; a glob matches the real `server.tool`, as in `fs.read_*`"
            )
        };
        self.0.iter().filter(|glob| !is_used(glob)).take(10).map(warn).collect()
    }
}

fn may_match_on(glob: &WildMatch, server: &str) -> bool {
    let (pattern, prefix) = (glob.pattern(), format!("{server}."));
    match pattern.split_once(['*', '?']) {
        Some((literal, _)) => literal.starts_with(&prefix) || prefix.starts_with(literal),
        None => pattern.starts_with(&prefix),
    }
}
