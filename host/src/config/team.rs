//! Who may use a server that a team shares, and what each may do.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::entry::{Entry, OAuth};
use super::resolve::is_for_every_process;
use super::variables::{Environment, is_never};
use super::{MaskRule, Rate, Settings};
use crate::store::owner_id;
use crate::tool::Secret;

const MAX_NAME_BYTES: usize = 256;

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct UserSettings {
    /// Without one, the entry is for the user of that name who signs in by `oidc`.
    token: Option<String>,
    admin: bool,
    groups: Vec<String>,
    policy: Narrowing,
    /// For the servers that are `perUser`.
    variables: BTreeMap<String, String>,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct GroupSettings {
    admin: bool,
    policy: Narrowing,
}

/// The keys of a policy that can only take away.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Narrowing {
    allow: Option<Vec<String>>,
    deny: Vec<String>,
    read_only: bool,
    approve: Vec<String>,
    rate_limit: BTreeMap<String, Rate>,
    mask: Vec<MaskRule>,
}

/// The identity provider whose access tokens are accepted.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Oidc {
    /// Exactly as its tokens give it in `iss`.
    pub issuer: String,
    /// What a token must have in `aud`.
    pub audience: String,
    /// The claim that names the user. The default is `sub`.
    pub user_claim: Option<String>,
    /// The claim that lists their groups. The default is `groups`.
    pub groups_claim: Option<String>,
    /// What clients are told to ask for.
    #[serde(default)]
    pub scopes: Vec<String>,
    /// A public client at the provider, with which the dashboard signs in.
    pub client_id: Option<String>,
}

/// Someone whom the config lets in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct User {
    name: String,
    /// What their identity provider says. `None` for one who has a token.
    pub(crate) claimed_groups: Option<Vec<String>>,
    groups: Vec<String>,
    is_admin: bool,
}

impl User {
    /// As the config or the identity provider gives it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether they may see every run.
    pub fn is_admin(&self) -> bool {
        self.is_admin
    }

    pub(crate) fn owner_id(&self) -> String {
        owner_id(&self.name)
    }

    /// One whom the config no longer knows, to wind up their runs.
    pub(crate) fn former(name: &str) -> Self {
        Self { name: name.to_owned(), claimed_groups: None, groups: Vec::new(), is_admin: false }
    }

    pub(crate) fn is_among(&self, names: &[String]) -> bool {
        let is_meant = |name: &String| {
            name.strip_prefix("group:")
                .map_or(*name == self.name, |group| self.groups.iter().any(|own| own == group))
        };
        names.iter().any(is_meant)
    }
}

/// The users' tokens, hashed so that looking one up tells nothing of the others.
#[derive(Clone, Default)]
pub(crate) struct Tokens {
    names: BTreeMap<[u8; 32], String>,
    pub secrets: Vec<Secret>,
}

impl Settings {
    pub(crate) fn has_users(&self) -> bool {
        !self.users.is_empty() || self.oidc.is_some()
    }

    pub(crate) fn masks_for_some(&self) -> bool {
        let of_groups = self.groups.values().map(|group| &group.policy);
        self.users.values().map(|user| &user.policy).chain(of_groups).any(|policy| !policy.mask.is_empty())
    }

    /// Only an HTTP server needs them, so only it fails without them.
    pub(crate) fn tokens(&self, environment: &Environment) -> anyhow::Result<Tokens> {
        let mut tokens = Tokens::default();
        for (name, user) in &self.users {
            let place = format!("`wasmExec.users.{name}`");
            if let Some(group) = user.groups.iter().find(|group| !self.groups.contains_key(*group)) {
                anyhow::bail!("{place} is in the group `{group}`, which `wasmExec.groups` does not have");
            }
            let Some(template) = &user.token else {
                ensure!(self.oidc.is_some(), "{place} needs a `token`, since there is no `wasmExec.oidc`");
                continue;
            };
            let token = environment.expand(template, is_never).with_context(|| place.clone())?;
            ensure!(!token.trim().is_empty(), "{place} has an empty `token`");
            if let Some(other) = tokens.names.insert(Sha256::digest(token.trim()).into(), name.clone()) {
                anyhow::bail!("{place} has the same `token` as `{other}`; give each their own");
            }
            tokens.secrets.push(token.trim().into());
        }
        Ok(tokens)
    }

    pub(crate) fn user_with_token(&self, tokens: &Tokens, token: &[u8]) -> Option<User> {
        self.user(tokens.names.get(&Sha256::digest(token)[..])?, None).ok()
    }

    /// `claimed_groups` is `None` for one who has shown their token.
    pub(crate) fn user(&self, name: &str, claimed_groups: Option<Vec<String>>) -> Result<User, &'static str> {
        let entry = self.users.get(name);
        match (
            entry.is_some_and(|entry| entry.token.is_some()),
            claimed_groups.is_some() && self.oidc.is_some(),
        ) {
            _ if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) => {
                return Err("the user's name is not usable");
            }
            // At some providers people choose their own names.
            (true, _) if claimed_groups.is_some() => {
                return Err("that name belongs to a user who has a token");
            }
            (false, false) => return Err("the config has no such user"),
            _ => {}
        }
        let all = claimed_groups.iter().flatten().chain(entry.into_iter().flat_map(|entry| &entry.groups));
        let mut groups: Vec<String> = all.cloned().collect();
        groups.sort();
        groups.dedup();
        let is_admin = entry.is_some_and(|entry| entry.admin)
            || groups.iter().any(|group| self.groups.get(group).is_some_and(|group| group.admin));
        Ok(User { name: name.to_owned(), claimed_groups, groups, is_admin })
    }

    /// With the policies of a user and of their groups laid over the server's.
    pub(crate) fn narrowed_for(&self, user: &User) -> Self {
        let of_groups = user.groups.iter().filter_map(|group| Some(&self.groups.get(group)?.policy));
        let mut narrowed = Self { users: BTreeMap::new(), ..self.clone() };
        let policy = &mut narrowed.policy;
        for own in of_groups.chain(self.users.get(&user.name).map(|entry| &entry.policy)).cloned() {
            policy.allow_for_user.extend(own.allow);
            policy.deny.extend(own.deny);
            policy.read_only |= own.read_only;
            policy.approve.extend(own.approve);
            policy.rates_for_user.extend(own.rate_limit);
            policy.mask.extend(own.mask);
        }
        narrowed
    }

    /// The server's own variables would quietly give a user who lacks one a shared account. So an entry gets only
    /// those that every process does, and those of its OAuth client, unless some user has that for themselves.
    pub(super) fn environment_of(&self, user: &User, entry: &Entry, servers: &Environment) -> Environment {
        let OAuth { client_id, client_secret, authorization_url, token_url, .. } = &entry.oauth;
        let of_the_client = [client_id, client_secret, authorization_url, token_url];
        let mut own = servers.clone();
        own.variables.retain(|name, _| {
            let is_in = |text: &String| {
                text.contains(&format!("${{{name}}}")) || text.contains(&format!("${{{name}:-"))
            };
            let is_personal = || self.users.values().any(|user| user.variables.contains_key(name));
            is_for_every_process(name) || of_the_client.into_iter().flatten().any(is_in) && !is_personal()
        });
        let variables = self.users.get(&user.name).into_iter().flat_map(|entry| &entry.variables);
        own.variables.extend(
            variables.filter_map(|(name, value)| Some((name.clone(), servers.expand(value, is_never).ok()?))),
        );
        own
    }
}
